package engine

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

const (
	// confirmEvery spares the launcher a wake-up for each frame. With maxLineInMemory it must stay well
	// below link.Window, or both sides would wait.
	confirmEvery = 128 << 10
	// maxKillGrace bounds the time from SIGTERM to SIGKILL.
	maxKillGrace = 3 * time.Second
)

// instructed is what one connection has been told. It belongs to the engine's goroutine.
type instructed struct {
	since time.Time
	// dismissed is set once the launcher has been told to quit.
	dismissed bool
	process   uint64
	// command is the highest that was sent, and holds the highest that the launcher had at its hello.
	command, holds uint64
	confirmed      int64
	stopped        bool
}

// greet answers a launcher's hello.
func (e *Engine) greet(l *launcher) {
	pi, hello := &e.state.Pi, l.hello
	if e.loss != nil {
		e.loss.successor = l
		return
	}
	e.launcher, e.transition = l, true
	l.instructed = instructed{since: e.now, process: hello.Process, command: hello.Written, holds: hello.Written}
	known := hello.LauncherID == pi.LauncherID
	switch {
	case e.state.Sealed:
	case known && (hello.Process > pi.Number || pi.Alive && hello.Process == pi.Number && hello.Written > pi.Dispatched),
		!known && hello.Process != 0:
		// It has done what the journal does not tell of, as after a restore. Its successor starts clean.
		e.config.Log.Warn("dismissing a launcher that is ahead of the journal")
		l.send(link.Resume{})
		l.dismiss()
		return
	case !known && pi.Alive:
		e.launcher, e.loss = nil, &loss{noticedAt: e.now, successor: l}
		return
	case !known:
		e.note(state.LauncherChanged{ID: hello.LauncherID})
	}
	resume := link.Resume{}
	if pi.Alive {
		resume = link.Resume{Process: pi.Number, Offset: pi.Offset}
	}
	l.confirmed = resume.Offset
	e.afterCommit(func() { l.send(resume) })
}

func (l *launcher) dismiss() {
	if !l.dismissed {
		l.dismissed = true
		l.send(link.Quit{})
	}
}

// instructLauncher sends whatever the committed state calls for and this connection has not had.
func (e *Engine) instructLauncher() {
	l, pi := e.launcher, &e.state.Pi
	if l == nil || l.dismissed {
		return
	}
	if !pi.Alive {
		if e.draining || l.peek().terminating {
			l.dismiss()
		}
		return
	}
	if l.process < pi.Number {
		start, err := e.prepareStart()
		if err != nil {
			e.piExited(protocol.Exit{Reason: protocol.ReasonSpawnFailed, Message: "Pi's launch settings can't be put in place: " + err.Error()}, 0)
			return
		}
		l.instructed = instructed{since: l.since, process: pi.Number}
		l.send(start)
	}
	if l.command < pi.Dispatched {
		e.sendCommands(l)
	}
	if pi.Offset-l.confirmed >= confirmEvery {
		l.confirmed = pi.Offset
		l.send(link.Confirm{Process: pi.Number, Offset: pi.Offset})
	}
	if pi.Ending != "" && !l.stopped {
		l.stopped = true
		l.send(link.Stop{Process: pi.Number, Grace: min(e.config.StopGrace, maxKillGrace)})
	}
}

func (e *Engine) sendCommands(l *launcher) {
	unsent := slices.DeleteFunc(slices.Clone(e.state.Commands), func(c *state.Command) bool { return c.Number <= l.command })
	slices.SortFunc(unsent, func(a, b *state.Command) int { return cmp.Compare(a.Number, b.Number) })
	process := e.state.Pi.Number
	for _, c := range unsent {
		command := *c
		l.post(func() error { return e.copyCommand(l.conn, process, command) })
	}
	l.command = e.state.Pi.Dispatched
}

// handedOver reports that an unresolved command will never have to be read from the journal again. To
// have sent it is not enough, as a link that breaks loses what the launcher had not read.
func (e *Engine) handedOver(command *state.Command) bool {
	return command.Queued || e.launcher != nil && command.Number != 0 && command.Number <= e.launcher.holds
}

// checkHandover ends the connection behind a command that was sent, because only a hello tells what the
// launcher holds. That is rarely needed, where a receipt would cost every command a message.
func (e *Engine) checkHandover(command *state.Command) {
	l, s := e.launcher, e.state
	// A new connection puts off deadlines, so they get their turn first.
	if l != nil && command.Number != 0 && command.Number <= l.command && s.Stop == nil && s.Pi.Ending == "" && e.due(l.since.Add(2*catchUpTime)) {
		l.finish()
	}
}

// copyCommand sends a command from its record, so that none is held in memory while it waits. It runs
// on the connection's goroutine.
func (e *Engine) copyCommand(conn *link.Conn, process uint64, command state.Command) error {
	records, err := e.journal.NewReader(command.Seq - 1)
	var frame io.Reader
	var size int64
	if err == nil {
		defer records.Close()
		frame, size, err = nextFrame(records)
	}
	if _, damaged := errors.AsType[*journal.DamageError](err); damaged || errors.Is(err, journal.ErrTrimmed) {
		// Trying again would only bring this command round again. Its fate is settled when Pi ends.
		e.config.Log.Error("a command can't be read from the journal", "seq", command.Seq, "error", err)
		return nil
	}
	if err != nil {
		// The disk has failed. The next incarnation sends the command.
		e.readFault.Store(&err)
		e.nudge()
		return err
	}
	end := rpc.CommandEnd(command.Type, command.Seq, size)
	return conn.Send(link.Command{
		Process: process,
		Number:  command.Number,
		Size:    size - 1 + int64(len(end)),
		Body:    io.MultiReader(io.LimitReader(frame, size-1), strings.NewReader(end)),
	})
}

// maxHeadBytes is above the size of a record's members before its payload.
const maxHeadBytes = 4 << 10

// nextFrame returns the frame of a reader's next record, which must have one.
func nextFrame(records *journal.Reader) (frame io.Reader, size int64, err error) {
	entry, err := records.Next()
	if err != nil {
		return nil, 0, err
	}
	head, rest := entry.Data, io.Reader(bytes.NewReader(nil))
	if entry.Body != nil {
		head, rest = make([]byte, maxHeadBytes), entry.Body
		if _, err := io.ReadFull(rest, head); err != nil {
			return nil, 0, err
		}
	}
	_, start, found := bytes.Cut(head, []byte(`,"frame":`))
	if !found {
		return nil, 0, io.ErrUnexpectedEOF
	}
	size = entry.Size - int64(len(head)-len(start)) - 1
	return io.LimitReader(io.MultiReader(bytes.NewReader(start), rest), size), size, nil
}
