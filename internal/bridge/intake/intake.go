// Package intake turns the launcher's stream into records. It cuts Pi's output into lines, tells frames
// from other text, and gives each frame to the session's rules in the commit that records it.
package intake

import (
	"bytes"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/bridge/launcherconn"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/bridge/records"
	"github.com/pi-operator/pi-operator/internal/bridge/session"
	"github.com/pi-operator/pi-operator/internal/bridge/space"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/bridge/txn"
)

const (
	// maxLineInMemory is where an unfinished line moves to the spool.
	maxLineInMemory = 512 << 10
	// maxCommitBytes ends a cycle's intake, so that requests and readers get their turn in a flood.
	maxCommitBytes = 1 << 20
)

// Config is what an Intake works with.
type Config struct {
	// Store is where the spool's file is.
	Store   disk.FS
	Journal *journal.Journal
	Rules   *session.Rules
	Space   *space.Manager
}

// Intake is the bridge's place in Pi's output. It belongs to the loop's goroutine.
type Intake struct {
	Config
	// Blocked is why there was no room in the last attempt to take output.
	Blocked protocol.FullCause

	tx    *txn.Tx
	state *state.State
	spool spool
	// offset and spooled run ahead of the state's fields of those names until the end of Take.
	offset, spooled int64
	// line is the unfinished line after offset. It is unconfirmed, so the launcher has it too.
	line []byte
	// current is the message being taken, and unread what is left of it if it is output.
	current link.Message
	unread  []byte
	// awaitsJob is set when the next frame can't be taken until a job has run.
	awaitsJob bool
	// spoolTaken is set until the commit that empties the spool; no other line may enter it before.
	spoolTaken bool
}

// Open takes up where a recovered state ends. The caller must call Close, even after an error.
func Open(tx *txn.Tx, config Config) (*Intake, error) {
	in := &Intake{Config: config, tx: tx, state: tx.State}
	in.rewind()
	if tx.State.Sealed {
		return in, nil
	}
	return in, in.spool.open(config.Store)
}

// Sync must come before each commit, which counts what is in the spool.
func (in *Intake) Sync() error { return in.spool.sync() }

// Close closes the spool.
func (in *Intake) Close() error {
	if in.spool.file == nil {
		return nil
	}
	return in.spool.file.Close()
}

// rewind forgets what is not in the state.
func (in *Intake) rewind() {
	in.offset, in.spooled, in.line = in.state.Pi.Offset, in.state.Pi.Spooled, nil
	in.current, in.unread, in.Blocked = nil, nil, ""
}

// Take takes the launcher's messages, in order, for as long as there is room. It reports whether the
// connection has ended, and has nothing more to give.
func (in *Intake) Take(conn *launcherconn.Conn) (ended bool) {
	in.Blocked, in.awaitsJob = "", false
	status := conn.Status()
	for in.tx.Err == nil && in.Blocked == "" && !in.awaitsJob {
		if in.mustCommit() {
			in.tx.Again = true
			break
		}
		if in.current == nil {
			in.current, status = conn.Next()
			if output, ok := in.current.(link.Output); ok && in.isCurrent(conn, output.Process) {
				in.skipRepeated(output)
			}
		}
		if in.current == nil {
			break
		}
		if done := in.takeMessage(conn, status.Exited); done {
			in.current = nil
		}
	}
	in.Rules.NoteOutput(in.offset, in.spooled)
	if !status.Closed || in.tx.Again || in.awaitsJob {
		return false
	}
	// If output was waiting for room, the launcher sends it again.
	in.rewind()
	return true
}

func (in *Intake) mustCommit() bool { return in.spoolTaken || in.Journal.Pending() >= maxCommitBytes }

func (in *Intake) isCurrent(conn *launcherconn.Conn, process uint64) bool {
	return in.state.Pi.Alive && process == in.state.Pi.Number && !conn.Dismissed()
}

