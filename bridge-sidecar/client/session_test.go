package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

func TestSessionResumesAsTheSameWriterAndReportsEachStepInOrder(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	var seen []string
	session, first := s.attach(client.AttachOptions{
		OnWelcome:    func(w *protocol.Welcome) { seen = append(seen, "welcome "+string(w.After)) },
		OnDisconnect: func(err error) { seen = append(seen, "lost "+string(protocol.CodeOf(err))) },
	})
	first.send(record(1), &protocol.Unknown{Name: "novelty"}, record(2), &protocol.Bye{Reason: protocol.ByeShuttingDown})

	second := s.accept()
	if h := second.hello; h.After != cursor(2) || h.Generation != 7 || h.Instance != first.hello.Instance || h.Token != "secret" {
		t.Fatalf("the second hello is %+v after %+v", h, first.hello)
	}
	second.send(&protocol.Welcome{After: cursor(2), AfterSeq: 2}, record(3))
	for range 3 {
		got, err := session.Next(bounded(t))
		check(t, err)
		seen = append(seen, string(got.Cursor))
	}
	if want := []string{"welcome c0", "c1", "c2", "lost unavailable", "welcome c2", "c3"}; !slices.Equal(seen, want) {
		t.Errorf("saw %q; want %q", seen, want)
	}
}

func TestSessionResumesFromWhereItWasWelcomedEvenWithNoRecordRead(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	_, first := s.attach(client.AttachOptions{After: protocol.AfterLast})
	first.cut()
	if after := s.accept().hello.After; after != cursor(0) {
		t.Errorf("resumed after %q, which skips what came meanwhile", after)
	}
}

func TestSessionDeliversNoGapRepeatOrHalfMessage(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*scripted){
		"gap":    func(c *scripted) { c.send(record(3)) },
		"repeat": func(c *scripted) { c.send(record(1)) },
		"junk":   func(c *scripted) { check(c.t, c.ws.Write(c.ctx, websocket.MessageText, []byte("junk"))) },
		"half": func(c *scripted) {
			w, err := c.ws.Writer(c.ctx, websocket.MessageText)
			check(c.t, err)
			_, err = w.Write([]byte(`{"op":"record","seq":2,"cursor":"c2","time":"2026-01-01T00:00:00Z","kind":"frame","frame":{"a":{}}`))
			check(c.t, err)
			// The pong proves that the fragment has been read.
			c.ws.CloseRead(c.ctx)
			check(c.t, c.ws.Ping(c.ctx))
			c.cut()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScript(t)
			session, first := s.attach(client.AttachOptions{})
			first.send(record(1))
			fault(first)
			second := s.accept()
			if second.hello.After != cursor(1) {
				t.Fatalf("resumed after %q", second.hello.After)
			}
			second.welcome(1)
			second.send(record(2))
			expectRecords(t, session, 1, 2)
		})
	}
}

func TestSessionResendsOnlyUnansweredOperationsInOrder(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	session, first := s.attach(client.AttachOptions{})
	var pending []*client.Pending
	for _, text := range []string{"one", "two", strings.Repeat("three", 1<<16), "four"} {
		p, err := session.Enqueue(bounded(t), client.Prompt(text))
		check(t, err)
		pending = append(pending, p)
		expect[*protocol.Command](first)
	}
	first.send(&protocol.Accepted{Key: pending[0].Key(), Seq: 5}, &protocol.Error{Code: protocol.CodeBusy, Key: pending[1].Key()})
	if _, err := pending[1].Wait(bounded(t)); protocol.CodeOf(err) != protocol.CodeBusy {
		t.Fatalf("the refused operation gave %v", err)
	}
	first.cut()

	second := s.accept()
	second.welcome(0)
	for _, p := range pending[2:] {
		if got := expect[*protocol.Command](second); got.Key != p.Key() {
			t.Fatalf("resent %q; want %q", got.Key, p.Key())
		}
		second.send(&protocol.Accepted{Key: p.Key(), Duplicate: true})
		if accepted, err := p.Wait(bounded(t)); err != nil || !accepted.Duplicate {
			t.Fatalf("got %+v, %v", accepted, err)
		}
	}
}

