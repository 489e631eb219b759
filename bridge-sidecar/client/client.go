// Package client talks to a pi-operator bridge.
//
// A [Client] stands for one bridge. Its methods are the bridge's HTTP routes, and [Client.Attach]
// opens a [Session], which outlasts lost connections. A refusal by the bridge is a
// [*protocol.Error]; test for one with [protocol.CodeOf]. Any other error leaves open whether the
// bridge acted.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/unixsocket"
)

const (
	dialTimeout     = 10 * time.Second
	idleConnTimeout = 30 * time.Second
)

// Client reaches one bridge. It connects on demand and is safe for concurrent use.
//
// Once it has attached as the writer, it calls as that writer: when another takes over, all that would
// change the session is refused with [protocol.CodeFenced], until this Client attaches anew.
type Client struct {
	target func() (target, error)
	// rotates is set when a refused token may be replaced while the client lives.
	rotates     bool
	dial        DialFunc
	serverName  string
	idleTimeout time.Duration
	http        *http.Client
	// generation is that of its newest writer, or 0.
	generation atomic.Int64
}

// DialFunc opens the connection that TLS then runs over.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Option changes how a Client connects.
type Option func(*Client)

// WithDialer connects through dial, as for a port-forward. The certificate is still checked against
// the URL's host.
func WithDialer(dial DialFunc) Option { return func(c *Client) { c.dial = dial } }

// WithServerName checks the certificate against name instead of the URL's host.
func WithServerName(name string) Option { return func(c *Client) { c.serverName = name } }

// WithIdleTimeout sets how long a connection is kept for a later call. The default, 30 seconds, is
// costly for a program that talks to thousands of bridges.
func WithIdleTimeout(timeout time.Duration) Option {
	return func(c *Client) { c.idleTimeout = timeout }
}

// New returns a Client for the bridge at a wss or https URL, with or without the attach path. ca is
// PEM; if it is empty, the system's roots are trusted. A URL without TLS must name a loopback host.
func New(url, token string, ca []byte, options ...Option) (*Client, error) {
	fixed, err := newTarget(url, token, ca)
	if err != nil {
		return nil, err
	}
	return newClient(func() (target, error) { return fixed, nil }, options), nil
}

// FromSecret returns a Client for the data of a session's NAME-writer or NAME-observer Secret.
func FromSecret(data map[string][]byte, options ...Option) (*Client, error) {
	for _, key := range []string{protocol.SecretKeyURL, protocol.SecretKeyToken} {
		if len(data[key]) == 0 {
			return nil, fmt.Errorf("the Secret has no key %q; use the session's NAME-writer or NAME-observer Secret", key)
		}
	}
	return New(string(data[protocol.SecretKeyURL]), string(data[protocol.SecretKeyToken]), data[protocol.SecretKeyCA], options...)
}

// FromSecretDir returns a Client for such a Secret mounted at dir. It reads the files again for each
// call and connection, so it follows a new token or CA.
func FromSecretDir(dir string, options ...Option) (*Client, error) {
	if _, err := readTarget(dir); err != nil {
		return nil, err
	}
	c := newClient(func() (target, error) { return readTarget(dir) }, options)
	c.rotates = true
	return c, nil
}

// FromRunDir returns a Client for `pi-bridge run --dir dir`, which need not have started yet.
func FromRunDir(dir string, options ...Option) (*Client, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	dial := WithDialer(func(ctx context.Context, _, _ string) (net.Conn, error) { return DialRunDir(ctx, dir) })
	return New("http://localhost", "", nil, append([]Option{dial}, options...)...)
}

// DialRunDir opens the connection that [FromRunDir] would, for a [DialFunc] that adds to it.
func DialRunDir(ctx context.Context, dir string) (net.Conn, error) {
	return unixsocket.Dial(ctx, filepath.Join(dir, protocol.SocketName))
}

func newClient(source func() (target, error), options []Option) *Client {
	c := &Client{target: source, dial: new(net.Dialer).DialContext}
	for _, option := range options {
		option(c)
	}
	c.http = &http.Client{
		Transport: &http.Transport{
			DialContext:        c.dialPlain,
			DialTLSContext:     c.dialTLS,
			IdleConnTimeout:    cmp.Or(c.idleTimeout, idleConnTimeout),
			DisableCompression: true,
		},
		// A bridge never redirects, and a token must not follow whatever does.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c
}

// CloseIdleConnections drops the connections kept for later calls, which otherwise go after the idle timeout.
func (c *Client) CloseIdleConnections() { c.http.CloseIdleConnections() }

func (c *Client) dialPlain(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return c.dial(ctx, network, address)
}

func (c *Client) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	to, err := c.target()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	plain, err := c.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(plain, &tls.Config{RootCAs: to.roots, ServerName: cmp.Or(c.serverName, to.host)})
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, err
	}
	return conn, nil
}

// target is where a bridge is, and what lets each side trust the other.
type target struct {
	base  string
	host  string
	token string
	roots *x509.CertPool
}

func newTarget(address, token string, ca []byte) (target, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" || u.User != nil {
		// Not quoted: it may be a token given in the wrong place.
		return target{}, errors.New("the bridge's URL must look like wss://HOST:PORT")
	}
	scheme := "https"
	switch u.Scheme {
	case "wss", "https":
	case "ws", "http":
		if u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
			return target{}, fmt.Errorf("%s://%s would send the token in the clear; use wss", u.Scheme, u.Host)
		}
		scheme = "http"
	default:
		return target{}, fmt.Errorf("the bridge's URL has the scheme %q; use wss", u.Scheme)
	}
	prefix := strings.TrimSuffix(strings.TrimSuffix(u.EscapedPath(), "/"), protocol.PathAttach)
	to := target{base: scheme + "://" + u.Host + prefix, host: u.Hostname(), token: strings.TrimSpace(token)}
	if len(ca) > 0 {
		to.roots = x509.NewCertPool()
		if !to.roots.AppendCertsFromPEM(ca) {
			return target{}, errors.New("the CA holds no PEM certificate")
		}
	}
	return to, nil
}

func readTarget(dir string) (target, error) {
	address, urlErr := os.ReadFile(filepath.Join(dir, protocol.SecretKeyURL))
	token, tokenErr := os.ReadFile(filepath.Join(dir, protocol.SecretKeyToken))
	ca, caErr := os.ReadFile(filepath.Join(dir, protocol.SecretKeyCA))
	if errors.Is(caErr, fs.ErrNotExist) {
		caErr = nil
	}
	if err := cmp.Or(urlErr, tokenErr, caErr); err != nil {
		return target{}, fmt.Errorf("reading the session's Secret: %w", err)
	}
	return newTarget(string(address), string(token), ca)
}
