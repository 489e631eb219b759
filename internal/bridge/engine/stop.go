package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// catchUpTime is how long after the launcher connects its backlog is given to arrive. A turn that
// ended in time while the bridge was down must not be aborted for being late.
const catchUpTime = time.Second

// reasonFlood is the one reason to end Pi that is Pi's own fault. To clients it is a loss like any other.
const reasonFlood = protocol.ReasonPiExited

var stopMessages = map[protocol.Reason]string{
	reasonFlood:                   "an extension opened dialogs faster than Pi took their cancels",
	protocol.ReasonAborted:        "the turn was aborted",
	protocol.ReasonTimedOut:       "the turn ran past its timeout",
	protocol.ReasonModelSilent:    "the model made no progress until the deadline; check its provider, and prompt again",
	protocol.ReasonUnattended:     "the turn ran for too long with no writer attached",
	protocol.ReasonBudgetExceeded: "the budget allowed no further model call",
	protocol.ReasonClosed:         "the session was closed",
	protocol.ReasonArchived:       "the session was archived",
	protocol.ReasonSuspended:      "the session was suspended",
	protocol.ReasonRestart:        "Pi was restarted",
	protocol.ReasonShutdown:       "the pod or the bridge was shut down before the turn could finish",
}

// stopVerdict counts a shutdown, a flood or a silent model as a failure, since nobody meant to end the turn.
func stopVerdict(reason protocol.Reason) verdict {
	if reason == protocol.ReasonShutdown || reason == reasonFlood || reason == protocol.ReasonModelSilent {
		return verdict{protocol.OutcomeFailed, reason, stopMessages[reason]}
	}
	return verdict{protocol.OutcomeAborted, reason, stopMessages[reason]}
}

// Abort stops the work in flight, if it is what the caller takes it for.
func (e *Engine) Abort(ctx context.Context, request protocol.AbortRequest) (protocol.State, error) {
	return e.change(ctx, func() error {
		s := e.state
		if err := e.checkGeneration(request.Generation); err != nil {
			return err
		}
		matches := func(turn *state.Turn) bool {
			return turn != nil && (request.Turn == 0 || request.Turn == turn.Number) && (request.Name == "" || request.Name == turn.Name)
		}
		anything := request.Turn == 0 && request.Name == "" && s.Busy()
		if !anything && !matches(s.Active) && !matches(s.Submitted) {
			return protocol.Errorf(protocol.CodeTurnNotActive, "no such turn is in flight")
		}
		if err := e.roomForControl(0); err != nil {
			return err
		}
		e.requestStop(protocol.ReasonAborted)
		// A shell command is no part of a turn, and Pi's abort leaves it running.
		if anything && s.FindCommand(func(c *state.Command) bool { return c.Type == rpc.Bash && c.Number != 0 }) != nil {
			e.ask(purposeStop, rpc.AbortBash)
		}
		return nil
	})
}

// requestStop records the intent to stop, which advanceStop carries out.
func (e *Engine) requestStop(reason protocol.Reason) {
	s := e.state
	if s.FindCommand(func(c *state.Command) bool { return isSubmission(c) && c.Number == 0 }) != nil {
		e.endSubmission(stopVerdict(reason))
	}
	e.resolveWaiting(func(c *state.Command) bool { return c.Type.IsMessage() }, protocol.FateDropped, stopMessages[reason])
	if s.Stop == nil && s.Running() {
		e.emit(&protocol.StopRequested{Reason: reason})
	}
}

// advanceStop asks Pi to stop, and ends its process if it has not by the deadline.
func (e *Engine) advanceStop() {
	s := e.state
	if s.Stop == nil || s.Pi.Ending != "" {
		return
	}
	waitingForPi := s.FindCommand(func(c *state.Command) bool {
		return c.Purpose == purposeStop || c.Type.IsMessage() && c.Number != 0 && !c.Queued
	}) != nil
	if s.Stop.Sent && !waitingForPi && !s.Running() && len(s.Queue) == 0 {
		e.note(state.StopFinished{})
		e.again = true
		return
	}
	if l := e.launcher; l != nil && e.due(latest(s.Stop.At, l.since).Add(e.config.StopGrace)) {
		e.endPi(s.Stop.Reason)
		return
	}
	if !s.Stop.Sent || !waitingForPi && len(s.Queue) > 0 {
		// Pi keeps its queue through an abort, and would give it to the next prompt.
		e.ask(purposeStop, rpc.ClearQueue)
		e.ask(purposeStop, rpc.Abort)
		e.note(state.StopSent{Sent: true})
	}
	// An abort waits for open dialogs. It goes first so that no extension goes on after a refusal.
	for _, dialog := range slices.Clone(s.Dialogs) {
		e.cancelDialog(dialog.ID)
	}
}

// enforceDeadlines stops the work that has gone on for too long.
func (e *Engine) enforceDeadlines() {
	e.watchSilence()
	s := e.state
	if s.Stop != nil || e.launcher == nil {
		return
	}
	overdue := func(t time.Time) bool { return !t.IsZero() && e.due(latest(t, e.launcher.since.Add(catchUpTime))) }
	turn := cmp.Or(s.Active, s.Submitted)
	if turn != nil && overdue(turn.Deadline) {
		e.requestStop(protocol.ReasonTimedOut)
		return
	}
	if w := s.Writer; w.Unattended > 0 && !w.Connected && (turn == nil || turn.Name == "") {
		var began time.Time
		switch {
		case turn != nil:
			began = turn.StartedAt
		case len(s.Dialogs) > 0:
			began = s.Dialogs[0].OpenedAt
		default:
			return
		}
		if overdue(latest(w.Since, began).Add(w.Unattended)) {
			e.requestStop(protocol.ReasonUnattended)
		}
	}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
