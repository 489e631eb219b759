package engine

import (
	"math"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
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
	retryEvery        = 500 * time.Millisecond
	// writerPatience is how long a full journal waits for a writer that is not connected, if nobody else asks for work.
	writerPatience = 5 * time.Minute
)

type urgency int

const (
	working urgency = iota
	stopping
	exited
)

func (e *Engine) urgency(piExited bool) urgency {
	switch {
	case piExited:
		return exited
	case e.state.Stop != nil || e.state.Pi.Ending != "":
		return stopping
	}
	return working
}

// shortage says what keeps the journal from taking n more bytes. The size limit is checked without
// them, so that one frame larger than the limit still passes.
func (e *Engine) shortage(n int64, u urgency) protocol.FullCause {
	size, spare := e.journal.Size()+e.journal.Pending(), int64(workSpare)
	switch u {
	case stopping:
		size, spare = size-stoppingOverdraft, stoppingSpare
	case exited:
		size, spare = 0, exitedSpare
	}
	if size > e.state.Settings.JournalMaxBytes && len(e.journal.Segments()) > 1 {
		return protocol.FullMaxSize
	}
	if !e.reserve(n + spare) {
		return protocol.FullVolume
	}
	return ""
}

func (e *Engine) reserve(n int64) bool {
	err := e.journal.Reserve(n)
	if !disk.IsFull(err) {
		e.fail(err)
	}
	return err == nil
}

var fullAdvice = map[protocol.FullCause]string{
	protocol.FullMaxSize: "the journal is at its size limit; let the writer acknowledge its records, fence it, or raise the limit",
	protocol.FullVolume:  "the volume is full; abort any turn that waits for room, and delete files or enlarge the volume",
}

// roomForWork refuses n bytes that would lead to more output from Pi.
func (e *Engine) roomForWork(n int64) error {
	cause, w := e.state.Full, e.state.Writer
	if w.Held && !w.Connected {
		e.wantedByOthers = true
		if e.canTrim(e.firstInFlight()) && e.roomToWait(n) {
			cause = ""
		}
	}
	if cause == protocol.FullVolume && !e.state.Busy() && e.restoreSpare() {
		cause = ""
	}
	if cause == "" && !e.roomOnVolume(n) {
		cause = protocol.FullVolume
	}
	if cause != "" {
		return protocol.Errorf(protocol.CodeJournalFull, "%s", fullAdvice[cause])
	}
	return nil
}

// restoreSpare draws on the reserve until the journal has the space ahead of it that work needs.
func (e *Engine) restoreSpare() bool {
	for !e.reserve(workSpare) {
		if !e.drawForJournal() {
			return false
		}
	}
	return true
}

func (e *Engine) roomOnVolume(n int64) bool {
	if !e.reserve(n + stoppingSpare) {
		return false
	}
	e.keepHeadroom()
	return e.volume.freeBytes() >= piNeedsFree
}

// roomToWait reports whether a command of n bytes may wait for Pi to start. Nothing from the oldest waiting
// command on can be trimmed, and in a journal full of those Pi could never say that it is ready.
func (e *Engine) roomToWait(n int64) bool {
	first := e.state.Seq + 1
	for _, command := range e.state.Commands {
		first = min(first, command.Seq)
	}
	kept, segments := n+e.journal.Pending(), e.journal.Segments()
	for i, segment := range segments {
		if segment.Last >= first || i == len(segments)-1 {
			kept += segment.Size
		}
	}
	return kept <= e.state.Settings.JournalMaxBytes/4*3
}

// roomForControl refuses n bytes only when even the reserve is used up.
func (e *Engine) roomForControl(n int64) error {
	if !e.reserve(n + controlSpare) {
		return protocol.Errorf(protocol.CodeJournalFull, "%s", fullAdvice[protocol.FullVolume])
	}
	return nil
}

