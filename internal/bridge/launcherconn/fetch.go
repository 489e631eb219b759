package launcherconn

import (
	"context"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

// fetch is one request to the launcher. answer is set before done is closed.
type fetch struct {
	done   chan struct{}
	answer link.Fetched
}

// Fetch has the launcher fetch the workspace's clone. Any goroutine may call it.
func (c *Conn) Fetch(ctx context.Context) (link.Fetched, error) {
	for {
		f, own := c.beginFetch()
		if own {
			c.Send(link.Fetch{})
		}
		select {
		case <-f.done:
		case <-c.written:
			return link.Fetched{}, protocol.Errorf(protocol.CodeUnavailable, "the link to Pi's container broke")
		case <-ctx.Done():
			return link.Fetched{}, ctx.Err()
		}
		// One that began earlier may have missed a push.
		if own {
			return f.answer, nil
		}
	}
}

// beginFetch returns the fetch that is under way, or else a new one for the caller to send.
func (c *Conn) beginFetch() (f *fetch, own bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	own = c.fetch == nil
	if own {
		c.fetch = &fetch{done: make(chan struct{})}
	}
	return c.fetch, own
}

// receiveFetched drops an answer that nobody asked for. The caller holds mu.
func (c *Conn) receiveFetched(answer link.Fetched) {
	if f := c.fetch; f != nil {
		f.answer, c.fetch = answer, nil
		close(f.done)
	}
}
