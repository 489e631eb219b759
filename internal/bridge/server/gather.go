package server

import (
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
)

type gatheringListener struct{ net.Listener }

func (l gatheringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &gatheringConn{Conn: conn}, nil
}

// gatheringConn lies under TLS, which makes a write of every 16 KiB of a batch, each of which would wake the client.
type gatheringConn struct {
	net.Conn
	due atomic.Int64

	mu     sync.Mutex
	held   []byte
	closed bool
}

// expect says that at least n bytes are about to be written to conn, which may hold them back until the last.
func expect(conn any, n int) {
	if secure, ok := conn.(*tls.Conn); ok {
		secure.NetConn().(*gatheringConn).due.Store(int64(n))
	}
}

func (c *gatheringConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	more := c.due.Add(-int64(len(data))) > 0 && !c.closed
	if more && c.held == nil {
		c.held = borrowBatch()
	}
	if more && len(c.held)+len(data) <= cap(c.held) {
		c.held = append(c.held, data...)
		return len(data), nil
	}
	held := c.held
	if held == nil {
		return c.Conn.Write(data)
	}
	c.held = nil
	defer returnBatch(held)
	if _, err := (&net.Buffers{held, data}).WriteTo(c.Conn); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Close gives up the start of a batch that will never be finished.
func (c *gatheringConn) Close() error {
	err := c.Conn.Close() // This ends a Write that holds the lock.
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held != nil {
		returnBatch(c.held)
	}
	c.held, c.closed = nil, true
	return err
}
