package gitremote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

const dialTimeout = 15 * time.Second

// EgressHint follows the error of a connection that failed, since an address that the pod's egress closes only looks dead.
const EgressHint = "if the session's egress closes that address, list it in spec.network.to"

// Dial connects to a repository's host from a session's pod.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	_, unknownName := errors.AsType[*net.DNSError](err)
	if err == nil || unknownName {
		return conn, err
	}
	return nil, fmt.Errorf("%w; %s", err, EgressHint)
}
