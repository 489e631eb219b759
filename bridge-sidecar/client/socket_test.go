package client_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// The first byte of a WebSocket frame that is not a fragment.
const (
	textFrame  = 0x81
	closeFrame = 0x88
	pingFrame  = 0x89
)

// tapped shows a test the first byte of each write and read of the client's.
type tapped struct {
	net.Conn
	wrote, read func(first byte)
}

func (c tapped) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if n > 0 && c.wrote != nil {
		c.wrote(p[0])
	}
	return n, err
}

func (c tapped) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.read != nil {
		c.read(p[0])
	}
	return n, err
}

func (s *script) tap(with tapped) {
	var err error
	s.client, err = client.New(s.url, "secret", nil, client.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return tapped{conn, with.wrote, with.read}, err
	}))
	check(s.t, err)
}

func awaited[T any](t *testing.T, what string, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-bounded(t).Done():
		t.Fatal("still waiting for", what)
	}
	return value
}

func TestCloseEndsThoughTheBridgeFallsSilentInTheMiddleOfAFrame(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	closing := make(chan struct{})
	s.tap(tapped{wrote: func(first byte) {
		if first == closeFrame {
			close(closing)
		}
	}})
	session, conn := s.attach(client.AttachOptions{})
	closed := later(session.Close)
	awaited(t, "the close frame", closing)

	message, err := conn.ws.Writer(conn.ctx, websocket.MessageText)
	check(t, err)
	// What is past the library's 4 KiB write buffer stays there.
	_, err = message.Write(make([]byte, 5000))
	check(t, err)
	select {
	case err := <-closed:
		check(t, err)
	case <-conn.ctx.Done():
		t.Fatal("Close waits for the rest of the frame")
	}
}

func TestAPingDoesNotCostTheConnectionWhileAWriteWaits(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	var stall atomic.Bool
	stalled, pinged, resume := make(chan struct{}), make(chan struct{}), make(chan struct{})
	defer close(resume)
	noteStall := sync.OnceFunc(func() { close(stalled) })
	s.tap(tapped{
		wrote: func(first byte) {
			if first == textFrame && stall.Load() {
				noteStall()
				<-resume
			}
		},
		read: func(first byte) {
			if first == pingFrame {
				close(pinged)
			}
		},
	})
	session, conn := s.attach(client.AttachOptions{})
	stall.Store(true)
	_, err := session.Enqueue(bounded(t), &protocol.Release{})
	check(t, err)
	awaited(t, "the write", stalled)

	later(func() error { return conn.ws.Ping(conn.ctx) })
	awaited(t, "the ping", pinged)
	conn.send(record(1))
	expectRecords(t, session, 1, 1)
}
