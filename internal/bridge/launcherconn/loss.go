package launcherconn

import (
	"math"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/bridge/txn"
)

// launcherCheckEvery is how often a launcher that is not connected is checked for life.
const launcherCheckEvery = 200 * time.Millisecond

// loss is the time from noticing that Pi's launcher is gone until that is recorded. Under cgroup v2 the
// kernel kills Pi's whole container for lack of memory, so only kubelet knows that cause.
type loss struct {
	noticedAt time.Time
	// successor is a new launcher that waits to be greeted.
	successor *Conn
	report    *protocol.ContainerExit
}

// ManagerFollows says that the manager follows the state, and so can answer
// AwaitingContainerExit, until done is called.
func (p *Peer) ManagerFollows() (done func()) {
	p.managers.Add(1)
	return func() { p.managers.Add(-1) }
}

// PodChanged says that the Pi of the state, if any, ran in an earlier pod.
func (p *Peer) PodChanged() { p.otherPodsProcess = p.state.Pi.Number }

// ReportContainerExit takes kubelet's word on the container whose loss is about to be recorded.
func (p *Peer) ReportContainerExit(report protocol.ContainerExit) error {
	startedAt := p.state.Pi.StartedAt.Truncate(time.Second)
	stale := report.FinishedAt.Before(startedAt) || !report.FinishedAt.After(p.lastReported)
	if p.loss != nil && !stale {
		p.loss.report, p.lastReported = &report, report.FinishedAt
	}
	return nil
}

// NoticeLoss records that Pi is lost, once its launcher is. A bridge that is leaving waits for no report.
func (p *Peer) NoticeLoss(leaving bool) {
	if p.loss == nil && p.conn == nil && p.state.Pi.Alive && p.checkGone() {
		p.loss, p.tx.Changed = &loss{noticedAt: p.tx.Now}, true
	}
	if p.loss != nil && (leaving || !p.awaitsContainerExit()) {
		p.recordLoss()
	}
}

func (p *Peer) checkGone() bool {
	if !p.tx.Due(txn.Latest(p.droppedAt, p.checkedAt).Add(launcherCheckEvery)) {
		return false
	}
	p.checkedAt = p.tx.Now
	p.tx.WakeAt(p.tx.Now.Add(launcherCheckEvery))
	return p.Gone()
}

func (p *Peer) awaitsContainerExit() bool {
	s := p.state
	canBeTold := p.managers.Load() > 0 && s.Pi.Number != p.otherPodsProcess
	stopping := s.Pi.Ending != "" || s.Resting() != ""
	return p.loss.report == nil && canBeTold && !stopping && !p.tx.Due(p.loss.noticedAt.Add(p.ContainerExitWait))
}

func (p *Peer) recordLoss() {
	loss := p.loss
	p.loss = nil
	exit := protocol.Exit{Reason: protocol.ReasonLauncherLost, Message: "Pi was lost with its launcher, container, pod or machine"}
	if loss.report != nil && loss.report.OutOfMemory {
		exit.Reason, exit.Message = protocol.ReasonOutOfMemory, "Pi's container ran out of memory; raise spec.pi.resources.limits.memory"
	}
	// Any command that was dispatched may have reached Pi.
	p.PiExited(exit, math.MaxUint64)
	p.tx.Note(state.LauncherChanged{})
	if loss.successor != nil {
		p.Greet(loss.successor)
		p.tx.Again = true
	}
}
