// Package endpoint makes connections and HTTP calls to one bridge. It lies under both the public client
// and the manager's.
package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/unixsocket"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	// DialTimeout bounds the making of a connection, with its TLS handshake.
	DialTimeout        = 10 * time.Second
	defaultIdleTimeout = 30 * time.Second
)

// Options changes how an Endpoint connects. Each field may be left out.
type Options struct {
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// ServerName is what the certificate is checked against, in place of the URL's host.
	ServerName string
	// IdleTimeout is how long a connection is kept for a later call.
	IdleTimeout time.Duration
	// NoWake keeps a gateway from waking the session for any call.
	NoWake bool
}

// PodConn is what Dial returns for a pod's own address. The handshake then fails at the bridge of any other pod.
type PodConn struct {
	net.Conn
	PodUID string
}

// Endpoint is one bridge's address and credentials, and the connections to it.
type Endpoint struct {
	target     func() (Target, error)
	rotates    bool
	options    Options
	http       *http.Client
	generation atomic.Int64
	caller     atomic.Pointer[string]
}

// New returns an Endpoint with a fixed URL, token and CA.
func New(url, token string, ca []byte, options Options) (*Endpoint, error) {
	fixed, err := newTarget(url, token, ca)
	if err != nil {
		return nil, err
	}
	return newEndpoint(func() (Target, error) { return fixed, nil }, options), nil
}

// FromSecretDir returns an Endpoint that reads a mounted Secret anew for each call and connection.
func FromSecretDir(dir string, options Options) (*Endpoint, error) {
	if _, err := readTarget(dir); err != nil {
		return nil, err
	}
	e := newEndpoint(func() (Target, error) { return readTarget(dir) }, options)
	e.rotates = true
	return e, nil
}

// WithTokenSource returns an Endpoint that asks for its token for each call and connection.
func WithTokenSource(url string, token func() (string, error), ca []byte, options Options) (*Endpoint, error) {
	fixed, err := newTarget(url, "", ca)
	if err != nil {
		return nil, err
	}
	e := newEndpoint(func() (Target, error) {
		current, err := token()
		to := fixed
		to.Token = strings.TrimSpace(current)
		return to, err
	}, options)
	e.rotates = true
	return e, nil
}

func newEndpoint(target func() (Target, error), options Options) *Endpoint {
	if options.Dial == nil {
		options.Dial = new(net.Dialer).DialContext
	}
	e := &Endpoint{target: target, options: options}
	e.http = &http.Client{
		Transport: &http.Transport{
			DialContext:        e.dialPlain,
			DialTLSContext:     e.dialTLS,
			IdleConnTimeout:    cmp.Or(options.IdleTimeout, defaultIdleTimeout),
			DisableCompression: true,
		},
		// A bridge never redirects, and a token must not follow whatever does.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return e
}

// Target returns the address and the token as they are now.
func (e *Endpoint) Target() (Target, error) { return e.target() }

// Rotates reports that a refused token may yet be replaced.
func (e *Endpoint) Rotates() bool { return e.rotates }

// Wakes reports whether a gateway may wake the session for this Endpoint.
func (e *Endpoint) Wakes() bool { return !e.options.NoWake }

// HTTP returns the client that holds the connections. It adds no token.
func (e *Endpoint) HTTP() *http.Client { return e.http }

// Generation holds that of the writer whom each change is sent as, or 0.
func (e *Endpoint) Generation() *atomic.Int64 { return &e.generation }

// DialRunDir connects to the socket of `pi-bridge run --dir dir`.
func DialRunDir(ctx context.Context, dir string) (net.Conn, error) {
	return unixsocket.Dial(ctx, filepath.Join(dir, protocol.SocketName))
}

func (e *Endpoint) dialPlain(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, DialTimeout)
	defer cancel()
	return e.options.Dial(ctx, network, address)
}

func (e *Endpoint) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	to, err := e.target()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, DialTimeout)
	defer cancel()
	plain, err := e.options.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: to.roots, ServerName: cmp.Or(e.options.ServerName, to.host)}
	if pod, ok := plain.(PodConn); ok && pod.PodUID != "" {
		config.NextProtos = []string{"http/1.1", podspec.PodProtocolPrefix + pod.PodUID}
	}
	conn := tls.Client(plain, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, err
	}
	return conn, nil
}