// manageSpace trims the journal when it must, and reports when that is not enough. Records that could
// go are kept until then, for observers.
func (e *Engine) manageSpace() {
	cause := e.shortage(0, working)
	if e.blocked == protocol.FullVolume {
		cause = e.blocked
	}
	switch {
	case cause == "":
		if e.state.Full != "" {
			e.emit(&protocol.JournalResumed{})
		}
		e.again = e.again || e.blocked != ""
	case e.makeRoom(cause):
		e.again = true
	default:
		if e.state.Full != cause {
			e.emit(&protocol.JournalFull{Cause: cause})
		}
		if cause == protocol.FullVolume {
			e.due(e.now.Add(retryEvery))
		}
	}
}

// makeRoom takes the least harmful step that there is, and reports whether there was one.
func (e *Engine) makeRoom(cause protocol.FullCause) bool {
	if e.trim(e.firstWanted()) {
		return true
	}
	if cause == protocol.FullVolume && e.drawForJournal() {
		return true
	}
	if e.state.Settings.JournalWhenFull == protocol.WhenFullDropOldest {
		return e.trim(math.MaxUint64)
	}
	return e.writerGone() && e.trim(e.firstInFlight())
}

// writerGone reports that the session no longer waits for the writer whose records it holds.
func (e *Engine) writerGone() bool {
	w := e.state.Writer
	return w.Held && !w.Connected && (e.wantedByOthers || e.due(w.Since.Add(writerPatience)))
}

// canTrim reports that the oldest segment is complete, and ends before a record.
func (e *Engine) canTrim(before uint64) bool {
	segments := e.journal.Segments()
	return len(segments) > 1 && segments[0].Last < before
}

// trim drops the oldest segment after the commit, if it ends before a record, and reports whether it does.
func (e *Engine) trim(before uint64) bool {
	if !e.canTrim(before) {
		return false
	}
	oldest, wanted := e.journal.Segments()[0], e.firstWanted()
	if command := e.state.FindCommand(func(c *state.Command) bool { return c.Seq <= oldest.Last && !e.handedOver(c) }); command != nil {
		e.checkHandover(command)
		e.due(e.now.Add(retryEvery))
		return false
	}
	if !e.keepTurns(oldest.Last) {
		return false
	}
	if oldest.Last >= wanted {
		e.emit(&protocol.RecordsDropped{FromSeq: max(wanted, oldest.First), ThroughSeq: oldest.Last})
	}
	e.afterCommit(func() { e.fail(e.journal.TrimThrough(oldest.Last)) })
	return true
}

// firstWanted returns the oldest record that is unacknowledged or part of the work in flight.
func (e *Engine) firstWanted() uint64 {
	if w := e.state.Writer; w.Held {
		return min(w.Acked+1, e.firstInFlight())
	}
	return e.firstInFlight()
}

// firstInFlight returns the oldest record of the work in flight, or the next one to be written.
func (e *Engine) firstInFlight() uint64 {
	s := e.state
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

// maintainJournal does, between commits, the work that nobody waits for.
func (e *Engine) maintainJournal() {
	if e.state.Sealed || e.failure != nil {
		return
	}
	// Even an attempt that fails would take, for a moment, the space that was freed for Pi.
	affordable := e.volume.freeBytes() > workSpare+piHeadroom
	if e.journal.Pending() == 0 && e.shouldRoll() && affordable {
		checkpoint, err := e.state.Checkpoint()
		if err == nil {
			err = e.journal.Roll(checkpoint, workSpare)
		}
		// What was the active segment can now be trimmed.
		e.again = e.retryLater(err) || e.again
	}
	e.retryLater(e.fileTurns())
	e.retryLater(e.forgetKeys())
}

// shouldRoll also covers a size limit that was lowered after the journal chose its segment size.
func (e *Engine) shouldRoll() bool {
	if e.journal.ShouldRoll() {
		return true
	}
	limit := e.state.Settings.JournalMaxBytes
	if e.journal.Size() <= limit {
		return false
	}
	segments := e.journal.Segments()
	active := segments[len(segments)-1]
	return active.Size > limit/2 && active.Last > active.First+1
}

// retryLater reports whether a step worked. A full volume brings the loop back to it; any other fault
// is fatal.
func (e *Engine) retryLater(err error) bool {
	if disk.IsFull(err) {
		e.due(e.now.Add(retryEvery))
	} else {
		e.fail(err)
	}
	return err == nil
}
