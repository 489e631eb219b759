package proctree

import (
	"slices"
	"testing"
)

func TestAsPID1OnlyMarkedProcessesAndTheirDescendantsAreMembers(t *testing.T) {
	table := []process{
		{pid: 1, marked: true},
		{pid: 2, parent: 1, marked: true}, // Pi
		{pid: 3, parent: 2},               // a tool that dropped the mark
		{pid: 4, parent: 1, marked: true, dead: true},
		{pid: 5},            // an exec session
		{pid: 6, parent: 5}, // its command
		{pid: 7, parent: 1}, // its orphan
	}
	var got []int
	for _, p := range members(table, 1) {
		got = append(got, p.pid)
	}
	if want := []int{2, 3}; !slices.Equal(got, want) {
		t.Fatalf("the members are %v, want %v", got, want)
	}
}
