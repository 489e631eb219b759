package launcher

import (
	"context"
	"net"
	"time"
)

const keysRedial = 10 * time.Millisecond

// awaitKeys returns when the pod's proxy for keys listens, if it has one, or when ctx ends. That container starts
// after this one, and no probe of kubelet's reaches the pod's loopback.
func (h *host) awaitKeys(ctx context.Context) {
	for attempt := 0; h.keys != "" && ctx.Err() == nil; attempt++ {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", h.keys)
		if err == nil {
			_ = conn.Close()
			return
		}
		if attempt == 0 {
			h.log.Info("Waiting for the keys container", "cause", err)
		}
		select {
		case <-time.After(keysRedial):
		case <-ctx.Done():
		}
	}
}
