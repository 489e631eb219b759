package server

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/engine"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// These tests run on a simulated clock. On the real one, a busy machine makes a live peer look dead.

const (
	interval = protocol.PingInterval
	never    = 1000 * time.Hour
)

// quietLink is a proxy between the Go client and a bridge that has no record to send.
type quietLink struct {
	net.Listener
	idleLimit time.Duration
	blackHole atomic.Bool
	accepted  chan net.Conn
	// dialled counts the client's connections, and dropped those that the bridge has given up.
	dialled, dropped atomic.Int32
}

func (l *quietLink) Accept() (net.Conn, error) {
	if conn, ok := <-l.accepted; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *quietLink) Close() error { close(l.accepted); return nil }

func (l *quietLink) dial(context.Context, string, string) (net.Conn, error) {
	l.dialled.Add(1)
	clientEnd, near := net.Pipe()
	bridgeEnd, far := net.Pipe()
	go l.forward(near, far)
	go l.forward(far, near)
	l.accepted <- bridgeEnd
	return clientEnd, nil
}

func (l *quietLink) forward(from, to net.Conn) {
	defer from.Close()
	defer to.Close()
	for buffer := make([]byte, 4<<10); ; {
		_ = from.SetReadDeadline(time.Now().Add(l.idleLimit))
		n, err := from.Read(buffer)
		if err == nil && !l.blackHole.Load() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

func attachQuietly(t *testing.T, bridgeInterval, clientInterval, idleLimit time.Duration) *quietLink {
	link := &quietLink{idleLimit: idleLimit, accepted: make(chan net.Conn)}
	bridge := &Server{Config: Config{PingInterval: bridgeInterval}}
	httpServer := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, err := accept(w, r)
		if err != nil {
			return
		}
		go bridge.monitor(r.Context(), socket, new(engine.Attachment))
		_, _ = socket.readHello()
		_ = socket.send(&protocol.Welcome{})
		for socket.read(protocol.MaxHelloBytes, func([]byte, error) {}) == nil {
		}
		link.dropped.Add(1)
	})}
	go func() { _ = httpServer.Serve(link) }()

	c, err := client.New("http://localhost", "", nil, client.WithDialer(link.dial))
	bt.Must(t, err)
	session, err := c.Attach(t.Context(), client.AttachOptions{PingInterval: clientInterval})
	bt.Must(t, err)
	t.Cleanup(func() {
		_ = session.Close()
		time.Sleep(time.Minute) // The clock stops with the test, and the farewell's timers need it.
		_ = httpServer.Close()
	})
	return link
}

func TestEitherSidesPingsKeepAQuietConnectionThroughAProxyThatCutsIdleOnes(t *testing.T) {
	for name, c := range map[string]struct {
		bridge, client time.Duration
		kept           bool
	}{
		"the bridge's": {interval, never, true},
		"the client's": {never, interval, true},
		"both":         {interval, interval, true},
		"neither":      {never, never, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				link := attachQuietly(t, c.bridge, c.client, 2*interval)
				time.Sleep(100 * interval)
				bt.Equal(t, "the first connection is kept", link.dialled.Load() == 1 && link.dropped.Load() == 0, c.kept)
			})
		})
	}
}

func TestTheBridgeDropsAClientAfterFourSilentIntervals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := attachQuietly(t, interval, never, never)
		time.Sleep(interval * 3 / 2)
		link.blackHole.Store(true)
		time.Sleep(4 * interval)
		bt.Equal(t, "dropped early", link.dropped.Load(), 0)
		time.Sleep(interval)
		bt.Equal(t, "dropped", link.dropped.Load(), 1)
	})
}
