// Package client talks to a pi-operator bridge.
//
// A [Client] stands for one bridge. Its methods are the HTTP routes that a writer or an observer may
// call, and [Client.Attach] opens a [Session], which outlasts lost connections. A refusal by the bridge
// is a [*protocol.Error]; test for one with [protocol.CodeOf]. Any other error leaves open whether the
// bridge acted.
package client

import (
	"context"
	"fmt"
	"net"
	"path/filepath"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/endpoint"
)

// Client reaches one bridge. It connects on demand and is safe for concurrent use.
//
// Once it has attached as the writer, it calls as that writer: when another takes over, all that would
// change the session is refused with [protocol.CodeFenced], until this Client attaches anew.
type Client endpoint.Endpoint

func (c *Client) endpoint() *endpoint.Endpoint { return (*endpoint.Endpoint)(c) }

func fetch[T any](ctx context.Context, c *Client, r endpoint.Request) (*T, error) {
	return endpoint.Fetch[T](ctx, c.endpoint(), r)
}

// DialFunc opens the connection that TLS then runs over.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Option changes how a Client connects.
type Option func(*endpoint.Options)

// WithDialer connects through dial, as for a port-forward. The certificate is still checked against
// the URL's host.
func WithDialer(dial DialFunc) Option { return func(o *endpoint.Options) { o.Dial = dial } }

// New returns a Client for the bridge at a wss or https URL, with or without the attach path. ca is
// PEM; if it is empty, the system's roots are trusted. A URL without TLS must name a loopback host.
func New(url, token string, ca []byte, options ...Option) (*Client, error) {
	e, err := endpoint.New(url, token, ca, gather(options))
	return (*Client)(e), err
}

func gather(options []Option) (all endpoint.Options) {
	for _, option := range options {
		option(&all)
	}
	return all
}

// FromSecret returns a Client for the data of a session's NAME-writer or NAME-observer Secret.
func FromSecret(data map[string][]byte, options ...Option) (*Client, error) {
	switch {
	case len(data[protocol.SecretKeyToken]) == 0:
		return nil, fmt.Errorf("the Secret has no key %q; use the session's NAME-writer or NAME-observer Secret", protocol.SecretKeyToken)
	case len(data[protocol.SecretKeyURL]) == 0:
		return nil, endpoint.ErrNoURL
	}
	return New(string(data[protocol.SecretKeyURL]), string(data[protocol.SecretKeyToken]), data[protocol.SecretKeyCA], options...)
}

// FromSecretDir returns a Client for such a Secret mounted at dir. It reads the files again for each
// call and connection, so it follows a new token or CA.
func FromSecretDir(dir string, options ...Option) (*Client, error) {
	e, err := endpoint.FromSecretDir(dir, gather(options))
	return (*Client)(e), err
}

// FromRunDir returns a Client for `pi-bridge run --dir dir`, which need not have started yet.
func FromRunDir(dir string, options ...Option) (*Client, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	dial := WithDialer(func(ctx context.Context, _, _ string) (net.Conn, error) { return endpoint.DialRunDir(ctx, dir) })
	return New("http://localhost", "", nil, append([]Option{dial}, options...)...)
}

// CloseIdleConnections drops the connections kept for later calls, which otherwise go after 30 seconds.
func (c *Client) CloseIdleConnections() { c.endpoint().HTTP().CloseIdleConnections() }
