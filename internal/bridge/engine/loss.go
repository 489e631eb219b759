package engine

import (
	"context"
	"math"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

// launcherCheckEvery is how often a launcher that is not connected is checked for life.
const launcherCheckEvery = 200 * time.Millisecond

// loss is the time from noticing that Pi's launcher is gone until that is recorded. Under cgroup v2 the
// kernel kills Pi's whole container for lack of memory, so only kubelet knows that cause.
type loss struct {
	noticedAt time.Time
	// successor is a new launcher that waits to be greeted.
	successor *launcher
	report    *protocol.ContainerExit
}

// lossWatch is what the engine knows of launchers that are not connected. None of it is journaled.
type lossWatch struct {
	loss      *loss
	checkedAt time.Time
	// otherPodsProcess is the last Pi that an earlier pod started. Nobody reports on its container.
	otherPodsProcess uint64
	// lastReported tells a report of the container before, as kubelet's times are whole seconds.
	lastReported time.Time
}

// ManagerFollows tells the engine that the manager follows the state, and so can answer
// AwaitingContainerExit, until done is called.
func (e *Engine) ManagerFollows() (done func()) {
	e.managers.Add(1)
	return func() { e.managers.Add(-1) }
}

// ReportContainerExit takes kubelet's word on the container whose loss the engine is about to record.
func (e *Engine) ReportContainerExit(ctx context.Context, report protocol.ContainerExit) (protocol.State, error) {
	return e.change(ctx, func() error {
		startedAt := e.state.Pi.StartedAt.Truncate(time.Second)
		stale := report.FinishedAt.Before(startedAt) || !report.FinishedAt.After(e.lastReported)
		if e.loss != nil && !stale {
			e.loss.report, e.lastReported = &report, report.FinishedAt
		}
		return nil
	})
}

func (e *Engine) noticeLauncherLoss() {
	if e.loss == nil && e.launcher == nil && e.state.Pi.Alive && e.launcherIsGone() {
		e.loss, e.transition = &loss{noticedAt: e.now}, true
	}
	if e.loss != nil && !e.awaitsContainerExit() {
		e.recordLoss()
	}
}

func (e *Engine) launcherIsGone() bool {
	if !e.due(latest(e.unlinkedAt, e.checkedAt).Add(launcherCheckEvery)) {
		return false
	}
	e.checkedAt = e.now
	e.due(e.now.Add(launcherCheckEvery))
	return e.config.LauncherGone()
}

func (e *Engine) awaitsContainerExit() bool {
	s := e.state
	canBeTold := e.managers.Load() > 0 && s.Pi.Number != e.otherPodsProcess
	stopping := s.Pi.Ending != "" || s.Resting() != "" || e.leaving
	return e.loss.report == nil && canBeTold && !stopping && !e.due(e.loss.noticedAt.Add(e.config.ContainerExitWait))
}

func (e *Engine) recordLoss() {
	loss := e.loss
	e.loss = nil
	exit := protocol.Exit{Reason: protocol.ReasonLauncherLost, Message: "Pi was lost with its launcher, container, pod or machine"}
	if loss.report != nil && loss.report.OutOfMemory {
		exit.Reason, exit.Message = protocol.ReasonOutOfMemory, "Pi's container ran out of memory; raise spec.pi.resources.limits.memory"
	}
	// Any command that was dispatched may have reached Pi.
	e.piExited(exit, math.MaxUint64)
	e.note(state.LauncherChanged{})
	if loss.successor != nil {
		e.greet(loss.successor)
		e.again = true
	}
}
