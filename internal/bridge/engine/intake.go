package engine

import (
	"bytes"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/bridge/spool"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/jsonscan"
)

const (
	// maxLineInMemory is where an unfinished line moves to the spool.
	maxLineInMemory = 512 << 10
	// maxCommitBytes ends a cycle's intake, so that requests and readers get their turn in a flood.
	maxCommitBytes = 1 << 20
)

// intake is the engine's place in Pi's output.
type intake struct {
	spool *spool.Spool
	lines jsonscan.Series
	// offset and spooled run ahead of the state's fields of those names until noteOffset.
	offset, spooled int64
	// calling and passedDialog run ahead in the same way.
	calling      bool
	passedDialog uint64
	// line is the unfinished line after offset. It is unconfirmed, so the launcher has it too.
	line []byte
	// current is the message being taken, and unread what is left of it if it is output.
	current link.Message
	unread  []byte
	// blocked is why the last attempt to take output failed.
	blocked protocol.FullCause
	// spoolTaken is set until the commit that empties the spool; no other line may enter it before.
	spoolTaken bool
}

// rewind forgets what is not in the state.
func (e *Engine) rewind() {
	e.offset, e.spooled, e.line = e.state.Pi.Offset, e.state.Pi.Spooled, nil
	e.calling, e.passedDialog = e.state.Pi.Calling, e.state.Pi.PassedDialog
	e.current, e.unread, e.blocked = nil, nil, ""
}

func (e *Engine) noteOffset() {
	if pi := &e.state.Pi; pi.Alive && (pi.Offset != e.offset || pi.Spooled != e.spooled) {
		e.noteQuietly(state.OutputTaken{Offset: e.offset, Spooled: e.spooled, Calling: e.calling, PassedDialog: e.passedDialog})
	}
}

// takeOutput takes the launcher's messages, in order, for as long as there is room.
func (e *Engine) takeOutput() {
	l := e.launcher
	if l == nil {
		return
	}
	e.blocked = ""
	status := l.peek()
	for e.failure == nil && e.blocked == "" {
		if e.journal.Pending() >= maxCommitBytes || e.spoolTaken {
			e.again = true
			break
		}
		if e.current == nil {
			if e.current, status = l.next(); e.current == nil {
				break
			}
			if output, ok := e.current.(link.Output); ok && e.isCurrent(output.Process) {
				e.align(output)
			}
		}
		if e.takeMessage(status.exited) {
			e.current = nil
		}
	}
	e.noteOffset()
	if status.closed && !e.again {
		// If output was waiting for room, the launcher sends it again.
		e.launcher, e.unlinkedAt, e.transition = nil, e.now, true
		e.rewind()
	}
}

func (e *Engine) isCurrent(process uint64) bool {
	return e.state.Pi.Alive && process == e.state.Pi.Number && !e.launcher.dismissed
}

// takeMessage reports whether it is done with the current message.
func (e *Engine) takeMessage(exited bool) bool {
	switch message := e.current.(type) {
	case link.Output:
		if len(e.unread) > 0 {
			e.takeLines(message.Time.UTC(), e.urgency(exited))
			if e.blocked != "" && exited && e.state.Pi.Ending != "" {
				// Only this output stands between a stop and its outcome, and not even the reserve holds it.
				e.skipOutput(int64(len(e.unread)))
				e.unread, e.blocked = nil, ""
			}
			return false
		}
		message.Release()
	case link.Preparing:
		if e.isCurrent(message.Process) && e.state.Pi.PID == 0 && message.Step != e.state.Pi.Step {
			e.emit(&protocol.PiPreparing{Step: message.Step})
		}
	case link.Started:
		if e.isCurrent(message.Process) && e.state.Pi.PID == 0 {
			e.note(spawned(message))
		}
	case link.Background:
		if e.isCurrent(message.Process) && e.state.Pi.PID != 0 {
			e.takeJobs(message.Jobs)
		}
	case link.Exited:
		if l := e.launcher; e.isCurrent(message.Process) {
			e.piExited(e.explainExit(message), message.Written)
			e.afterCommit(func() { l.send(link.Confirm{Process: message.Process, Offset: message.Offset}) })
		}
	}
	return true
}

func spawned(started link.Started) state.PiSpawned {
	note := state.PiSpawned{PID: max(started.PID, 1), Version: started.Version}
	note.Flags = state.Selection{Model: started.ModelFlags, ThinkingLevel: started.ThinkingFlags}
	for _, omission := range started.Omissions {
		note.Omissions = append(note.Omissions, protocol.Omission(omission))
	}
	return note
}

// align finds the first byte of output that is new.
func (e *Engine) align(output link.Output) {
	expected := e.offset + int64(len(e.line))
	if output.Offset > expected {
		e.skipOutput(output.Offset - expected)
		expected = output.Offset
	}
	e.unread = output.Data[min(uint64(expected-output.Offset), uint64(len(output.Data))):]
}

func (e *Engine) skipOutput(n int64) {
	e.takeUnfinishedLine()
	e.emit(&protocol.OutputLost{Bytes: n})
	e.offset += n
}

// takeLines takes from unread until it is empty, or there is no room, or a commit must come first.
func (e *Engine) takeLines(at time.Time, urgency urgency) {
	for len(e.unread) > 0 && !e.spoolTaken && e.journal.Pending() < maxCommitBytes {
		piece, rest, whole := bytes.Cut(e.unread, []byte{'\n'})
		size := e.spooled + int64(len(e.line)+len(piece))
		var needed int64
		if whole {
			needed = recordBytes(size)
		}
		if e.blocked = e.shortage(needed, urgency); e.blocked != "" {
			return
		}
		switch {
		case e.spooled > 0 || size > maxLineInMemory:
			if !e.spoolPiece(piece) {
				return
			}
			if whole {
				e.takeSpooledLine(at)
				e.offset++
			}
		case !whole:
			e.line = append(e.line, piece...)
		case len(e.line) > 0:
			e.takeLine(at, append(e.line, piece...))
			e.offset, e.line = e.offset+size+1, nil
		default:
			e.takeLine(at, piece)
			e.offset += size + 1
		}
		e.unread = rest
	}
}

// recordBytes is the most that a line's records take, which is when it has to be in base64.
func recordBytes(lineBytes int64) int64 {
	return min(lineBytes, protocol.MaxFrameBytes)/3*4 + maxHeadBytes
}

func (e *Engine) spoolPiece(piece []byte) bool {
	err := e.spool.WriteAt(e.line, e.spooled)
	if err == nil {
		err = e.spool.WriteAt(piece, e.spooled+int64(len(e.line)))
	}
	if disk.IsFull(err) {
		e.blocked = protocol.FullVolume
		return false
	}
	if e.fail(err); err != nil {
		return false
	}
	taken := int64(len(e.line) + len(piece))
	e.offset, e.spooled, e.line = e.offset+taken, e.spooled+taken, nil
	return true
}
