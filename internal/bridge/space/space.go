// Package space keeps a session going when its journal or its volume fills up. It trims and rolls the
// journal, keeps a reserve on the volume, and says what there is still room for.
package space

import (
	"log/slog"
	"math"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/bridge/txn"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
)

// The journal keeps space allocated ahead of itself, and hands it out by urgency. So on a full volume
// there is still room to take the frames of a turn that is being stopped, after that the rest of what
// a dead Pi wrote, and after that acks, takeovers and the reports themselves.
const (
	workSpare     = 6 << 20
	stoppingSpare = 4 << 20
	exitedSpare   = 512 << 10
	controlSpare  = 128 << 10
	// stoppingOverdraft is how far past its size limit the journal goes to see a stop through.
	stoppingOverdraft = 16 << 20
	// writerPatience is how long a full journal waits for a writer that is not connected, if nobody else asks for work.
	writerPatience = 5 * time.Minute
)

// VolumeAdvice tells a client what to do about a full volume.
const VolumeAdvice = "the volume is full; abort any turn that waits for room, and delete files or enlarge the volume"

var (
	// ErrVolumeFull refuses a request for which the volume has no room.
	ErrVolumeFull = protocol.Errorf(protocol.CodeJournalFull, VolumeAdvice)
	errAtLimit    = protocol.Errorf(protocol.CodeJournalFull, "the journal is at its size limit; let the writer acknowledge its records, fence it, or raise the limit")
)

// Config is what a Manager works with.
type Config struct {
	Journal *journal.Journal
	// Usage measures the volume; nil means plenty of room.
	Usage   func() volume.Usage
	Reserve volume.Reserve
	// MayTrim reports whether the rest of the bridge can do without the records through one.
	MayTrim func(through uint64) bool
	Log     *slog.Logger
}

// Manager hands out the room in the journal and on the volume. It belongs to the loop's goroutine.
type Manager struct {
	Config
	tx    *txn.Tx
	state *state.State
	// wantedByOthers is set once work has been asked for since the writer left.
	wantedByOthers bool

	usage      volume.Usage
	measuredAt time.Time
	level      protocol.Space
	// working is set while Pi starts or has work, and reserveAtStart is then what the reserve held at the beginning.
	working        bool
	reserveAtStart int64
}

// New returns the Manager for a transaction.
func New(tx *txn.Tx, config Config) *Manager {
	return &Manager{Config: config, tx: tx, state: tx.State}
}

// WriterAttached makes the session wait for its writer again.
func (m *Manager) WriterAttached() { m.wantedByOthers = false }

// ForOutput says what keeps the journal from taking n more bytes of Pi's output.
func (m *Manager) ForOutput(n int64, piExited bool) protocol.FullCause {
	switch {
	case piExited:
		return m.shortage(n+exitedSpare, math.MaxInt64)
	case m.state.Stop != nil || m.state.Pi.Ending != "":
		return m.shortage(n+stoppingSpare, stoppingOverdraft)
	// A command keeps its records until the response, which an abort gets only after its turn has ended.
	case m.state.Active == nil && !m.canTrim(m.firstInFlight()):
		return m.shortage(n+workSpare, stoppingOverdraft)
	}
	return m.shortage(n+workSpare, 0)
}

// shortage checks the size limit without the n bytes, so that one frame larger than the limit still passes.
func (m *Manager) shortage(n, overdraft int64) protocol.FullCause {
	size := m.Journal.Size() + m.Journal.Pending()
	if size-overdraft > m.state.Settings.JournalMaxBytes && len(m.Journal.Segments()) > 1 {
		return protocol.FullMaxSize
	}
	if !m.allocate(n) {
		return protocol.FullVolume
	}
	return ""
}

// allocate reports whether the journal has n bytes ahead of it, which it takes from the volume if need be.
func (m *Manager) allocate(n int64) bool {
	err := m.Journal.Reserve(n)
	if !disk.IsFull(err) {
		m.tx.Fail(err)
	}
	return err == nil
}

// ForWork refuses n bytes that would lead to more output from Pi.
func (m *Manager) ForWork(n int64) error {
	cause, w := m.state.Full, m.state.Writer
	if w.Held && !w.Connected {
		m.wantedByOthers = true
		if m.canTrim(m.firstInFlight()) && m.ToWait(n) {
			cause = ""
		}
	}
	if cause == protocol.FullVolume && !m.state.Busy() && m.restoreSpare() {
		cause = ""
	}
	if cause == protocol.FullMaxSize {
		return errAtLimit
	}
	if cause == protocol.FullVolume || !m.fitsOnVolume(n) {
		return ErrVolumeFull
	}
	return nil
}

// restoreSpare draws on the reserve until the journal has the space ahead of it that work needs.
func (m *Manager) restoreSpare() bool {
	for !m.allocate(workSpare) {
		if !m.drawForJournal() {
			return false
		}
	}
	return true
}

func (m *Manager) fitsOnVolume(n int64) bool {
	if !m.allocate(n + stoppingSpare) {
		return false
	}
	m.keepHeadroom()
	return m.freeBytes() >= piNeedsFree
}

