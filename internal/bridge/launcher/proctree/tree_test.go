package proctree

import (
	"slices"
	"testing"
)

func row(pid, parent, group int) Process {
	return Process{ID: ID{PID: pid}, Parent: parent, Group: group}
}

func wantPIDs(t *testing.T, found []Process, want ...int) {
	t.Helper()
	var got []int
	for _, p := range found {
		got = append(got, p.PID)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the members are %v, want %v", got, want)
	}
}

func TestAsPID1OnlyMarkedProcessesAndTheirDescendantsAreMembers(t *testing.T) {
	table := []Process{
		{ID: ID{PID: 1}, marked: true},
		{ID: ID{PID: 2}, Parent: 1, marked: true}, // Pi
		row(3, 2, 3), // a tool that dropped the mark
		{ID: ID{PID: 4}, Parent: 1, marked: true, dead: true},
		row(5, 0, 5), // an exec session
		row(6, 5, 5), // its command
		row(7, 1, 5), // its orphan
	}
	wantPIDs(t, members(table, 1), 2, 3)
}

func TestWithNoSubreaperAnOrphanIsKnownByItsGroupUntilThatIsAStrangers(t *testing.T) {
	const launcher, terminal = 10, 9
	known := groups{}
	scan := func(table ...Process) []Process {
		table = append(table, row(terminal, 1, terminal), row(launcher, terminal, terminal))
		known.mark(table)
		found := members(table, launcher)
		known.remember(found, terminal)
		return found
	}
	// Pi with two tools, and a child that has not yet left the launcher's group.
	wantPIDs(t, scan(row(11, launcher, 11), row(15, launcher, terminal), row(20, 11, 20), row(30, 11, 30)), 11, 15, 20, 30)
	// Pi and the tools' shells are dead, and what they started has gone to init.
	wantPIDs(t, scan(row(21, 1, 20), row(31, 1, 30), row(32, 31, 32), row(40, 1, 40)), 21, 31, 32)
	wantPIDs(t, scan(Process{ID: ID{PID: 20, start: 1}, Parent: 1, Group: 20}, row(32, 1, 32)), 32)
	wantPIDs(t, scan(row(33, 1, 30)))
}
