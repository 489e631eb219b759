package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sys/unix"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
)

// fragmentBytes is the size of a batch of records, and of each piece of a larger message; pings pass between pieces.
const fragmentBytes = 32 << 10

// fragments holds the buffers for those, so that an idle connection has none.
var fragments = sync.Pool{New: func() any { return new([fragmentBytes]byte) }}

// socket is one attach WebSocket. It is a sink for one goroutine, and another may read.
type socket struct {
	conn *websocket.Conn
	// heard is set by every sign of life.
	heard atomic.Bool
	// writing is set while a write may be waiting for the client to read.
	writing  atomic.Int32
	batching bool
	batch    []byte
}

func accept(w http.ResponseWriter, r *http.Request) (s *socket, err error) {
	s = &socket{}
	s.conn, err = websocket.Accept(w, r, &websocket.AcceptOptions{
		// The token is in the hello, so a page from another origin gains nothing by connecting.
		InsecureSkipVerify: true,
		OnPongReceived:     func(context.Context, []byte) { s.heard.Store(true) },
		OnPingReceived: func(context.Context, []byte) bool {
			s.heard.Store(true)
			// The library ends a connection whose pong has to wait. A slow reader has data coming anyway.
			return s.writing.Load() == 0
		},
	})
	if err == nil {
		s.conn.SetReadLimit(-1)
	}
	return s, err
}

// readHello returns neither a hello nor an error if the client went away.
func (s *socket) readHello() (hello *protocol.Hello, err error) {
	late := time.AfterFunc(protocol.HelloTimeout, func() {
		s.sendFinal(protocol.Errorf(protocol.CodeUnavailable, "no hello came within %s", protocol.HelloTimeout))
		s.closeNow()
	})
	defer late.Stop()
	_ = s.read(protocol.MaxHelloBytes, func(data []byte, tooLarge error) {
		if tooLarge != nil {
			err = tooLarge
			return
		}
		hello, err = decodeHello(data)
	})
	return hello, err
}

func decodeHello(data []byte) (*protocol.Hello, error) {
	message, err := decode(data)
	if err != nil {
		return nil, err
	}
	hello, ok := message.(*protocol.Hello)
	if !ok {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "the first message must be a hello")
	}
	return hello, nil
}

// read gives the next message to use, which must not keep it. Of one past the limit, use gets the start
// and an error, and the rest is thrown away.
func (s *socket) read(limit int, use func(data []byte, tooLarge error)) error {
	_, message, err := s.conn.Reader(context.Background())
	if err != nil {
		return err
	}
	body := activityReader{message, &s.heard}
	data, err := io.ReadAll(io.LimitReader(body, int64(min(limit, fragmentBytes))+1))
	if err == nil && len(data) > fragmentBytes && limit > fragmentBytes {
		// Outside the heap a large message is held once, with no copies as it grows, and is gone at once.
		var large []byte
		large, err = unix.Mmap(-1, 0, limit+1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Munmap(large) }()
		whole := bytes.NewBuffer(append(large[:0], data...))
		_, err = io.CopyN(struct{ io.Writer }{whole}, body, int64(len(large)-len(data)))
		data = whole.Bytes()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection, not the message's end.
			err = nil
		}
	}
	if err != nil {
		return err
	}
	if len(data) <= limit {
		use(data, nil)
		return nil
	}
	use(data, protocol.Errorf(protocol.CodeTooLarge, "the message is over %d bytes", limit))
	_, err = io.Copy(io.Discard, body)
	return err
}

type activityReader struct {
	io.Reader
	heard *atomic.Bool
}

func (r activityReader) Read(data []byte) (int, error) {
	defer r.heard.Store(true)
	return r.Reader.Read(data)
}

func (s *socket) send(message protocol.Message) error {
	data, err := protocol.Marshal(message)
	if err != nil {
		return err
	}
	return s.write(data)
}

func (s *socket) write(data []byte) error {
	if len(data) > fragmentBytes {
		return s.writeFrom(bytes.NewReader(data))
	}
	s.writing.Add(1)
	defer s.writing.Add(-1)
	return s.conn.Write(context.Background(), websocket.MessageText, data)
}

// writeFrom leaves the message unfinished if r fails, so the caller must then close the connection.
func (s *socket) writeFrom(r io.Reader) error {
	s.writing.Add(1)
	defer s.writing.Add(-1)
	w, err := s.conn.Writer(context.Background(), websocket.MessageText)
	if err != nil {
		return err
	}
	buffer := fragments.Get().(*[fragmentBytes]byte)
	defer fragments.Put(buffer)
	if _, err := io.CopyBuffer(w, struct{ io.Reader }{r}, buffer[:]); err != nil {
		return err
	}
	return w.Close()
}

func (s *socket) record(entry journal.Entry) error {
	if int64(len(s.batch))+entry.Size >= fragmentBytes {
		if err := s.flush(); err != nil {
			return err
		}
	}
	switch {
	case entry.Body != nil:
		return s.writeFrom(entry.Body)
	case !s.batching || entry.Size >= fragmentBytes:
		return s.write(entry.Data)
	case s.batch == nil:
		s.batch = append(fragments.Get().(*[fragmentBytes]byte)[:0], entry.Data...)
	default:
		s.batch = append(append(s.batch, '\n'), entry.Data...)
	}
	return nil
}

func (s *socket) flush() error {
	if s.batch == nil {
		return nil
	}
	defer s.discard()
	return s.write(s.batch)
}

// discard gives up the records that were not flushed.
func (s *socket) discard() {
	if s.batch != nil {
		fragments.Put((*[fragmentBytes]byte)(s.batch[:fragmentBytes]))
		s.batch = nil
	}
}

// keepAlive has nothing to do, as monitor pings.
func (s *socket) keepAlive() error { return nil }

// ping waits for no more than the time given. The pong shows in heard, whenever it comes.
func (s *socket) ping(ctx context.Context, wait time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	_ = s.conn.Ping(ctx)
}

// sendFinal sends the message that the connection ends with.
func (s *socket) sendFinal(message protocol.Message) {
	if refusal, ok := message.(*protocol.Error); ok {
		final := *refusal
		final.Final, message = true, &final
		s.closeSoon()
	}
	_ = s.send(message) // The connection ends either way.
}

func (s *socket) close() {
	_ = s.conn.Close(websocket.StatusNormalClosure, "") // It closes whether or not the client answers.
}

func (s *socket) closeNow() { _ = s.conn.CloseNow() }

// closeSoon bounds the wait for a client that does not take its last message.
func (s *socket) closeSoon() { time.AfterFunc(drainTimeout, s.closeNow) }
