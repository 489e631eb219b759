// Package launcherconn is the bridge's side of its connection to the launcher. It accepts the connection,
// notices when the launcher is lost, and tells it what to do.
//
// What it sends is derived from the state after each commit, and the launcher ignores repeats. So a new
// connection, or a new run of the bridge, needs no code for recovery.
package launcherconn

import (
	"bytes"
	"cmp"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/bridge/records"
	"github.com/pi-operator/pi-operator/internal/bridge/session"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/bridge/txn"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

const (
	// confirmEvery spares the launcher a wake-up for each frame. With the longest line that intake keeps
	// in memory it must stay well below link.Window, or both sides would wait.
	confirmEvery = 128 << 10
	// MaxKillGrace bounds the time from SIGTERM to SIGKILL.
	MaxKillGrace = 3 * time.Second
)

// Config is what a Peer works with.
type Config struct {
	// Listener is where the launcher connects. Accept closes it.
	Listener net.Listener
	// Gone reports that no launcher, and so no Pi, is alive on the volume.
	Gone     func() bool
	Journal  *journal.Journal
	Launches Launches
	// StopGrace is how long Pi has to obey SIGTERM, and ContainerExitWait how long the manager has to say how its container ended.
	StopGrace, ContainerExitWait time.Duration
	// PiExited records an end of Pi that no launcher tells of.
	PiExited func(exit protocol.Exit, written uint64)
	// Wake has the loop run a cycle.
	Wake func()
	Log  *slog.Logger
}

// Peer is the launcher as the bridge sees it, over all its connections. Its methods belong to the loop's
// goroutine, but for Accept and ManagerFollows.
type Peer struct {
	Config
	tx    *txn.Tx
	state *state.State

	arrivals  chan *Conn
	readFault atomic.Pointer[error]
	managers  atomic.Int32

	conn      *Conn
	droppedAt time.Time
	loss      *loss
	checkedAt time.Time
	// otherPodsProcess is the last Pi that an earlier pod started. Nobody reports on its container.
	otherPodsProcess uint64
	// lastReported tells a report of the container before, as kubelet's times are whole seconds.
	lastReported time.Time
}

// New returns the Peer for a transaction.
func New(tx *txn.Tx, config Config) *Peer {
	return &Peer{Config: config, tx: tx, state: tx.State, arrivals: make(chan *Conn), droppedAt: tx.Now}
}

// Arrivals gives the next connection to Greet. It is nil while there is one.
func (p *Peer) Arrivals() <-chan *Conn {
	if p.conn != nil {
		return nil
	}
	return p.arrivals
}

// Conn returns the current connection, or nil.
func (p *Peer) Conn() *Conn { return p.conn }

// Drop forgets a connection that has ended.
func (p *Peer) Drop() { p.conn, p.droppedAt, p.tx.Changed = nil, p.tx.Now, true }

// ForRules returns what the session's rules must know of the connection.
func (p *Peer) ForRules() session.Launcher {
	c := p.conn
	if c == nil {
		return session.Launcher{}
	}
	return session.Launcher{ConnectedAt: c.since, CanStart: !c.dismissed, ShuttingDown: !c.dismissed && c.Status().Terminating}
}

// Describe adds to a view what the journal does not tell of the launcher.
func (p *Peer) Describe(pi *protocol.Pi) {
	if p.conn == nil {
		pi.UnlinkedSince = p.droppedAt
	}
	if p.loss != nil {
		pi.Phase, pi.AwaitingContainerExit = protocol.PiRestarting, true
	}
}

// HangUp gives the last instructions a moment to leave, once the loop has ended.
func (p *Peer) HangUp() {
	if c := p.conn; c != nil {
		c.closeAfterWrites()
		select {
		case <-c.written:
		case <-time.After(lastWritesTimeout):
		}
	}
}

// sent is what one connection has been told. It belongs to the loop's goroutine.
type sent struct {
	since time.Time
	// dismissed is set once the launcher has been told to quit.
	dismissed bool
	process   uint64
	// command is the highest that was sent, and holds the highest that the launcher had at its hello.
	command, holds uint64
	confirmed      int64
	stopped        bool
}

// Greet answers a launcher's hello.
func (p *Peer) Greet(c *Conn) {
	pi, hello := &p.state.Pi, c.hello
	if p.loss != nil {
		p.loss.successor = c
		return
	}
	p.conn, p.tx.Changed = c, true
	c.sent = sent{since: p.tx.Now, process: hello.Process, command: hello.Written, holds: hello.Written}
	known := hello.LauncherID == pi.LauncherID
	ahead := hello.Process > pi.Number || pi.Alive && hello.Process == pi.Number && hello.Written > pi.Dispatched
	switch {
	case p.state.Sealed:
	case known && ahead, !known && hello.Process != 0:
		// It has done what the journal does not tell of, as after a restore. Its successor starts clean.
		p.Log.Warn("dismissing a launcher that is ahead of the journal")
		c.Send(link.Resume{})
		c.dismiss()
		return
	case !known && pi.Alive:
		p.conn, p.loss = nil, &loss{noticedAt: p.tx.Now, successor: c}
		return
	case !known:
		p.tx.Note(state.LauncherChanged{ID: hello.LauncherID})
	}
	resume := link.Resume{}
	if pi.Alive {
		resume = link.Resume{Process: pi.Number, Offset: pi.Offset}
	}
	c.confirmed = resume.Offset
	p.tx.AfterCommit(func() { c.Send(resume) })
}

// Dismissed reports that the launcher has been told to quit.
func (c *Conn) Dismissed() bool { return c.dismissed }

func (c *Conn) dismiss() {
	if !c.dismissed {
		c.dismissed = true
		c.Send(link.Quit{})
	}
}

// Instruct sends whatever the committed state calls for and this connection has not had. With quit,
// a launcher that has no Pi is told to exit.
func (p *Peer) Instruct(quit bool) {
	if fault := p.readFault.Load(); fault != nil {
		p.tx.Fail(*fault)
		return
	}
	c, pi := p.conn, &p.state.Pi
	if c == nil || c.dismissed {
		return
	}
	if !pi.Alive {
		if quit || c.Status().Terminating {
			c.dismiss()
		}
		return
	}
	if c.process < pi.Number {
		start, err := p.Launches.install(pi)
		if err != nil {
			p.PiExited(protocol.Exit{Reason: protocol.ReasonSpawnFailed, Message: "Pi's launch settings can't be put in place: " + err.Error()}, 0)
			return
		}
		c.sent = sent{since: c.since, process: pi.Number}
		c.Send(start)
	}
	if c.command < pi.Dispatched {
		p.sendCommands(c)
	}
	if pi.Offset-c.confirmed >= confirmEvery {
		c.confirmed = pi.Offset
		c.Send(link.Confirm{Process: pi.Number, Offset: pi.Offset})
	}
	if pi.Ending != "" && !c.stopped {
		c.stopped = true
		c.Send(link.Stop{Process: pi.Number, Grace: min(p.StopGrace, MaxKillGrace)})
	}
}

func (p *Peer) sendCommands(c *Conn) {
	unsent := slices.DeleteFunc(slices.Clone(p.state.Commands), func(command *state.Command) bool { return command.Number <= c.command })
	slices.SortFunc(unsent, func(a, b *state.Command) int { return cmp.Compare(a.Number, b.Number) })
	process := p.state.Pi.Number
	for _, live := range unsent {
		command := *live
		c.post(func() error { return p.copyCommand(c.link, process, command) })
	}
	c.command = p.state.Pi.Dispatched
}

// HoldsCommandsThrough reports that no unresolved command through a record will have to be read from the
// journal again. To have sent one is not enough, as a link that breaks loses what the launcher had not read.
// After false, the loop comes back by itself.
func (p *Peer) HoldsCommandsThrough(seq uint64) bool {
	c, s := p.conn, p.state
	command := s.FindCommand(func(command *state.Command) bool {
		held := command.Queued || c != nil && command.Number != 0 && command.Number <= c.holds
		return command.Seq <= seq && !held
	})
	if command == nil {
		return true
	}
	// Only a hello tells what the launcher holds. That is rarely needed, where a receipt would cost every command
	// a message. A new connection puts off deadlines, so they get their turn first.
	wasSent := c != nil && command.Number != 0 && command.Number <= c.command
	if wasSent && s.Stop == nil && s.Pi.Ending == "" && p.tx.Due(c.since.Add(2*session.CatchUpTime)) {
		c.closeAfterWrites()
	}
	p.tx.WakeAt(p.tx.Now.Add(txn.RetryEvery))
	return false
}

// copyCommand sends a command from its record, so that none is held in memory while it waits. It runs
// on the connection's goroutine.
func (p *Peer) copyCommand(conn *link.Conn, process uint64, command state.Command) error {
	reader := records.NewReader(p.Journal, command.Seq-1)
	defer reader.Close()
	record, err := reader.NextParts()
	if code := protocol.CodeOf(err); code == protocol.CodeJournalDamaged || code == protocol.CodeCursorTrimmed {
		// Trying again would only bring this command round again. Its fate is settled when Pi ends.
		p.Log.Error("a command can't be read from the journal", "seq", command.Seq, "error", err)
		return nil
	}
	if err != nil {
		// The disk has failed. The next incarnation sends the command.
		p.readFault.Store(&err)
		p.Wake()
		return err
	}
	size := int64(len(record.Start)) + record.Rest.N
	frame := io.MultiReader(bytes.NewReader(record.Start), record.Rest)
	end := rpc.CommandEnd(command.Type, command.Seq, size)
	return conn.Send(link.Command{
		Process: process,
		Number:  command.Number,
		Size:    size - 1 + int64(len(end)),
		Body:    io.MultiReader(io.LimitReader(frame, size-1), strings.NewReader(end)),
	})
}
