package engine

import (
	"context"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// departure is how far the bridge's own process is on its way out. It is not journaled, as the next
// incarnation has not been told to go.
type departure struct {
	// leaving ends Run once the work is done or leaveAt has come. draining takes Pi along.
	leaving, draining, finished bool
	leaveAt                     time.Time
	// activeAt is when a client or work was last there, and active whether one is now.
	activeAt time.Time
	active   bool
}

// Finish makes Run return once the turn in flight has ended, or the grace period has. With stopPi it
// then ends Pi and the launcher; without, they carry on and wait for the next bridge.
func (e *Engine) Finish(ctx context.Context, stopPi bool) error {
	return e.do(ctx, func() error {
		e.leave(stopPi)
		return nil
	})
}

func (e *Engine) leave(stopPi bool) {
	if !e.leaving {
		e.leaving, e.leaveAt = true, e.now.Add(e.config.Grace)
	}
	e.draining, e.again = e.draining || stopPi, true
}

func (e *Engine) noticeShutdown() {
	told := e.draining || e.launcher != nil && !e.launcher.dismissed && e.launcher.peek().terminating
	if told && e.state.ShutdownAt.IsZero() {
		e.emit(&protocol.ShuttingDown{Deadline: e.now.Add(e.config.Grace)})
	}
}

func (e *Engine) depart() {
	s := e.state
	active := len(e.attachments) > 0 || s.Busy() || e.jobsHold()
	if active || e.active {
		e.activeAt = e.now
	}
	if e.active = active; !active && !e.leaving && e.config.IdleExit > 0 && e.due(e.activeAt.Add(e.config.IdleExit)) {
		e.config.Log.Info("exiting, as nothing has happened for a while", "idle", e.config.IdleExit)
		e.leave(true)
		return
	}
	switch {
	case !e.leaving:
	case e.draining || !s.ShutdownAt.IsZero():
		// The last term only matters if the launcher is frozen.
		e.finished = !s.Pi.Alive && len(s.Commands) == 0 || e.due(e.leaveAt.Add(e.config.StopGrace+2*maxKillGrace))
	default:
		e.finished = !s.Occupied() || e.due(e.leaveAt)
	}
}

// hangUp says goodbye to everybody, once Run has ended.
func (e *Engine) hangUp() {
	for a := range e.attachments {
		a.end(&protocol.Bye{Reason: protocol.ByeShuttingDown, Message: byeMessages[protocol.ReasonShutdown]})
	}
	if l := e.launcher; l != nil {
		l.finish()
		select {
		case <-l.written:
		case <-time.After(farewellTimeout):
		}
	}
}