func TestSendThatIsGivenUpIsNotSentLater(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	session, first := s.attach(client.AttachOptions{})
	ctx, giveUp := context.WithCancel(bounded(t))
	sent := later(func() error { _, err := session.Send(ctx, client.Prompt("stale")); return err })
	expect[*protocol.Command](first)
	giveUp()
	if err := <-sent; !errors.Is(err, context.Canceled) {
		t.Fatalf("Send gave %v", err)
	}
	first.cut()

	second := s.accept()
	second.welcome(0)
	operation := &protocol.Release{}
	_, err := session.Enqueue(bounded(t), operation)
	check(t, err)
	if got := expect[*protocol.Release](second); got.Key == "" || operation.Key != "" {
		t.Errorf("sent the key %q and left %q in the caller's value", got.Key, operation.Key)
	}
}

func TestSessionEndsForGoodAfterItsLastRecord(t *testing.T) {
	t.Parallel()
	endings := map[protocol.Code]protocol.Message{
		protocol.CodeClosed:   &protocol.Bye{Reason: protocol.ByeClosed},
		protocol.CodeArchived: &protocol.Bye{Reason: protocol.ByeArchived},
	}
	for _, code := range []protocol.Code{
		protocol.CodeFenced, protocol.CodeReplaced, protocol.CodeUnauthorized,
		protocol.CodeCursorTrimmed, protocol.CodeCursorFuture, protocol.CodeCursorForeign, protocol.CodeCursorDiverged,
	} {
		endings[code] = &protocol.Error{Code: code, Final: true}
	}
	for code, ending := range endings {
		t.Run(string(code), func(t *testing.T) {
			t.Parallel()
			session, conn := newScript(t).attach(client.AttachOptions{Instance: "chosen"})
			pending, err := session.Enqueue(bounded(t), client.Abort())
			check(t, err)
			conn.send(record(1), ending)

			_, waitErr := pending.Wait(bounded(t))
			expectRecords(t, session, 1, 1)
			_, nextErr := session.Next(bounded(t))
			_, sendErr := session.Send(bounded(t), client.Abort())
			for _, err := range []error{waitErr, nextErr, sendErr} {
				if protocol.CodeOf(err) != code {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestSessionReplacesAConnectionThatAnswersNoPing(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	var lost error
	// The scripted side answers pings only while it reads.
	session, _ := s.attach(client.AttachOptions{PingInterval: 20 * time.Millisecond, OnDisconnect: func(err error) { lost = err }})
	second := s.accept()
	second.send(&protocol.Welcome{After: cursor(0)}, record(1))
	expectRecords(t, session, 1, 1)
	if !strings.Contains(fmt.Sprint(lost), "silent") {
		t.Errorf("the loss was reported as %v", lost)
	}
}

func TestSendGetsItsAnswerFromBehindAFullBuffer(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	session, first := s.attach(client.AttachOptions{BufferBytes: 1})
	for seq := range uint64(3) {
		first.send(record(seq + 1))
	}
	sent := later(func() error { _, err := session.Send(bounded(t), &protocol.Close{}); return err })
	first.send(&protocol.Accepted{Key: expect[*protocol.Close](first).Key}, record(4), &protocol.Bye{Reason: protocol.ByeClosed})
	check(t, <-sent)

	second := s.accept()
	if second.hello.After != cursor(1) {
		t.Fatalf("resumed after %q, so more than one message was buffered", second.hello.After)
	}
	second.welcome(1)
	second.send(record(2), record(3), record(4))
	expectRecords(t, session, 1, 4)
	if _, err := session.Next(bounded(t)); protocol.CodeOf(err) != protocol.CodeClosed {
		t.Errorf("after the skipped records came %v; want the bye", err)
	}
}

func TestAcksAreCoalescedPrecedeOperationsAndSurviveLossAndClose(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	session, first := s.attach(client.AttachOptions{})
	const last = 10000
	for seq := range uint64(last) {
		check(t, session.Ack(record(seq+1)))
	}
	check(t, session.Ack(record(5)))
	_, err := session.Enqueue(bounded(t), &protocol.Release{})
	check(t, err)
	count := 1
	for expect[*protocol.Ack](first).Cursor != cursor(last) {
		count++
	}
	if count > last/10 {
		t.Errorf("%d acks were sent", count)
	}
	expect[*protocol.Release](first)
	first.cut()

	second := s.accept()
	second.welcome(0)
	if got := expect[*protocol.Ack](second).Cursor; got != cursor(last) {
		t.Errorf("the new connection was told %q", got)
	}
	expect[*protocol.Release](second)
	check(t, session.Ack(record(last+1)))
	closed := later(session.Close)
	if got := expect[*protocol.Ack](second).Cursor; got != cursor(last+1) {
		t.Errorf("the last ack is %q", got)
	}
	if _, _, err := second.ws.Read(second.ctx); websocket.CloseStatus(err) != websocket.StatusNormalClosure {
		t.Errorf("the connection ended with %v", err)
	}
	check(t, <-closed)
	if _, err := session.Next(bounded(t)); !errors.Is(err, client.ErrDetached) {
		t.Errorf("Next gave %v", err)
	}
}

func TestARefusedAckIsReportedOnceAndSentAgain(t *testing.T) {
	t.Parallel()
	session, conn := newScript(t).attach(client.AttachOptions{})
	check(t, session.Ack(record(1)))
	expect[*protocol.Ack](conn)
	conn.send(&protocol.Error{Code: protocol.CodeJournalFull}, record(1))
	expectRecords(t, session, 1, 1)
	if err := session.Ack(record(1)); protocol.CodeOf(err) != protocol.CodeJournalFull {
		t.Errorf("Ack gave %v", err)
	}
	if again := expect[*protocol.Ack](conn); again.Cursor != cursor(1) {
		t.Errorf("got the ack %s", again.Cursor)
	}
	check(t, session.Ack(record(2)))
}

func TestWhatTheBridgeCouldNotAnswerIsRefusedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	session, _ := newScript(t).attach(client.AttachOptions{})
	for name, operation := range map[string]protocol.Message{
		"nothing":        nil,
		"a hello":        &protocol.Hello{},
		"no frame":       &protocol.Command{},
		"null":           &protocol.Command{Frame: []byte("null")},
		"broken JSON":    &protocol.Command{Frame: []byte(`{"a"`)},
		"a long key":     &protocol.Open{Key: protocol.Key(strings.Repeat("k", protocol.MaxNameBytes+1))},
		"a key of bytes": &protocol.Open{Key: "\xff"},
	} {
		if _, err := session.Enqueue(bounded(t), operation); protocol.CodeOf(err) != protocol.CodeBadRequest {
			t.Errorf("%s gave %v", name, err)
		}
	}
	_, err := session.Enqueue(bounded(t), &protocol.Command{Frame: make([]byte, protocol.MaxFrameBytes+1)})
	if protocol.CodeOf(err) != protocol.CodeTooLarge {
		t.Errorf("a frame past the limit gave %v", err)
	}
}

func TestAttachWaitsForTheBridgeOnlyWhenAskedTo(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	attach := func(wait bool) <-chan error {
		return later(func() error {
			_, err := s.client.Attach(bounded(t), client.AttachOptions{WaitForBridge: wait})
			return err
		})
	}
	once := attach(false)
	s.accept().send(&protocol.Error{Code: protocol.CodeUnavailable, Final: true})
	if err := <-once; protocol.CodeOf(err) != protocol.CodeUnavailable {
		t.Errorf("got %v", err)
	}
	patient := attach(true)
	s.accept().send(&protocol.Error{Code: protocol.CodeUnavailable, Final: true})
	s.accept().send(&protocol.Error{Code: protocol.CodeFenced, Final: true})
	if err := <-patient; protocol.CodeOf(err) != protocol.CodeFenced {
		t.Errorf("got %v", err)
	}
}

func TestSessionFollowsATokenThatIsReplacedInItsFolder(t *testing.T) {
	t.Parallel()
	s, dir := newScript(t), t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "url"), []byte(s.url+"\n"), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "token"), []byte("old\n"), 0o600))
	var err error
	s.client, err = client.FromSecretDir(dir)
	check(t, err)
	_, first := s.attach(client.AttachOptions{})
	check(t, os.WriteFile(filepath.Join(dir, "token"), []byte("new\n"), 0o600))
	first.send(&protocol.Error{Code: protocol.CodeUnauthorized, Final: true})
	if got := s.accept().hello.Token; first.hello.Token != "old" || got != "new" {
		t.Errorf("the tokens were %q and %q", first.hello.Token, got)
	}
}

func TestCallEndsWhenNoResponseIsToCome(t *testing.T) {
	t.Parallel()
	event := func(e protocol.Event) *protocol.Record {
		return &protocol.Record{Seq: 1, Kind: protocol.KindEvent, Event: e}
	}
	accepted := &protocol.Accepted{Key: "k"}
	for fate, answers := range map[protocol.Fate][]protocol.Message{
		protocol.FateNotDelivered: {accepted, event(&protocol.CommandResolved{Key: "k", Fate: protocol.FateNotDelivered})},
		protocol.FateDelivered:    {accepted, event(&protocol.FrameDropped{Key: "k"})},
		protocol.FateUnknown:      {&protocol.Accepted{Key: "k", Duplicate: true, Fate: protocol.FateUnknown}},
	} {
		session, conn := newScript(t).attach(client.AttachOptions{})
		called := later(func() error {
			_, err := session.Call(bounded(t), &protocol.Command{Key: "k", Frame: []byte("{}")}, nil)
			return err
		})
		expect[*protocol.Command](conn)
		conn.send(answers...)
		err := <-called
		if failure, ok := errors.AsType[*client.NoResponseError](err); !ok || failure.Fate != fate {
			t.Errorf("got %v; want the fate %s", err, fate)
		}
	}
}

func BenchmarkReplay(b *testing.B) {
	const recordBytes, perBatch = 420, 600
	padded := record(1_000_000_000)
	padded.Cursor, padded.Time, padded.Turn = "0123456789abcdef.0123456789abcdef.1000000000", time.Now(), 1
	padded.Frame = fmt.Appendf(nil, `{"delta":%q}`, strings.Repeat("x", recordBytes-len(batch(b, padded))+3))
	line := append(batch(b, padded), '\n')
	message := slices.Repeat(line, perBatch)

	s := newScript(b)
	s.start = padded.Seq
	session, conn := s.attach(client.AttachOptions{})
	b.ReportAllocs()
	b.ResetTimer()
	written := later(func() error {
		for seq := 0; seq < b.N; {
			for i := range perBatch {
				seq++
				// Numbered in place, to keep the sender's cost out of the figure.
				for at, n := i*len(line)+len(`{"op":"record","seq":1000000000`)-1, seq; n > 0; at, n = at-1, n/10 {
					message[at] = byte('0' + n%10)
				}
			}
			if err := conn.ws.Write(conn.ctx, websocket.MessageText, message); err != nil {
				return err
			}
		}
		return nil
	})
	for range b.N {
		_, err := session.Next(conn.ctx)
		if err != nil {
			b.Fatal(err)
		}
	}
	check(b, <-written)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
}