func (in *Intake) takeMessage(conn *launcherconn.Conn, piExited bool) (done bool) {
	switch message := in.current.(type) {
	case link.Output:
		if len(in.unread) > 0 {
			in.takeLines(message.Time.UTC(), piExited)
			if in.Blocked != "" && piExited && in.state.Pi.Ending != "" {
				// Only this output stands between a stop and its outcome, and not even the reserve holds it.
				in.skipOutput(int64(len(in.unread)))
				in.unread, in.Blocked = nil, ""
			}
			return false
		}
	case link.Preparing:
		if in.isCurrent(conn, message.Process) {
			in.Rules.PiPreparing(message.Step)
		}
	case link.Started:
		if in.isCurrent(conn, message.Process) {
			in.Rules.PiSpawned(message)
		}
	case link.Background:
		if in.isCurrent(conn, message.Process) {
			in.Rules.SetBackgroundJobs(message.Jobs)
		}
	case link.Exited:
		if in.isCurrent(conn, message.Process) {
			in.PiExited(in.Rules.ExplainExit(message), message.Written)
			in.tx.AfterCommit(func() { conn.Send(link.Confirm{Process: message.Process, Offset: message.Offset}) })
		}
	}
	return true
}

// PiExited ends Pi's output, and then tells the rules.
func (in *Intake) PiExited(exit protocol.Exit, written uint64) {
	in.flushUnfinishedLine()
	in.Rules.PiExited(exit, written)
	in.offset, in.spooled, in.line, in.unread = 0, 0, nil, nil
}

// skipRepeated finds the first byte of output that is new.
func (in *Intake) skipRepeated(output link.Output) {
	expected := in.offset + int64(len(in.line))
	if output.Offset > expected {
		in.skipOutput(output.Offset - expected)
		expected = output.Offset
	}
	in.unread = output.Data[min(uint64(expected-output.Offset), uint64(len(output.Data))):]
}

func (in *Intake) skipOutput(n int64) {
	in.flushUnfinishedLine()
	in.tx.Emit(&protocol.OutputLost{Bytes: n})
	in.offset += n
}

// takeLines takes from unread until it is empty, or there is no room, or a commit or a job must come first.
func (in *Intake) takeLines(at time.Time, piExited bool) {
	for len(in.unread) > 0 && !in.mustCommit() {
		piece, rest, whole := bytes.Cut(in.unread, []byte{'\n'})
		size := in.spooled + int64(len(in.line)+len(piece))
		var needed int64
		if whole {
			needed = recordBytes(size)
		}
		in.Blocked = in.Space.ForOutput(needed, piExited)
		if in.Blocked != "" {
			return
		}
		switch {
		case in.spooled > 0 || size > maxLineInMemory:
			if taken := in.spoolPiece(piece); !taken {
				return
			}
			if whole {
				in.takeSpooledLine(at)
				in.offset++
			}
		case !whole:
			in.line = append(in.line, piece...)
		default:
			if len(in.line) > 0 {
				piece = append(in.line, piece...)
			}
			if taken := in.takeLine(at, piece); !taken {
				in.awaitsJob = true
				return
			}
			in.offset, in.line = in.offset+size+1, nil
		}
		in.unread = rest
	}
}

// recordBytes is the most that a line's records take, which is when it has to be in base64.
func recordBytes(lineBytes int64) int64 {
	return min(lineBytes, protocol.MaxFrameBytes)/3*4 + records.MaxHeadBytes
}

func (in *Intake) spoolPiece(piece []byte) bool {
	err := in.spool.writeAt(in.line, in.spooled)
	if err == nil {
		err = in.spool.writeAt(piece, in.spooled+int64(len(in.line)))
	}
	if disk.IsFull(err) {
		in.Blocked = protocol.FullVolume
		return false
	}
	if err != nil {
		in.tx.Fail(err)
		return false
	}
	taken := int64(len(in.line) + len(piece))
	in.offset, in.spooled, in.line = in.offset+taken, in.spooled+taken, nil
	return true
}
