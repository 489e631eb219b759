// Package server puts an engine on the network: the attach WebSocket, the HTTP routes, and who may use them.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/anonymous"
	"github.com/pi-operator/pi-operator/internal/bridge/credentials"
	"github.com/pi-operator/pi-operator/internal/bridge/engine"
	"github.com/pi-operator/pi-operator/internal/bridge/tunnel"
)

const (
	reloadEvery = time.Second
	idleTimeout = 2 * time.Minute
	// drainTimeout is how long clients have to read their last records when the bridge exits.
	drainTimeout = 2 * time.Second
)

// Config is what a Server needs.
type Config struct {
	Engine *engine.Engine
	// Credentials turn on TLS and tokens. Without them everybody may do everything, which suits only
	// a private socket.
	Credentials *credentials.Store
	// PodUID is that of the bridge's pod, for clients that ask for one.
	PodUID string
	// Tunnel is nil if the bridge has none.
	Tunnel       *tunnel.Tunnel
	PingInterval time.Duration
	Log          *slog.Logger
}

// Server serves one engine.
type Server struct {
	Config
	grants      grants
	comparisons comparisons
	// handlers counts requests in progress, WebSockets too, of which http.Server loses track.
	handlers sync.RWMutex
}

// httpServer returns a server whose requests end with ctx.
func (s *Server) httpServer(ctx context.Context) *http.Server {
	routes := s.routes()
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.handlers.RLock()
			defer s.handlers.RUnlock()
			routes.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: protocol.HelloTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    protocol.MaxHelloBytes,
		// What net/http logs is the noise of port scans and dropped handshakes.
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
	anonymous.Limit(server, maxAnonymousConns)
	return server
}

// Serve serves until the engine has stopped and its clients have been told. It closes the listener.
func Serve(listener net.Listener, config Config) error {
	s := &Server{Config: config, grants: grants{all: map[*grant]struct{}{}, counts: map[readerKind]int{}}}
	s.comparisons = make(comparisons, maxLineComparisons)
	if s.Credentials != nil {
		listener = tls.NewListener(listener, s.Credentials.TLSConfig(s.PodUID))
	}
	ctx, cancelRequests := context.WithCancel(context.Background())
	defer cancelRequests()
	httpServer := s.httpServer(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() {
		s.reloadCredentials(ctx)
		_ = listener.Close()
	})
	err := httpServer.Serve(listener)

	cut := time.AfterFunc(drainTimeout, func() {
		cancelRequests()
		_ = httpServer.Close()
	})
	defer cut.Stop()
	s.handlers.Lock()
	defer s.handlers.Unlock()
	cancelRequests()
	if errors.Is(err, net.ErrClosed) {
		err = nil
	}
	_ = httpServer.Close()
	return err
}

// reloadCredentials returns when the engine stops.
func (s *Server) reloadCredentials(ctx context.Context) {
	var ticks <-chan time.Time
	if s.Credentials != nil {
		ticks = time.Tick(reloadEvery)
	}
	for failing := false; ; {
		select {
		case <-ticks:
		case <-s.Engine.Done():
			return
		case <-ctx.Done():
			return
		}
		err := s.Credentials.Reload()
		if err != nil && !failing {
			s.Log.Warn("keeping the credentials that were read before", "error", err)
		}
		failing = err != nil
		s.endRevokedGrants()
	}
}

// refusalOf returns what a client is told of an error.
func (s *Server) refusalOf(err error) *protocol.Error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return new(*refusal)
	}
	if !errors.Is(err, context.Canceled) {
		s.Log.Error("a request failed", "error", err)
	}
	return protocol.Errorf(protocol.CodeInternal, "%v", err)
}
