package endpoint

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"sync"
)

const (
	maxHeaderBytes = 64 << 10
	// The buffer is for headers and the lengths of chunks: a larger read passes it by.
	headerBufferBytes = 256
)

// doOnNewConnection makes a call on a connection that only the caller's goroutine reads. The two goroutines
// of an http.Transport would add 14 KiB to each of a manager's thousands of watches: a sixth of its memory
// for a session.
func (e *Endpoint) doOnNewConnection(call *http.Request) (*http.Response, error) {
	ctx := call.Context()
	conn, err := e.dialOnNewGoroutine(ctx, call.URL)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	body := &connBody{ctx: ctx, conn: conn, disarm: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	answer, err := exchange(conn, call)
	if err != nil {
		_ = body.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	body.source = answer.Body
	answer.Body = body
	return answer, nil
}

// dialOnNewGoroutine spares the caller's stack, which a handshake would grow, and half of that would stay.
func (e *Endpoint) dialOnNewGoroutine(ctx context.Context, to *url.URL) (conn net.Conn, err error) {
	dial, port := e.dialTLS, "443"
	if to.Scheme == "http" {
		dial, port = e.dialPlain, "80"
	}
	address := net.JoinHostPort(to.Hostname(), cmp.Or(to.Port(), port))
	var dialing sync.WaitGroup
	dialing.Go(func() { conn, err = dial(ctx, "tcp", address) })
	dialing.Wait()
	return conn, err
}

// exchange sends the request and reads the answer's headers.
func exchange(conn net.Conn, call *http.Request) (*http.Response, error) {
	if err := call.Write(conn); err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: conn, N: maxHeaderBytes}
	answer, err := http.ReadResponse(bufio.NewReaderSize(limited, headerBufferBytes), call)
	if err != nil && limited.N == 0 {
		return nil, fmt.Errorf("the answer's headers are longer than %d bytes", maxHeaderBytes)
	}
	limited.N = math.MaxInt64
	return answer, err
}

// connBody is an answer's body that owns its connection.
type connBody struct {
	ctx    context.Context
	conn   net.Conn
	disarm func() bool
	source io.Reader
}

func (b *connBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if err != nil {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

// Close leaves the source alone, which would read on to the stream's end.
func (b *connBody) Close() error {
	b.disarm()
	return b.conn.Close()
}
