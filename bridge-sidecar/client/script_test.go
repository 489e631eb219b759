package client_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// These tests play the bridge's part themselves, to choose the moment of each fault. Those in
// bridge-sidecar/test put the client before the real one.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// script is a server that hands the test each connection once its hello has come.
type script struct {
	t      testing.TB
	url    string
	client *client.Client
	conns  chan *scripted
	// start is the record that attach welcomes after.
	start uint64
}

type scripted struct {
	t     testing.TB
	ctx   context.Context
	ws    *websocket.Conn
	hello *protocol.Hello
}

func newScript(t testing.TB) *script {
	s := &script{t: t, conns: make(chan *scripted, 16)}
	ctx := bounded(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ws, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = ws.CloseNow() }()
		ws.SetReadLimit(-1)
		_, data, _ := ws.Read(ctx)
		if hello, err := protocol.Unmarshal(data); err == nil {
			s.conns <- &scripted{t: t, ctx: ctx, ws: ws, hello: hello.(*protocol.Hello)}
			<-ctx.Done()
		}
	}))
	t.Cleanup(server.Close)
	var err error
	s.url = server.URL
	s.client, err = client.New(s.url, "secret", nil)
	check(t, err)
	return s
}

func (s *script) accept() *scripted {
	s.t.Helper()
	select {
	case conn := <-s.conns:
		s.t.Cleanup(conn.cut)
		return conn
	case <-bounded(s.t).Done():
		s.t.Fatal("the client does not connect")
		return nil
	}
}

// attach returns a writer, welcomed at generation 7.
func (s *script) attach(options client.AttachOptions) (*client.Session, *scripted) {
	s.t.Helper()
	options.Role = protocol.RoleWriter
	var session *client.Session
	attached := later(func() (err error) {
		session, err = s.client.Attach(bounded(s.t), options)
		return err
	})
	conn := s.accept()
	conn.welcome(s.start)
	check(s.t, <-attached)
	s.t.Cleanup(func() {
		conn.cut()
		_ = session.Close()
	})
	return session, conn
}

func later(do func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- do() }()
	return done
}

func cursor(seq uint64) protocol.Cursor { return protocol.Cursor(fmt.Sprint("c", seq)) }

func record(seq uint64) *protocol.Record {
	return &protocol.Record{Seq: seq, Cursor: cursor(seq), Kind: protocol.KindFrame, Frame: []byte(`{"type":"tick"}`)}
}

func (c *scripted) welcome(after uint64) {
	c.t.Helper()
	c.send(&protocol.Welcome{Generation: 7, After: cursor(after), AfterSeq: after})
}

func batch(t testing.TB, messages ...protocol.Message) []byte {
	t.Helper()
	var lines [][]byte
	for _, message := range messages {
		line, err := protocol.Marshal(message)
		check(t, err)
		lines = append(lines, line)
	}
	return bytes.Join(lines, []byte("\n"))
}

func (c *scripted) send(messages ...protocol.Message) {
	c.t.Helper()
	check(c.t, c.ws.Write(c.ctx, websocket.MessageText, batch(c.t, messages...)))
}

func (c *scripted) cut() { _ = c.ws.CloseNow() }

func expect[M protocol.Message](c *scripted) M {
	c.t.Helper()
	_, data, err := c.ws.Read(c.ctx)
	check(c.t, err)
	message, err := protocol.Unmarshal(data)
	check(c.t, err)
	wanted, ok := message.(M)
	if !ok {
		c.t.Fatalf("got %s; want a %T", data, wanted)
	}
	return wanted
}

func expectRecords(t *testing.T, session *client.Session, from, through uint64) {
	t.Helper()
	for seq := from; seq <= through; seq++ {
		got, err := session.Next(bounded(t))
		check(t, err)
		if got.Seq != seq {
			t.Fatalf("got record %d; want %d", got.Seq, seq)
		}
	}
}
