package proctree

import (
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// Process is a row of the system's process table.
type Process struct {
	ID
	Parent, Group int
	// Name is the program's, or the title that it has given itself.
	Name string
	// CPU is what it and the children that it has waited for have used. It is zero where the system does not tell.
	CPU time.Duration

	marked, dead bool
	// dying is true from SIGKILL or the call to exit on.
	dying bool
}

// ID tells a process from a later one with the same PID.
type ID struct {
	PID   int
	start int64
}

// All lists the living processes of the machine, as far as the caller can see them.
func All() ([]Process, error) {
	table, err := processTable(nil)
	return slices.DeleteFunc(table, func(p Process) bool { return p.dead }), err
}

// words splits a command line as the kernel keeps it. A title leaves empty words behind it.
func words(commandLine []byte) []string {
	return strings.FieldsFunc(string(commandLine), func(r rune) bool { return r == 0 })
}

// marks tells which processes have a mark. It looks only once at those that lack it, which on a laptop are most.
type marks struct {
	mark              Mark
	unmarked, earlier map[int]bool
}

// beginScan forgets the processes that the last scan did not meet, since their PIDs may be used again.
func (m *marks) beginScan() { m.earlier, m.unmarked = m.unmarked, map[int]bool{} }

func (m *marks) has(pid int, look func() bool) bool {
	if m.earlier[pid] || !look() {
		m.unmarked[pid] = true
		return false
	}
	return true
}

// groups remembers the process groups of the tree, each with its leader, for a system on which an orphan may show
// neither its ancestry nor its mark.
type groups map[int]ID

// mark marks the processes of the groups that are remembered, and forgets those groups that have ended.
func (g groups) mark(table []Process) {
	for _, p := range table {
		if leader, known := g[p.PID]; known && p.ID != leader {
			delete(g, p.PID) // The number has gone to a stranger.
		}
	}
	inUse := map[int]bool{}
	for i := range table {
		if _, known := g[table[i].Group]; known {
			table[i].marked, inUse[table[i].Group] = true, true
		}
	}
	maps.DeleteFunc(g, func(group int, _ ID) bool { return !inUse[group] })
}

// remember notes the members' groups, but for the launcher's own, which a child is in until it has left it.
func (g groups) remember(members []Process, own int) {
	for _, p := range members {
		if _, known := g[p.Group]; p.Group != own && (!known || p.PID == p.Group) {
			g[p.Group] = p.ID
		}
	}
}

// Members lists the living processes of the tree. It is cheap enough to call after each turn, but may miss a
// process that has shed its mark. It leaves out those that are on their way out.
func (t *Tree) Members() ([]Process, error) {
	found, err := t.scan(true)
	return slices.DeleteFunc(found, func(p Process) bool { return p.dying }), err
}

func (t *Tree) scan(quick bool) ([]Process, error) {
	t.scanning.Lock()
	defer t.scanning.Unlock()
	if !quick {
		t.marks.unmarked = nil
	}
	t.marks.beginScan()
	table, err := processTable(&t.marks)
	if err != nil {
		return nil, err
	}
	t.groups.mark(table)
	found := members(table, os.Getpid())
	if !adoptsOrphans {
		t.groups.remember(found, t.ownGroup)
	}
	return found, nil
}

// members picks the living processes that belong to the launcher whose PID is self.
func members(table []Process, self int) []Process {
	children := map[int][]Process{}
	var queue []Process
	for _, p := range table {
		switch {
		case p.PID == self:
		case p.marked, p.Parent == self && self != 1:
			queue = append(queue, p)
		default:
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	var found []Process
	for ; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		queue = append(queue, children[p.PID]...)
		if !p.dead {
			found = append(found, p)
		}
	}
	return found
}
