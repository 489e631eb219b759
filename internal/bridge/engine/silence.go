package engine

import (
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

const (
	// silenceShownDivisor gives the part of a call's timeout after which its silence shows in the state.
	silenceShownDivisor = 20
	// compactionPatience multiplies the timeout for a compaction, of whose progress no frame tells.
	compactionPatience = 3
)

// silence is the clock on the model call in flight. It is not journaled, as the bridge can vouch only for
// the time in which it was listening.
type silence struct {
	since time.Time
	shown bool
}

// followModelCall learns from a frame whether Pi waits for the model.
func (e *Engine) followModelCall(frame rpc.Frame) {
	switch frame := frame.(type) {
	case rpc.CallStarted:
		e.calling = true
		e.passDialogs()
	case rpc.CallProgressed, rpc.CompactionStarted, rpc.CompactionEnded:
		e.silence.since = time.Time{}
		e.passDialogs()
	case rpc.MessageEnded:
		// Pi gives up on a silent call and tries again. That is no progress.
		gaveUp := frame.StopReason == rpc.StopError && e.silence.shown
		if frame.Role == rpc.RoleAssistant && !gaveUp {
			e.calling, e.silence.since = false, time.Time{}
		}
	case rpc.RunSettled:
		e.calling, e.silence.since = false, time.Time{}
	}
}

// passDialogs notes that the run has moved on, and so waits for none of the dialogs that are open. Nothing
// else tells of one that was withdrawn.
func (e *Engine) passDialogs() {
	if dialogs := e.state.Dialogs; len(dialogs) > 0 {
		e.passedDialog = dialogs[len(dialogs)-1].Seq
	}
}

// silenceTimeout returns how long the model may now be silent, or 0 if Pi does not wait for it.
func silenceTimeout(s *state.State, timeout time.Duration) time.Duration {
	mayAwaitAnswer := slices.ContainsFunc(s.Dialogs, func(d state.Dialog) bool { return d.Seq > s.Pi.PassedDialog })
	switch {
	case mayAwaitAnswer || s.Full != "" || s.Stop != nil || !s.Pi.Ready():
		return 0
	case s.Compacting:
		return compactionPatience * timeout
	case s.Active != nil && s.Pi.Calling:
		return timeout
	}
	return 0
}

// watchSilence shows that a model call makes no progress, and in the end stops it.
func (e *Engine) watchSilence() {
	var next silence
	if timeout := silenceTimeout(e.state, e.config.ModelSilenceTimeout); timeout > 0 && e.launcher != nil {
		if next.since = e.silence.since; next.since.IsZero() {
			next.since = e.now
		}
		next.shown = e.due(next.since.Add(timeout / silenceShownDivisor))
		if e.due(next.since.Add(timeout)) {
			e.requestStop(protocol.ReasonModelSilent)
		}
	}
	e.transition = e.transition || next.shown != e.silence.shown
	e.silence = next
}
