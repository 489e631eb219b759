package engine

import (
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
	// farewellTimeout is how long the last instructions may take to leave.
	farewellTimeout = time.Second
)

// launcher is one connection from the launcher. Its two goroutines keep the engine from ever waiting
// on the socket.
type launcher struct {
	conn  *link.Conn
	hello link.Hello

	mu     sync.Mutex
	inbox  []link.Message
	unread int
	status launcherStatus
	outbox []func() error
	// posted is signalled when outbox grows, and written is closed when the writing goroutine ends.
	posted  chan struct{}
	written chan struct{}

	instructed
}

// launcherStatus is what the engine may learn out of turn, while output waits for room.
type launcherStatus struct {
	exited, terminating, closed bool
}

var (
	errFlood    = errors.New("the launcher sent more than its window allows")
	errFinished = errors.New("nothing more is to be sent")
)

// acceptLaunchers serves one connection at a time, so nothing can push a live launcher aside.
func (e *Engine) acceptLaunchers(ctx context.Context) {
	defer e.config.Launchers.Close()
	defer context.AfterFunc(ctx, func() { _ = e.config.Launchers.Close() })()
	for ctx.Err() == nil {
		conn, err := e.config.Launchers.Accept()
		if err == nil {
			err = e.serveLauncher(ctx, conn)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
			e.config.Log.Warn("the link to the launcher broke", "error", err)
			time.Sleep(50 * time.Millisecond)
		}
	}
}

func (e *Engine) serveLauncher(ctx context.Context, conn net.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	l := &launcher{conn: link.NewConn(conn), posted: make(chan struct{}, 1), written: make(chan struct{})}
	_ = conn.SetReadDeadline(time.Now().Add(protocol.HelloTimeout)) // It fails only when closed, as Receive then does.
	first, err := l.conn.Receive()
	if err != nil {
		return err
	}
	_ = conn.SetReadDeadline(time.Time{})
	var greeted bool
	if l.hello, greeted = first.(link.Hello); !greeted {
		return link.ErrMalformed
	}
	l.status.terminating = l.hello.Terminating
	select {
	case e.launchers <- l:
	case <-ctx.Done():
		return nil
	}

	go l.write(ctx)
	for err == nil {
		err = l.receive()
		e.nudge()
	}
	cancel()
	<-l.written
	return err
}

func (l *launcher) receive() error {
	message, err := l.conn.Receive()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch message := message.(type) {
	case link.Output:
		l.receiveOutput(message)
	case link.Exited:
		l.inbox, l.status.exited = append(l.inbox, message), true
	case link.Started, link.Preparing, link.Background:
		l.inbox = append(l.inbox, message)
	case link.Terminating:
		l.status.terminating = true
	default:
		if err == nil {
			err = link.ErrMalformed
		}
	}
	if l.unread > link.Window+link.MaxLeftOver+link.MaxOutput || len(l.inbox) > maxInbox {
		err = errFlood
	}
	l.status.closed = err != nil
	return err
}

func (l *launcher) receiveOutput(output link.Output) {
	l.unread += len(output.Data)
	if n := len(l.inbox); n > separateOutputs {
		if last, ok := l.inbox[n-1].(link.Output); ok && last.Join(output) {
			l.inbox[n-1] = last
			return
		}
	}
	l.inbox = append(l.inbox, output)
}

// next returns the oldest message, or nil, and the status as of that moment.
func (l *launcher) next() (link.Message, launcherStatus) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.inbox) == 0 {
		return nil, l.status
	}
	message := l.inbox[0]
	l.inbox = slices.Delete(l.inbox, 0, 1)
	switch message := message.(type) {
	case link.Output:
		l.unread -= len(message.Data)
	case link.Exited:
		l.status.exited = false
	}
	return message, l.status
}

func (l *launcher) peek() launcherStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status
}

func (l *launcher) send(message link.Message) {
	l.post(func() error { return l.conn.Send(message) })
}

// post queues a write. One that fails ends the connection.
func (l *launcher) post(write func() error) {
	l.mu.Lock()
	l.outbox = append(l.outbox, write)
	l.mu.Unlock()
	select {
	case l.posted <- struct{}{}:
	default:
	}
}

// finish ends the connection once all that was posted has left.
func (l *launcher) finish() { l.post(func() error { return errFinished }) }

func (l *launcher) write(ctx context.Context) {
	defer close(l.written)
	for {
		select {
		case <-l.posted:
		case <-ctx.Done():
			return
		}
		l.mu.Lock()
		writes := l.outbox
		l.outbox = nil
		l.mu.Unlock()
		for _, write := range writes {
			switch err := write(); {
			case errors.Is(err, errFinished):
				_ = l.conn.Close()
				return
			case err != nil:
				l.conn.StopSending()
				return
			}
		}
	}
}
