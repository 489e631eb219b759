package client

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
)

const (
	maxHeaderBytes = 64 << 10
	// The buffer is for headers and the lengths of chunks: a larger read passes it by.
	aloneBufferBytes = 256
)

// doAlone makes a call on a connection of its own, which only the caller's goroutine reads. An
// http.Transport would add two goroutines and their buffers, and a manager holds thousands of watches.
func (c *Client) doAlone(call *http.Request) (*http.Response, error) {
	ctx, dial, port := call.Context(), c.dialTLS, "443"
	if call.URL.Scheme == "http" {
		dial, port = c.dialPlain, "80"
	}
	// A handshake grows its goroutine's stack, and half of that would stay.
	var conn net.Conn
	var err error
	var dialing sync.WaitGroup
	dialing.Go(func() {
		conn, err = dial(ctx, "tcp", net.JoinHostPort(call.URL.Hostname(), cmp.Or(call.URL.Port(), port)))
	})
	dialing.Wait()
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	body := &aloneBody{ctx: ctx, conn: conn, disarm: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	limited := &io.LimitedReader{R: conn, N: maxHeaderBytes}
	var answer *http.Response
	if err = call.Write(conn); err == nil {
		answer, err = http.ReadResponse(bufio.NewReaderSize(limited, aloneBufferBytes), call)
	}
	if err != nil {
		if limited.N == 0 {
			err = fmt.Errorf("the answer's headers are longer than %d bytes", maxHeaderBytes)
		}
		_ = body.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	limited.N = math.MaxInt64
	body.source, answer.Body = answer.Body, body
	return answer, nil
}

type aloneBody struct {
	ctx    context.Context
	conn   net.Conn
	disarm func() bool
	source io.Reader
}

func (b *aloneBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if err != nil {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

// Close leaves the source alone, which would read on to the stream's end.
func (b *aloneBody) Close() error {
	b.disarm()
	return b.conn.Close()
}
