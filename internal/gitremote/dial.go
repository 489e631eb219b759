package gitremote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

const dialTimeout = 15 * time.Second

// Dial connects to a repository's host from a session's pod. Its error names the way out, since an address that the
// pod's egress closes only looks dead.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if _, unknownName := errors.AsType[*net.DNSError](err); err == nil || unknownName {
		return conn, err
	}
	return nil, fmt.Errorf("%w; if the session's egress closes that address, list it in spec.network.to", err)
}
