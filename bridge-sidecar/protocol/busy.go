package protocol

import (
	"cmp"
	"slices"
	"strings"
)

// TurnInFlight returns the active turn, or else the submitted prompt that is about to become one, or nil.
func (s *State) TurnInFlight() *Turn { return cmp.Or(s.ActiveTurn, s.Submitted) }

// Busy reports that a turn, a compaction or a dialog is under way, or that a client's command other
// than a read awaits Pi's response. Background work does not count: see HoldingJobs.
func (s *State) Busy() bool {
	if s.TurnInFlight() != nil || s.Compacting || len(s.Dialogs) > 0 {
		return true
	}
	return slices.ContainsFunc(s.Commands, func(c UnresolvedCommand) bool {
		return c.Origin != OriginBridge && c.Fate == FatePending && !IsRead(c.Type)
	})
}

// HoldingJobs returns the background work that keeps the session from being idle.
func (s *State) HoldingJobs() []Job {
	if s.BackgroundUntil.IsZero() {
		return nil
	}
	return s.Background
}

// SafeToStop reports that taking Pi away would cut nothing short, background work included. That holds
// during Pi's start too, since a new pod may be just what a start that hangs or fails needs.
func (s *State) SafeToStop() bool {
	if s.TurnInFlight() != nil {
		return false
	}
	return s.Pi.Phase != PiRunning || s.Suspended || !s.IdleSince.IsZero()
}

// IsRead reports that a command of Pi's with this type changes nothing, and so is no work.
func IsRead(commandType string) bool { return strings.HasPrefix(commandType, "get_") }
