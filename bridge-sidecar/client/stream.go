package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/endpoint"
)

const (
	maxStreamSilence = 3 * protocol.PingInterval
	// A manager holds thousands of watches, so theirs starts small.
	watchBufferBytes   = 1 << 10
	recordsBufferBytes = 256 << 10
)

var (
	errSilent      = errors.New("the bridge has gone silent")
	errStreamEnded = fmt.Errorf("the bridge ended the stream: %w", io.ErrUnexpectedEOF)
)

// RecordsQuery selects records. Its zero value is all that follow the acknowledged cursor.
type RecordsQuery struct {
	// After may also be [protocol.AfterFirst] or [protocol.AfterLast].
	After protocol.Cursor
	Limit int
	// Follow waits for more records at the journal's end.
	Follow bool
}

// WatchState yields the state now and after each change. It does not reconnect: unless the caller
// breaks off, it ends with an error, which a dead peer also brings within 45 seconds.
func (c *Client) WatchState(ctx context.Context) iter.Seq2[*protocol.State, error] {
	return func(yield func(*protocol.State, error) bool) {
		r := endpoint.Get(protocol.PathState, "watch", true)
		r.Lasting = true
		for line, err := range c.lines(ctx, r, watchBufferBytes) {
			var decoded struct {
				*protocol.State
				protocol.Error
			}
			if err == nil {
				err = json.Unmarshal(line, &decoded)
			}
			if err == nil && decoded.Code != "" {
				err = &decoded.Error
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if decoded.State != nil && !yield(decoded.State, nil) {
				return
			}
		}
		yield(nil, errStreamEnded)
	}
}

// Records yields records without attaching, and stops at the first error. It does not reconnect;
// an observer's [Session] does.
func (c *Client) Records(ctx context.Context, q RecordsQuery) iter.Seq2[*protocol.Record, error] {
	return func(yield func(*protocol.Record, error) bool) {
		count := 0
		r := endpoint.Get(protocol.PathRecords, "after", q.After, "limit", q.Limit, "follow", q.Follow)
		for line, err := range c.lines(ctx, r, recordsBufferBytes) {
			var message protocol.Message
			if err == nil {
				message, err = protocol.Unmarshal(bytes.Clone(line))
			}
			switch m := message.(type) {
			case *protocol.Record:
				count++
				if !yield(m, nil) {
					return
				}
			case *protocol.Error:
				err = m
			case *protocol.Bye:
				err = &ByeError{*m}
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
		if q.Follow && (q.Limit == 0 || count < q.Limit) {
			yield(nil, errStreamEnded)
		}
	}
}

// lines yields a stream's lines, but for the empty ones. Each is valid until the next.
func (c *Client) lines(ctx context.Context, r endpoint.Request, bufferBytes int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		silence := time.AfterFunc(maxStreamSilence, func() { cancel(errSilent) })
		defer silence.Stop()
		body, err := c.endpoint().Open(ctx, r)
		if err != nil {
			yield(nil, err)
			return
		}
		defer body.Close()
		scanner := bufio.NewScanner(timedReader{body, silence})
		scanner.Buffer(make([]byte, bufferBytes), protocol.MaxMessageBytes)
		scanner.Split(wholeLines())
		for scanner.Scan() {
			if len(scanner.Bytes()) > 0 && !yield(scanner.Bytes(), nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(nil, fmt.Errorf("reading %s: %w", r.Path, err))
		}
	}
}

// wholeLines differs from bufio.ScanLines in that a line cut short is an error, and in that it does
// not search a long line from its start after each read.
func wholeLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.IndexByte(data[searched:], '\n'); i >= 0 {
			end := searched + i
			searched = 0
			return end + 1, data[:end], nil
		}
		searched = len(data)
		if atEOF && len(data) > 0 {
			return 0, nil, io.ErrUnexpectedEOF
		}
		return 0, nil, nil
	}
}

// timedReader runs its timer only while it waits, so that a slow caller is not taken for a dead peer.
type timedReader struct {
	io.Reader
	silence *time.Timer
}

func (r timedReader) Read(p []byte) (int, error) {
	r.silence.Reset(maxStreamSilence)
	defer r.silence.Stop()
	return r.Reader.Read(p)
}
