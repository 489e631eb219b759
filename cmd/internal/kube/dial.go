package kube

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

const (
	// serviceTimeout leaves time for a port-forward when a NetworkPolicy drops the packets.
	serviceTimeout = 3 * time.Second
	// verdictTimeout is how long kubelet may take to say why it ended a forward.
	verdictTimeout  = time.Second
	maxVerdictBytes = 4 << 10
	closeTimeout    = time.Second
)

func (c *Cluster) dial(ctx context.Context, pod, network, address string) (net.Conn, error) {
	if !c.inside() {
		return c.forward(ctx, pod)
	}
	conn, err := (&net.Dialer{Timeout: serviceTimeout}).DialContext(ctx, network, address)
	if err == nil {
		return conn, nil
	}
	if conn, forwardErr := c.forward(ctx, pod); forwardErr == nil {
		return conn, nil
	}
	return nil, fmt.Errorf("%w; a pod of another namespace must be listed in the session's spec.access.from", err)
}

// inside reports whether this process runs in a pod of the very cluster that it talks to.
func (c *Cluster) inside() bool {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	return host != "" && c.Config.Host == "https://"+net.JoinHostPort(host, port)
}

// forward opens a port-forward for one connection. It listens on no local port, which other users of
// the machine could reach.
func (c *Cluster) forward(ctx context.Context, pod string) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	// client-go's dialers take no context, so a late result is closed by whoever made it.
	opened := make(chan result)
	go func() {
		conn, err := c.openTunnel(pod)
		select {
		case opened <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	var r result
	select {
	case r = <-opened:
	case <-ctx.Done():
		r.err = ctx.Err()
	}
	if r.err != nil {
		return nil, fmt.Errorf("port-forward to pod %q: %w", pod, r.err)
	}
	return r.conn, nil
}

// forwardDialer tries WebSocket and then SPDY, as kubectl does: proxies pass the one, and older API
// servers know only the other.
func (c *Cluster) forwardDialer(pod string) (httpstream.Dialer, error) {
	url := c.core.Post().Namespace(c.Namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	tunneled, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, c.Config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.Config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	return portforward.NewFallbackDialerForStreaming(tunneled, plain, notUpgraded), nil
}

func notUpgraded(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

func (c *Cluster) openTunnel(pod string) (net.Conn, error) {
	dialer, err := c.forwardDialer(pod)
	if err != nil {
		return nil, err
	}
	carrier, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	var streams [2]httpstream.Stream
	for i, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(v1alpha1.BridgePort))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if streams[i], err = carrier.CreateStream(headers); err != nil {
			_ = carrier.Close()
			return nil, err
		}
	}
	return newTunnel(carrier, streams[0], streams[1]), nil
}

// tunnel is the near end of a pipe into a forwarded stream. The pipe supplies the deadlines that a
// stream lacks.
type tunnel struct {
	net.Conn
	carrier io.Closer
	// verdict is kubelet's reason for ending the forward. It is set before judged is closed.
	verdict []byte
	judged  chan struct{}
	pumps   sync.WaitGroup
}

func newTunnel(carrier io.Closer, verdicts io.Reader, data io.ReadWriter) *tunnel {
	near, far := net.Pipe()
	t := &tunnel{Conn: near, carrier: carrier, judged: make(chan struct{})}
	t.pumps.Go(func() {
		t.verdict, _ = io.ReadAll(io.LimitReader(verdicts, maxVerdictBytes))
		close(t.judged)
		if len(t.verdict) > 0 {
			_ = carrier.Close()
		}
	})
	t.pumps.Go(func() { _, _ = io.Copy(data, far) })
	t.pumps.Go(func() {
		if n, _ := io.Copy(far, data); n == 0 {
			select {
			case <-t.judged:
			case <-time.After(verdictTimeout):
			}
		}
		_ = far.Close()
	})
	return t
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	return n, t.explain(err)
}

func (t *tunnel) Write(p []byte) (int, error) {
	n, err := t.Conn.Write(p)
	return n, t.explain(err)
}

func (t *tunnel) explain(err error) error {
	if err == nil {
		return nil
	}
	select {
	case <-t.judged:
		if len(t.verdict) > 0 {
			return fmt.Errorf("port-forward: %s", t.verdict)
		}
	default:
	}
	return err
}

// Close does not wait for a forward that has stalled. The carrier closes only behind the write that it is
// in, and gives no hold on its socket, so that write ends only when the peer or the kernel gives up.
func (t *tunnel) Close() error {
	_ = t.Conn.Close()
	closed := make(chan error, 1)
	go func() {
		err := t.carrier.Close()
		t.pumps.Wait()
		closed <- err
	}()
	select {
	case err := <-closed:
		return err
	case <-time.After(closeTimeout):
		return fmt.Errorf("closing the port-forward: %w", os.ErrDeadlineExceeded)
	}
}
