package launcher

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/bridge/unixsocket"
)

const (
	firstRedial = time.Millisecond
	lastRedial  = 50 * time.Millisecond
)

// stayConnected keeps a connection to the bridge until ctx ends.
func (l *launcher) stayConnected(ctx context.Context) {
	complained := false
	for delay := firstRedial; ctx.Err() == nil; delay = min(2*delay, lastRedial) {
		socket, err := unixsocket.Dial(ctx, l.socket)
		if err == nil {
			c := &connection{launcher: l, conn: link.NewConn(socket), closed: make(chan struct{})}
			err = c.serve(ctx)
			if c.resumed {
				delay, complained = firstRedial, false
			}
		}
		if !complained && ctx.Err() == nil {
			complained = true
			l.log.Info("Waiting for the bridge", "cause", err)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}

// connection is one link to a bridge. It receives and sends apart, so a bridge that has stopped reading can
// still stop Pi.
type connection struct {
	*launcher
	conn    *link.Conn
	closed  chan struct{}
	sender  sync.WaitGroup
	resumed bool

	// Guarded by launcher.mu.
	following       *process
	sent            position
	toldTerminating bool
}

func (c *connection) serve(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = c.conn.Close() })()
	defer c.hangUp()
	if err := c.conn.Send(c.hello()); err != nil {
		return err
	}
	for {
		message, err := c.conn.Receive()
		if err != nil {
			return err
		}
		if err := c.handle(message); err != nil {
			return err
		}
	}
}

func (c *connection) hangUp() {
	_ = c.conn.Close()
	close(c.closed)
	c.sender.Wait()
	if c.resumed {
		c.setLinked(false)
	}
}

func (c *connection) hello() link.Hello {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.toldTerminating = c.terminating
	hello := link.Hello{LauncherID: c.id, Terminating: c.terminating}
	if c.current != nil {
		hello.Process, hello.Written = c.current.start.Process, c.current.in.highest()
	}
	return hello
}

func (c *connection) handle(message link.Message) error {
	switch m := message.(type) {
	case link.Resume:
		c.resume(m)
	case link.Start:
		c.startProcess(m)
	case link.Confirm:
		if p := c.process(m.Process); p != nil {
			p.out.confirm(m.Offset)
		}
	case link.Command:
		return c.takeCommand(m)
	case link.Stop:
		if p := c.process(m.Process); p != nil {
			p.stop(errStopped, m.Grace)
		}
	case link.Fetch:
		c.sender.Go(c.answerFetch)
	case link.Quit:
		c.quit.raise()
	default:
		return fmt.Errorf("%w: the bridge sent a %T", link.ErrMalformed, m)
	}
	return nil
}

func (c *connection) takeCommand(m link.Command) error {
	p := c.process(m.Process)
	if p == nil {
		return nil
	}
	err := p.in.take(m)
	if errors.Is(err, errBacklog) {
		p.stop(err, stopGrace)
		return nil
	}
	return err
}

func (c *connection) resume(m link.Resume) {
	c.mu.Lock()
	c.following = c.current
	if c.current != nil {
		c.sent = c.current.out.resume(m)
	}
	c.mu.Unlock()
	c.moreToSend.raise()
	if !c.resumed {
		c.resumed = true
		c.setLinked(true)
		c.sender.Go(c.send)
		c.log.Info("Linked to the bridge")
	}
}

func (c *connection) send() {
	for {
		message, last := c.next()
		switch {
		case message != nil:
			if err := c.conn.Send(message); err != nil {
				// Send leaves the connection open after refusing a message, and the bridge must not miss one.
				c.conn.StopSending()
				return
			}
		case last:
			c.flushed.raise()
			return
		default:
			select {
			case <-c.moreToSend:
			case <-c.closed:
				return
			}
		}
	}
}

// next returns what to send now. If that is nothing, last tells whether more can follow.
func (c *connection) next() (message link.Message, last bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.terminating && !c.toldTerminating {
		c.toldTerminating = true
		return link.Terminating{}, false
	}
	if c.current == nil {
		return nil, c.closing
	}
	if c.following != c.current {
		c.following, c.sent = c.current, position{}
	}
	return c.current.out.next(&c.sent), c.closing && c.sent.exit
}
