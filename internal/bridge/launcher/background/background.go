// Package background tells, among the processes that Pi has started, the work from the helpers that only wait.
//
// The unit is a family: a process that Pi started or that has lost its parent, with its descendants. A family is
// work unless it is one of these:
//
//   - a resident, which was there when Pi first spoke, such as a database that a setup step started
//   - a child of Pi's during a run, which is that run's tool
//   - a server at rest. A server takes requests from Pi on its stdin, or listens on a socket.
package background

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/launcher/proctree"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

const (
	// A server is busy if it uses more than one part in busyShare of a processor over a window. It is at rest once
	// it has not been busy for restAfter.
	window    = 5 * time.Second
	busyShare = 50
	restAfter = 30 * time.Second
)

// isPi goes by the titles that Pi gives itself.
func isPi(p proctree.Process) bool { return p.Name == "pi" || p.Name == "pi-rpc" }

// waitsForItsNextStep is true of what uses no processor and yet needs no request to go on: an agent that waits for
// its model, and a script that pauses.
func waitsForItsNextStep(p proctree.Process) bool { return isPi(p) || p.Name == "sleep" }

// Finder follows the processes around one Pi.
type Finder struct {
	// own is Pi, and the wrappers that it runs under.
	own      map[int]bool
	families map[proctree.ID]*family
}

type family struct {
	// members has the root first.
	members []proctree.Process
	job     link.Job

	resident, working bool
	// readsFromPi tells that Pi writes its stdin, and listens that it had a listening socket when it last came to rest.
	readsFromPi, listens bool

	windowStart, lastBusy time.Time
	windowCPU             time.Duration
	startingUp            bool
}

// NewFinder takes the launcher's child, and the tree as it is when Pi first speaks.
func NewFinder(child int, tree []proctree.Process) *Finder {
	f := &Finder{own: map[int]bool{child: true}}
	parents := map[int]int{}
	for _, p := range tree {
		parents[p.PID] = p.Parent
	}
	for _, p := range tree {
		for pid := p.PID; isPi(p) && parents[pid] != 0 && !f.own[pid]; pid = parents[pid] {
			f.own[pid] = true
		}
	}
	f.regroup(tree, time.Time{})
	for _, fam := range f.families {
		fam.resident = true
	}
	return f
}

// Jobs returns the families that work now, oldest first, and at most link.MaxJobs.
func (f *Finder) Jobs(tree []proctree.Process, inRun bool, now time.Time) []link.Job {
	f.regroup(tree, now)
	var jobs []link.Job
	for _, fam := range f.families {
		pisChild := f.own[fam.members[0].Parent]
		switch {
		case fam.resident:
		case inRun && pisChild && !fam.working:
			// What a helper does for a run says nothing of the time after it.
			fam.windowStart = time.Time{}
		default:
			fam.classify(pisChild, now)
		}
		if fam.working {
			jobs = append(jobs, fam.job)
		}
	}
	slices.SortFunc(jobs, func(a, b link.Job) int { return cmp.Or(a.Since.Compare(b.Since), a.PID-b.PID) })
	return jobs[:min(len(jobs), link.MaxJobs)]
}

func (f *Finder) regroup(tree []proctree.Process, now time.Time) {
	tree = slices.DeleteFunc(slices.Clone(tree), func(p proctree.Process) bool { return f.own[p.PID] })
	present, children := map[int]bool{}, map[int][]proctree.Process{}
	for _, p := range tree {
		present[p.PID] = true
		children[p.Parent] = append(children[p.Parent], p)
	}
	families := map[proctree.ID]*family{}
	for _, root := range tree {
		if present[root.Parent] {
			continue
		}
		fam := cmp.Or(f.families[root.ID], &family{job: link.Job{PID: root.PID, Since: now}})
		fam.members = []proctree.Process{root}
		for i := 0; i < len(fam.members); i++ {
			fam.members = append(fam.members, children[fam.members[i].PID]...)
		}
		families[root.ID] = fam
	}
	f.families = families
}

func (fam *family) classify(pisChild bool, now time.Time) {
	root := fam.members[0]
	if fam.windowStart.IsZero() {
		fam.readsFromPi = pisChild && root.ReadsFromPeer()
		fam.startingUp = fam.readsFromPi
		fam.beginWindow(now)
	}
	if now.Sub(fam.windowStart) >= window {
		fam.endWindow(now)
	}
	atRest := (fam.readsFromPi || fam.listens) && now.Sub(fam.lastBusy) >= restAfter
	fam.working = !atRest || slices.ContainsFunc(fam.members, waitsForItsNextStep)
	if fam.working {
		// It is read each time, since a shell may have become another program.
		fam.job.Command = cmp.Or(strings.Join(root.Args(), " "), fam.job.Command, root.Name)
	}
}

func (fam *family) cpu() (used time.Duration) {
	for _, p := range fam.members {
		used += p.CPU
	}
	return used
}

func (fam *family) beginWindow(now time.Time) { fam.windowStart, fam.windowCPU = now, fam.cpu() }

func (fam *family) endWindow(now time.Time) {
	busy := fam.cpu()-fam.windowCPU > now.Sub(fam.windowStart)/busyShare
	if busy && !fam.startingUp {
		fam.lastBusy = now
	}
	fam.startingUp = false
	fam.beginWindow(now)
	// Sockets cost the most to look at, so that is left until it matters.
	quiet := now.Sub(fam.job.Since) >= restAfter && now.Sub(fam.lastBusy) >= restAfter
	if !fam.readsFromPi && !fam.listens && quiet {
		fam.listens = slices.ContainsFunc(fam.members, proctree.Process.Listens)
	}
}
