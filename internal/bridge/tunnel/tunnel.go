// Package tunnel takes HTTP calls on the pod's loopback, and has the attached writer make them. It carries calls
// rather than connections, because a daemon's port usually serves its whole control API beside its MCP server.
//
// Nothing here touches the engine's loop or the journal.
package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/loopback"
)

const (
	// stallTimeout bounds a caller that does not send its request, or does not read the response.
	stallTimeout = time.Minute
	// idleTimeout is above that of Node's fetch, which must not reuse a connection as it closes.
	idleTimeout = time.Minute
)

// Tunnel is the pod's end.
type Tunnel struct {
	url            string
	web            *http.Server
	serving        sync.WaitGroup
	slots          chan struct{}
	grace, receipt time.Duration

	mu     sync.Mutex
	writer *Writer
	// changed is closed and replaced when a writer arrives.
	changed chan struct{}
}

// Listen opens a tunnel at a loopback address. The caller must Close it.
func Listen(address string) (*Tunnel, error) {
	host, _, _ := net.SplitHostPort(address)
	if !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address with a port, such as 127.0.0.1:7418", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	t := &Tunnel{
		url: "http://" + listener.Addr().String() + "/", slots: make(chan struct{}, protocol.MaxTunnelCalls),
		grace: protocol.TunnelGrace, receipt: protocol.TunnelReceiptTimeout, changed: make(chan struct{}),
	}
	t.web = &http.Server{
		Handler: http.HandlerFunc(t.serveHTTP), MaxHeaderBytes: protocol.MaxTunnelHeaderBytes,
		ReadHeaderTimeout: stallTimeout, IdleTimeout: idleTimeout,
	}
	t.serving.Go(func() { _ = t.web.Serve(listener) })
	return t, nil
}

// URL is protocol.Welcome.TunnelURL.
func (t *Tunnel) URL() string { return t.url }

// Close ends all calls.
func (t *Tunnel) Close() {
	_ = t.web.Close()
	t.serving.Wait()
}

// failure is what the caller is told in place of a response. Pi shows its text to the model.
type failure struct {
	status int
	text   string
}

func (f *failure) Error() string { return f.text }

func fail(status int, format string, args ...any) error {
	return &failure{status, fmt.Sprintf(format, args...)}
}

// writeFailure leaves nothing of the answer to the handler's return, which may have to wait for the writer.
func writeFailure(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*failure](err)
	if !ok {
		return // The caller has gone.
	}
	text := "pi-bridge: " + refusal.text + "\n"
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Length", fmt.Sprint(len(text)))
	w.Header().Set("Connection", "close")
	w.WriteHeader(refusal.status)
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func (t *Tunnel) serveHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	default:
		writeFailure(w, fail(http.StatusTooManyRequests, "%d calls to the daemon are in flight, which is the limit", protocol.MaxTunnelCalls))
		return
	}
	request, err := readRequest(w, r)
	if err != nil {
		writeFailure(w, err)
		return
	}
	writer, err := t.awaitWriter(r.Context(), request.Name)
	if err != nil {
		writeFailure(w, err)
		return
	}
	c := writer.begin(request)
	defer c.end()
	transfer := time.Duration(len(request.Body)/protocol.TunnelSlowRate) * time.Second
	switch err := c.relay(r.Context(), w, t.receipt+transfer); {
	case err == nil:
	case c.begun:
		// Breaking the connection is the only way left to say that the body is not whole.
		panic(http.ErrAbortHandler)
	default:
		writeFailure(w, err)
	}
}

func readRequest(w http.ResponseWriter, r *http.Request) (*protocol.TunnelRequest, error) {
	name := strings.TrimPrefix(r.URL.Path, "/")
	switch {
	case loopback.FromWebPage(r):
		return nil, fail(http.StatusForbidden, "a web page may not call the daemon")
	case !protocol.IsTunnelMethod(r.Method):
		return nil, fail(http.StatusMethodNotAllowed, "the tunnel carries only GET, POST and DELETE")
	case protocol.CheckTunnel([]string{name}) != nil:
		return nil, fail(http.StatusNotFound, "the path must be one of the names that the daemon listed, and no more")
	}
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Now().Add(stallTimeout))
	body, err := io.ReadAll(io.LimitReader(r.Body, protocol.MaxTunnelBodyBytes+1))
	_ = controller.SetReadDeadline(time.Time{})
	switch {
	case err != nil:
		return nil, fail(http.StatusBadRequest, "reading the body: %v", err)
	case len(body) > protocol.MaxTunnelBodyBytes:
		return nil, fail(http.StatusRequestEntityTooLarge, "the body is over %d bytes", protocol.MaxTunnelBodyBytes)
	}
	return &protocol.TunnelRequest{Name: name, Method: r.Method, Headers: protocol.TunnelHeaders(r.Header), Body: body}, nil
}

// awaitWriter gives a daemon that is reconnecting the time to do so.
func (t *Tunnel) awaitWriter(ctx context.Context, name string) (*Writer, error) {
	late := time.After(t.grace)
	for {
		t.mu.Lock()
		writer, changed := t.writer, t.changed
		t.mu.Unlock()
		if writer != nil && !writer.gone() {
			if !slices.Contains(writer.names, name) {
				// Not 404, which tells an MCP client that its session has expired.
				return nil, fail(http.StatusForbidden, "the client that is attached to this session does not offer %q", name)
			}
			return writer, nil
		}
		select {
		case <-changed:
		case <-late:
			return nil, fail(http.StatusServiceUnavailable, "%q is served by the daemon, which is not attached now. The call was not made", name)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