// ToWait reports whether a command of n bytes may wait for Pi to start. Nothing from the oldest waiting
// command on can be trimmed, and in a journal full of those Pi could never say that it is ready.
func (m *Manager) ToWait(n int64) bool {
	first := m.state.Seq + 1
	for _, command := range m.state.Commands {
		first = min(first, command.Seq)
	}
	kept, segments := n+m.Journal.Pending(), m.Journal.Segments()
	for i, segment := range segments {
		if segment.Last >= first || i == len(segments)-1 {
			kept += segment.Size
		}
	}
	return kept <= m.state.Settings.JournalMaxBytes/4*3
}

// ForControl refuses n bytes only when even the reserve is used up.
func (m *Manager) ForControl(n int64) error {
	if !m.allocate(n + controlSpare) {
		return ErrVolumeFull
	}
	return nil
}

// TrimJournal trims the journal when it must, and reports when that is not enough. Records that could
// go are kept until then, for observers. blocked is what Pi's output waits for.
func (m *Manager) TrimJournal(blocked protocol.FullCause) {
	cause := m.shortage(workSpare, 0)
	if blocked == protocol.FullVolume {
		cause = blocked
	}
	switch {
	case cause == "":
		if m.state.Full != "" {
			m.tx.Emit(&protocol.JournalResumed{})
		}
		m.tx.Again = m.tx.Again || blocked != ""
	case m.makeRoom(cause):
		m.tx.Again = true
	default:
		if m.state.Full != cause {
			m.tx.Emit(&protocol.JournalFull{Cause: cause})
		}
		if cause == protocol.FullVolume {
			m.tx.WakeAt(m.tx.Now.Add(txn.RetryEvery))
		}
	}
}

// makeRoom takes the least harmful step that there is, and reports whether there was one.
func (m *Manager) makeRoom(cause protocol.FullCause) bool {
	if m.trim(m.firstNeeded()) {
		return true
	}
	if cause == protocol.FullVolume && m.drawForJournal() {
		return true
	}
	if m.state.Settings.JournalWhenFull == protocol.WhenFullDropOldest {
		return m.trim(math.MaxUint64)
	}
	return m.writerGone() && m.trim(m.firstInFlight())
}

// writerGone reports that the session no longer waits for the writer whose records it holds.
func (m *Manager) writerGone() bool {
	w := m.state.Writer
	return w.Held && !w.Connected && (m.wantedByOthers || m.tx.Due(w.Since.Add(writerPatience)))
}

// canTrim reports that the oldest segment is complete, and ends before a record.
func (m *Manager) canTrim(before uint64) bool {
	segments := m.Journal.Segments()
	return len(segments) > 1 && segments[0].Last < before
}

// trim drops the oldest segment after the commit, if it ends before a record, and reports whether it does.
func (m *Manager) trim(before uint64) bool {
	if !m.canTrim(before) {
		return false
	}
	oldest, wanted := m.Journal.Segments()[0], m.firstNeeded()
	if !m.MayTrim(oldest.Last) {
		return false
	}
	if oldest.Last >= wanted {
		m.tx.Emit(&protocol.RecordsDropped{FromSeq: max(wanted, oldest.First), ThroughSeq: oldest.Last})
	}
	m.tx.AfterCommit(func() { m.tx.Fail(m.Journal.TrimThrough(oldest.Last)) })
	return true
}

// firstNeeded returns the oldest record that is unacknowledged or part of the work in flight.
func (m *Manager) firstNeeded() uint64 {
	if w := m.state.Writer; w.Held {
		return min(w.Acked+1, m.firstInFlight())
	}
	return m.firstInFlight()
}

// firstInFlight returns the oldest record of the work in flight, or the next one to be written.
func (m *Manager) firstInFlight() uint64 {
	s := m.state
	first := s.Seq + 1
	if s.Active != nil {
		start, _ := s.Locate(s.Active.StartCursor, 0)
		first = min(first, start+1)
	}
	for _, command := range s.Commands {
		if !command.Queued {
			first = min(first, command.Seq)
		}
	}
	return first
}

// RollJournal starts a new segment when it is time. It runs between commits.
func (m *Manager) RollJournal() {
	// Even an attempt that fails would take, for a moment, the space that was freed for Pi.
	affordable := m.freeBytes() > workSpare+piHeadroom
	if m.Journal.Pending() > 0 || !affordable || !m.shouldRoll() {
		return
	}
	checkpoint, err := m.state.Checkpoint()
	if err == nil {
		err = m.Journal.Roll(checkpoint, workSpare)
	}
	m.tx.RetryIfFull(err)
	// What was the active segment can now be trimmed.
	m.tx.Again = m.tx.Again || err == nil
}

// shouldRoll also covers a size limit that was lowered after the journal chose its segment size.
func (m *Manager) shouldRoll() bool {
	if m.Journal.ShouldRoll() {
		return true
	}
	limit := m.state.Settings.JournalMaxBytes
	if m.Journal.Size() <= limit {
		return false
	}
	segments := m.Journal.Segments()
	active := segments[len(segments)-1]
	return active.Size > limit/2 && active.Last > active.First+1
}
