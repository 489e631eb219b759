package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/budget"
	"github.com/pi-operator/pi-operator/internal/bridge/seal"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

func completeSettings(settings protocol.Settings) (protocol.Settings, error) {
	settings.State = cmp.Or(settings.State, protocol.LifecycleOpen)
	settings.JournalMaxBytes = cmp.Or(settings.JournalMaxBytes, protocol.DefaultJournalBytes)
	settings.JournalWhenFull = cmp.Or(settings.JournalWhenFull, protocol.WhenFullPause)
	switch {
	case !slices.Contains([]protocol.Lifecycle{protocol.LifecycleOpen, protocol.LifecycleClosed, protocol.LifecycleArchived}, settings.State):
		return settings, protocol.Errorf(protocol.CodeBadRequest, "the state must be Open, Closed or Archived, not %.40q", settings.State)
	case settings.JournalWhenFull != protocol.WhenFullPause && settings.JournalWhenFull != protocol.WhenFullDropOldest:
		return settings, protocol.Errorf(protocol.CodeBadRequest, "a full journal can Pause or DropOldest, not %.40q", settings.JournalWhenFull)
	case settings.JournalMaxBytes < protocol.MinJournalBytes:
		return settings, protocol.Errorf(protocol.CodeBadRequest, "the journal's size limit must be at least %d bytes", protocol.MinJournalBytes)
	}
	return settings, cmp.Or(
		checkGenerationRange(settings.GenerationFloor),
		checkTimeout("the turn timeout", settings.TurnTimeoutMillis),
		budget.Check(settings.Budget.PerTurn, settings.Budget.Total),
	)
}

// Configure applies the spec's settings. An archive ignores them.
func (e *Engine) Configure(ctx context.Context, settings protocol.Settings) (protocol.State, error) {
	settings, err := completeSettings(settings)
	if err != nil {
		return protocol.State{}, err
	}
	return e.change(ctx, func() error {
		if e.state.Sealed || settings == e.state.Settings {
			return nil
		}
		if err := e.roomForControl(0); err != nil {
			return err
		}
		e.configure(settings)
		return nil
	})
}

func (e *Engine) configure(settings protocol.Settings) {
	e.changeLifecycle(state.Configured{Settings: settings})
	if settings.GenerationFloor > e.state.Writer.Generation {
		e.fence(settings.GenerationFloor)
	}
}

// changeLifecycle records a note, and reports it if that changes the lifecycle in force.
func (e *Engine) changeLifecycle(note state.Note) (seq uint64) {
	before := e.state.Lifecycle()
	e.note(note)
	if now := e.state.Lifecycle(); now != before {
		return e.emit(&protocol.LifecycleChanged{Lifecycle: now})
	}
	return 0
}

// chooseLifecycle is the writer's close, open and archive.
func (e *Engine) chooseLifecycle(wanted protocol.Lifecycle) (uint64, error) {
	switch s := e.state; {
	case s.Lifecycle() == protocol.LifecycleArchived && wanted == protocol.LifecycleOpen:
		return 0, errArchived()
	case s.Lifecycle() == protocol.LifecycleArchived:
		return 0, nil
	case wanted == protocol.LifecycleOpen && s.Settings.State == protocol.LifecycleClosed:
		return 0, protocol.Errorf(protocol.CodeClosed, "the session's spec says Closed; set spec.state to Open")
	}
	if err := e.roomForControl(0); err != nil {
		return 0, err
	}
	return e.changeLifecycle(state.WriterChose{Lifecycle: wanted}), nil
}

// Suspend stops Pi and refuses all work, if the session is as idle as the caller saw it.
func (e *Engine) Suspend(ctx context.Context, request protocol.SuspendRequest) (protocol.State, error) {
	return e.change(ctx, func() error {
		s := e.state
		// Commands that wait for a Pi that can't start must not keep out the pod that would mend it.
		busy := s.Occupied() || s.Busy() && s.Pi.Failures == 0
		switch {
		case s.Suspended || s.Sealed:
			return nil
		case busy || request.EndedTurns != s.EndedTurns() || request.Generation != s.Writer.Generation:
			return protocol.Errorf(protocol.CodeBusy, "the session has work in flight, or has changed since it was seen idle")
		case e.jobsHold():
			return protocol.Errorf(protocol.CodeBusy, "the background job %q is at work", s.Pi.Jobs[0].Command)
		case s.Writer.Connected && !request.EvenIfAttached:
			return protocol.Errorf(protocol.CodeWriterAttached, "writer %q is attached", s.Writer.Client)
		}
		if err := e.roomForControl(0); err != nil {
			return err
		}
		e.emit(&protocol.Suspended{})
		return nil
	})
}

// CancelSuspend lets a suspended session work again.
func (e *Engine) CancelSuspend(ctx context.Context) (protocol.State, error) {
	return e.change(ctx, func() error {
		if e.state.Suspended && !e.state.Sealed {
			e.note(state.SuspendCancelled{})
		}
		return nil
	})
}

// windDown ends the work and then Pi, in a session that is to rest.
func (e *Engine) windDown() {
	s := e.state
	switch reason := s.Resting(); {
	case reason == "" || s.Stop != nil:
	case !s.Pi.Alive:
		e.resolveWaiting(func(*state.Command) bool { return true }, protocol.FateNotDelivered, stopMessages[reason])
	case reason == protocol.ReasonShutdown && s.Occupied() && !e.due(s.ShutdownAt):
	case s.Running() && s.Pi.Ending == "":
		e.requestStop(reason)
	default:
		e.endPi(reason)
	}
}

// rest seals an archive, and says goodbye to clients, once Pi has stopped.
func (e *Engine) rest() {
	s := e.state
	reason := s.Resting()
	if reason == "" || s.Pi.Alive {
		if e.transition {
			for a := range e.attachments {
				a.sawWork = true
			}
		}
		return
	}
	if reason == protocol.ReasonArchived && !e.sealWritten {
		e.seal()
		return
	}
	for a := range e.attachments {
		// One who came to a session that was at rest already is there to read it, or to open it.
		if a.sawWork || reason == protocol.ReasonArchived {
			e.dismiss(a, &protocol.Bye{Reason: byeReasons[reason], Message: byeMessages[reason]})
		}
	}
}

var byeReasons = map[protocol.Reason]protocol.ByeReason{
	protocol.ReasonClosed:    protocol.ByeClosed,
	protocol.ReasonArchived:  protocol.ByeArchived,
	protocol.ReasonSuspended: protocol.ByeSuspended,
	protocol.ReasonShutdown:  protocol.ByeShuttingDown,
}

var byeMessages = map[protocol.Reason]string{
	protocol.ReasonClosed:    "the session is closed; open it to go on",
	protocol.ReasonArchived:  "the session is archived; fork it to go on",
	protocol.ReasonSuspended: "the session is suspended; wake it and attach again",
	protocol.ReasonShutdown:  "the bridge is shutting down; attach again",
}

func (e *Engine) seal() {
	if s := e.state; !s.Sealed {
		if len(s.Unfiled) > 0 || len(s.Commands) > 0 || !e.finishHistory() {
			return
		}
		if s.Writer.Connected {
			e.emit(&protocol.WriterDetached{Generation: s.Writer.Generation})
		}
		e.emit(&protocol.Sealed{})
	}
	e.afterCommit(func() {
		if e.retryLater(seal.Write(e.config.Store)) {
			e.sealWritten, e.transition, e.again = true, true, true
		}
	})
}
