package bridgetest

import "syscall"

// processEntry is a row of the system's process table.
type processEntry struct {
	parent int
	// birth tells a process from a later one with the same id.
	birth           uint64
	zombie, stopped bool
}

// family is the processes that a test started and all their descendants, by id, with their births. It
// remembers them, since a launcher and its Pi outlive their parent.
type family map[int]uint64

func (f family) adopt(pid int) {
	if entry, ok := readProcess(pid); ok {
		f[pid] = entry.birth
	}
}

// gather takes in new descendants and returns the members that exist.
func (f family) gather(t T) map[int]processEntry {
	t.Helper()
	table, err := readProcesses()
	Must(t, err)
	members := map[int]processEntry{}
	for grew := true; grew; {
		grew = false
		for pid, entry := range table {
			birth, known := f[pid]
			_, isChild := members[entry.parent]
			if isChild || known && birth == entry.birth {
				f[pid], members[pid], grew = entry.birth, entry, true
				delete(table, pid)
			}
		}
	}
	return members
}

// kill first stops every member, so that none reacts to another's end or starts a child unseen.
func (f family) kill(t T) {
	t.Helper()
	stopped := map[int]bool{}
	for before := -1; len(stopped) > before; {
		before = len(stopped)
		for pid := range f.gather(t) {
			_ = syscall.Kill(pid, syscall.SIGSTOP) // It may just have ended.
			stopped[pid] = true
		}
	}
	Eventually(t, "killed processes to end", func() bool {
		ended := true
		for pid, entry := range f.gather(t) {
			if !entry.zombie {
				_ = syscall.Kill(pid, syscall.SIGKILL)
				ended = false
			}
		}
		return ended
	})
}

// isStill reports whether a process is stopped or has ended.
func isStill(pid int) bool {
	entry, ok := readProcess(pid)
	return !ok || entry.stopped || entry.zombie
}

// Exists reports whether a process runs or waits to be reaped.
func Exists(pid int) bool {
	_, ok := readProcess(pid)
	return ok
}

// Runs reports whether a process exists and has not ended.
func Runs(pid int) bool {
	entry, ok := readProcess(pid)
	return ok && !entry.zombie
}
