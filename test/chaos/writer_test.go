//go:build linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

const deltasPerTurn = 40

func mark(key protocol.Key) string { return "<" + string(key) + ">" }

// writer speaks the protocol by itself, since the Go client would stop when fenced and hide retries.
type writer struct {
	*round
	number uint64
	random *rand.Rand
	web    *http.Client
	url    string
	conn   atomic.Pointer[websocket.Conn]
	killed atomic.Bool

	instance   string
	generation protocol.Generation
	keys       []protocol.Key
	hellos     int
}

func newWriter(r *round, number uint64, random *rand.Rand) *writer {
	web, base := r.bridge.HTTP()
	return &writer{round: r, number: number, random: random, web: web, url: base + protocol.PathAttach}
}

// cut breaks the connection. A killed client comes back as a new instance.
func (w *writer) cut(kill bool) {
	w.killed.Store(kill)
	if conn := w.conn.Load(); conn != nil {
		_ = conn.CloseNow()
	}
}

func (w *writer) work(ctx context.Context) {
	for pause(ctx, time.Duration(w.random.IntN(150))*time.Millisecond) {
		if w.hellos++; w.instance == "" || w.killed.Swap(false) {
			w.instance, w.generation = fmt.Sprint("writer", w.number, "-", w.hellos), 0
		}
		conn, _, err := websocket.Dial(ctx, w.url, &websocket.DialOptions{HTTPClient: w.web})
		if err != nil {
			continue
		}
		conn.SetReadLimit(protocol.MaxMessageBytes)
		w.conn.Store(conn)
		for attached := w.greet(ctx, conn); attached; {
			attached = w.burst(ctx, conn) && pause(ctx, time.Duration(w.random.IntN(5))*time.Millisecond)
		}
		_ = conn.CloseNow()
	}
}

func send(ctx context.Context, conn *websocket.Conn, message protocol.Message) {
	data, _ := protocol.Marshal(message)
	_ = conn.Write(ctx, websocket.MessageText, data) // If it fails, so does the next read.
}

// answer returns the next message that is not a record, or nil.
func (w *writer) answer(ctx context.Context, conn *websocket.Conn) protocol.Message {
	for {
		_, data, err := conn.Read(ctx)
		if err != nil {
			return nil
		}
		message, err := protocol.Unmarshal(data)
		if err != nil {
			w.t.Errorf("the bridge sent %q: %v", data, err)
			return nil
		}
		record, ok := message.(*protocol.Record)
		if !ok {
			return message
		}
		w.witness.compare(record)
	}
}

func (w *writer) greet(ctx context.Context, conn *websocket.Conn) bool {
	// The name tells, in the journal, whether a hello that got no answer took effect.
	name := fmt.Sprint("hello", w.number, "-", w.hellos)
	op := w.history.begin(input{hello: name, instance: w.instance})
	send(ctx, conn, &protocol.Hello{
		Token: bt.WriterToken, Role: protocol.RoleWriter, Client: name, Instance: w.instance, Generation: w.generation, After: protocol.AfterLast,
	})
	switch answer := w.answer(ctx, conn).(type) {
	case *protocol.Welcome:
		w.generation = answer.Generation
		w.history.end(op, output{result: accepted, generation: answer.Generation})
		return true
	case *protocol.Error:
		if answer.Code == protocol.CodeFenced {
			w.history.end(op, output{result: fenced})
			w.instance = ""
		}
	}
	return false
}

// burst sends several commands before it reads, so that takeovers fall between them.
func (w *writer) burst(ctx context.Context, conn *websocket.Conn) bool {
	if seen := w.witness.records(); len(seen) > 0 {
		send(ctx, conn, &protocol.Ack{Cursor: seen[len(seen)-1].Cursor})
	}
	ops := make([]*operation, 1+w.random.IntN(6))
	for i := range ops {
		key := w.nextKey()
		ops[i] = w.history.begin(input{key: key, generation: w.generation})
		send(ctx, conn, &protocol.Command{Key: key, Frame: frameOf(key)})
	}
	for len(ops) > 0 {
		switch answer := w.answer(ctx, conn).(type) {
		case *protocol.Accepted:
			w.history.end(ops[0], output{result: map[bool]result{false: accepted, true: duplicate}[answer.Duplicate]})
		case *protocol.Error:
			if answer.Key == "" {
				continue
			}
			w.history.end(ops[0], output{result: map[bool]result{false: refused, true: fenced}[answer.Code == protocol.CodeFenced]})
		default:
			return false
		}
		ops = ops[1:]
	}
	return true
}

// nextKey sends a recent key again one time in three.
func (w *writer) nextKey() protocol.Key {
	if n := len(w.keys); n > 0 && w.random.IntN(3) == 0 {
		return w.keys[max(0, n-1-w.random.IntN(20))]
	}
	kind := 'r'
	if roll := w.random.IntN(100); roll < 2 {
		kind = 'a'
	} else if roll < 40 {
		kind = 'p'
	}
	w.keys = append(w.keys, protocol.Key(fmt.Sprintf("%c%d-%d", kind, w.number, len(w.keys))))
	return w.keys[len(w.keys)-1]
}

func frameOf(key protocol.Key) []byte {
	kind := map[byte]string{'a': "abort", 'p': "prompt", 'r': "get_state"}[key[0]]
	return fmt.Appendf(nil, `{"type":%q,"message":"deltas %d 0.2 4000","mark":%q}`, kind, deltasPerTurn, mark(key))
}
