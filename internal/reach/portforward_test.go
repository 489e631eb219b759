package reach

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// clogging is a connection whose peer stops reading, and does not hang up.
type clogging struct {
	net.Conn
	clogged atomic.Bool
	wait    func()
}

func (c *clogging) Write(p []byte) (int, error) {
	if c.clogged.Load() {
		c.wait()
	}
	return c.Conn.Write(p)
}

func TestATunnelClosesThoughTheForwardTakesNoMoreData(t *testing.T) {
	t.Parallel()
	near, far := net.Pipe()
	defer far.Close()
	stuck := make(chan struct{})
	conn := &clogging{Conn: near, wait: sync.OnceFunc(func() {
		close(stuck)
		<-t.Context().Done()
	})}
	_, err := spdy.NewServerConnection(far, httpstream.NoOpNewStreamHandler)
	must(t, err)
	carrier, err := spdy.NewClientConnection(conn)
	must(t, err)
	verdicts, err := carrier.CreateStream(http.Header{})
	must(t, err)
	data, err := carrier.CreateStream(http.Header{})
	must(t, err)

	tunnel := newTunnel(carrier, verdicts, data)
	conn.clogged.Store(true)
	_, err = tunnel.Write([]byte("a command"))
	must(t, err)
	<-stuck
	closed := make(chan error, 1)
	go func() { closed <- tunnel.Close() }()
	select {
	case <-closed:
	case <-time.After(30 * time.Second):
		t.Fatal("Close waits for the write, so no new connection would be made")
	}
}
