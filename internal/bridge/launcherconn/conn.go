package launcherconn

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

const (
	// Past separateOutputs waiting messages, output joins the message before it. Otherwise a paused
	// journal would keep a buffer for each small write of Pi's.
	separateOutputs = 64
	maxInbox        = 4 * separateOutputs
	// lastWritesTimeout is how long the last instructions may take to leave.
	lastWritesTimeout = time.Second
)

// Conn is one connection from the launcher. Its two goroutines keep the loop from ever waiting
// on the socket.
type Conn struct {
	link  *link.Conn
	hello link.Hello

	mu     sync.Mutex
	inbox  []link.Message
	unread int
	status Status
	outbox []func() error
	// posted is signalled when outbox grows, and written is closed when the writing goroutine ends.
	posted  chan struct{}
	written chan struct{}
	// fetch is the one that the launcher has yet to answer.
	fetch *fetch

	sent
}

// Status is what the loop may learn out of turn, while output waits for room.
type Status struct {
	Exited, Terminating, Closed bool
}

var (
	errFlood    = errors.New("the launcher sent more than its window allows")
	errFinished = errors.New("nothing more is to be sent")
)

// Accept serves one connection at a time, so nothing can push a live launcher aside.
func (p *Peer) Accept(ctx context.Context) {
	defer p.Listener.Close()
	defer context.AfterFunc(ctx, func() { _ = p.Listener.Close() })()
	for ctx.Err() == nil {
		conn, err := p.Listener.Accept()
		if err == nil {
			err = p.serve(ctx, conn)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
			p.Log.Warn("the link to the launcher broke", "error", err)
			time.Sleep(50 * time.Millisecond)
		}
	}
}

func (p *Peer) serve(ctx context.Context, conn net.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	c := &Conn{link: link.NewConn(conn), posted: make(chan struct{}, 1), written: make(chan struct{})}
	_ = conn.SetReadDeadline(time.Now().Add(protocol.HelloTimeout)) // It fails only when closed, as Receive then does.
	first, err := c.link.Receive()
	if err != nil {
		return err
	}
	_ = conn.SetReadDeadline(time.Time{})
	hello, ok := first.(link.Hello)
	if !ok {
		return link.ErrMalformed
	}
	c.hello, c.status.Terminating = hello, hello.Terminating
	select {
	case p.arrivals <- c:
	case <-ctx.Done():
		return nil
	}

	go c.write(ctx)
	for err == nil {
		err = c.receive()
		p.Wake()
	}
	cancel()
	<-c.written
	return err
}

func (c *Conn) receive() error {
	message, err := c.link.Receive()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch message := message.(type) {
	case link.Output:
		c.receiveOutput(message)
	case link.Exited:
		c.inbox = append(c.inbox, message)
		c.status.Exited = true
	case link.Started, link.Preparing, link.Background:
		c.inbox = append(c.inbox, message)
	case link.Fetched:
		c.receiveFetched(message)
	case link.Terminating:
		c.status.Terminating = true
	default:
		err = cmp.Or(err, link.ErrMalformed)
	}
	if c.unread > link.Window+link.MaxLeftOver+link.MaxOutput || len(c.inbox) > maxInbox {
		err = errFlood
	}
	c.status.Closed = err != nil
	return err
}

func (c *Conn) receiveOutput(output link.Output) {
	c.unread += len(output.Data)
	if n := len(c.inbox); n > separateOutputs {
		last, isOutput := c.inbox[n-1].(link.Output)
		if isOutput && last.Join(output) {
			c.inbox[n-1] = last
			return
		}
	}
	c.inbox = append(c.inbox, output)
}

// Next returns the oldest message, or nil, and the status as of that moment.
func (c *Conn) Next() (link.Message, Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.inbox) == 0 {
		return nil, c.status
	}
	message := c.inbox[0]
	c.inbox = slices.Delete(c.inbox, 0, 1)
	switch message := message.(type) {
	case link.Output:
		c.unread -= len(message.Data)
	case link.Exited:
		c.status.Exited = false
	}
	return message, c.status
}

// Status returns the status as of the newest message.
func (c *Conn) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// Send queues a message.
func (c *Conn) Send(message link.Message) {
	c.post(func() error { return c.link.Send(message) })
}

// post queues a write. One that fails ends the connection.
func (c *Conn) post(write func() error) {
	c.mu.Lock()
	c.outbox = append(c.outbox, write)
	c.mu.Unlock()
	select {
	case c.posted <- struct{}{}:
	default:
	}
}

// closeAfterWrites ends the connection once all that was posted has left.
func (c *Conn) closeAfterWrites() { c.post(func() error { return errFinished }) }

func (c *Conn) write(ctx context.Context) {
	defer close(c.written)
	for {
		select {
		case <-c.posted:
		case <-ctx.Done():
			return
		}
		c.mu.Lock()
		writes := c.outbox
		c.outbox = nil
		c.mu.Unlock()
		for _, write := range writes {
			err := write()
			switch {
			case errors.Is(err, errFinished):
				_ = c.link.Close()
				return
			case err != nil:
				c.link.StopSending()
				return
			}
		}
	}
}
