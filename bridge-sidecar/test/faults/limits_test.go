package faults

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// sendPadded sends a command whose frame has exactly size bytes. It streams them, since the race
// detector makes large strings dear.
func sendPadded(t *testing.T, raw *bt.Raw, key string, size int) {
	const head, tail = `{"type":"get_state","padding":"`, `"}`
	message, err := raw.Conn.Writer(t.Context(), websocket.MessageText)
	bt.Must(t, err)
	bt.Must(t, errorOf(fmt.Fprintf(message, `{"op":"command","key":%q,"frame":%s`, key, head)))
	piece := bytes.Repeat([]byte("x"), 64<<10)
	for left := size - len(head) - len(tail); left > 0; left -= len(piece) {
		bt.Must(t, errorOf(message.Write(piece[:min(left, len(piece))])))
	}
	bt.Must(t, errorOf(fmt.Fprint(message, tail, "}")))
	bt.Must(t, message.Close())
}

func TestACommandAtTheLimitPassesAndOnePastItIsRefused(t *testing.T) {
	t.Parallel()
	received := filepath.Join(t.TempDir(), "received")
	b := bt.Start(t, bt.Options{StandIn: true, Fast: true, Env: []string{"STANDIN_LOG=" + received}, Flags: []string{"--ping-interval", "1h"}})
	raw, welcome := b.Greet(protocol.Hello{Role: protocol.RoleWriter, Instance: "i"})
	bt.Equal(t, "the stated limit", welcome.Limits.MaxFrameBytes, protocol.MaxFrameBytes)
	sendPadded(t, raw, "past", protocol.MaxFrameBytes+1)
	bt.Equal(t, "the refused key", raw.Refusal(protocol.CodeTooLarge).Key, "past")

	sendPadded(t, raw, "at", protocol.MaxFrameBytes)
	bt.Eventually(t, "Pi to get all of the command", func() bool {
		info, err := os.Stat(received)
		return err == nil && info.Size() > protocol.MaxFrameBytes
	})
	// Pi could not answer a frame that was not whole.
	b.AwaitState("Pi's response", func(s *protocol.State) bool { return len(s.Commands) == 0 })
	bt.Succeeded(t, bt.Attach(t, b.Client, client.AttachOptions{Role: protocol.RoleWriter, After: protocol.AfterLast}).Run("hello"))
}

func TestBadMessagesAreRefusedAndTheConnectionGoesOn(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{StandIn: true, Fast: true})
	raw, _ := b.Greet(protocol.Hello{Role: protocol.RoleWriter, Instance: "i"})
	long := strings.Repeat("n", protocol.MaxNameBytes+1)
	deep := strings.Repeat("[", protocol.MaxDepth) + strings.Repeat("]", protocol.MaxDepth)
	for _, c := range []struct {
		text string
		code protocol.Code
		key  protocol.Key
	}{
		{`not JSON`, protocol.CodeBadRequest, ""},
		{`{}`, protocol.CodeBadRequest, ""},
		{`{"op":"novelty","key":"k"}`, protocol.CodeBadRequest, "k"},
		{`{"op":"hello","role":"writer"}`, protocol.CodeBadRequest, ""},
		{`{"op":"command","frame":{}}`, protocol.CodeBadRequest, ""},
		{`{"op":"command","key":"k"}`, protocol.CodeBadRequest, "k"},
		{`{"op":"command","key":"k","frame":{"id":"` + long + `"}}`, protocol.CodeBadRequest, "k"},
		{`{"op":"command","key":"k","frame":{"a":` + deep + `}}`, protocol.CodeTooLarge, "k"},
		{`{"op":"revert","key":"k","turn":"one"}`, protocol.CodeBadRequest, "k"},
		{`{"op":"launch","key":"k","args":["` + strings.Repeat("a", protocol.MaxLaunchBytes+1) + `"]}`, protocol.CodeTooLarge, "k"},
	} {
		raw.SendText(c.text)
		if refusal := raw.Refusal(c.code); refusal.Key != c.key || refusal.Final {
			t.Fatalf("%.80s gave %+v", c.text, refusal)
		}
	}
	raw.Send(&protocol.Command{Key: protocol.Key(long), Frame: []byte("{}")})
	raw.Refusal(protocol.CodeBadRequest)
	raw.Send(&protocol.Command{Key: "k", Frame: client.Prompt("hello").Frame})
	bt.Succeeded(t, b.Observe("").AwaitTurn())
}

func TestABadHelloIsRefusedByName(t *testing.T) {
	t.Parallel()
	b := start(t)
	for text, code := range map[string]protocol.Code{
		`not JSON`:                       protocol.CodeBadRequest,
		`{"op":"ack"}`:                   protocol.CodeBadRequest,
		`{"op":"hello"}`:                 protocol.CodeBadRequest,
		`{"op":"hello","role":"writer"}`: protocol.CodeBadRequest,
		`{"op":"hello","role":"writer","instance":"i","generation":-1}`:                                   protocol.CodeBadRequest,
		`{"op":"hello","role":"observer","client":"` + strings.Repeat("c", protocol.MaxHelloBytes) + `"}`: protocol.CodeTooLarge,
	} {
		raw := b.Dial()
		raw.SendText(text)
		bt.Equal(t, "the refusal is final", raw.Refusal(code).Final, true)
	}
	bt.Equal(t, "the generation", b.State().Writer.Generation, 0)
}

func TestPastTheConnectionLimitOnlyTheWriterAndTheManagerGetIn(t *testing.T) {
	t.Parallel()
	// These observers answer no pings.
	b := bt.New(t, bt.Options{StandIn: true, Pod: true, Fast: true, Flags: []string{"--ping-interval", "1h"}})
	b.Start()
	var last *bt.Raw
	for range protocol.MaxConnections {
		last, _ = b.Greet(protocol.Hello{Role: protocol.RoleObserver, Token: bt.ObserverToken, After: protocol.AfterLast})
	}
	bt.Refusal(t, attachError(t, b.Observer, client.AttachOptions{}), protocol.CodeTooManyConnections)
	for _, err := range b.Observer.Records(bt.Context(t), client.RecordsQuery{Follow: true}) {
		bt.Refusal(t, err, protocol.CodeTooManyConnections)
	}
	b.Writer().Send(&protocol.Release{})
	bt.Must(t, errorOf(b.Manager.State(bt.Context(t))))

	bt.Must(t, last.Conn.CloseNow())
	bt.Eventually(t, "the place to be free", func() bool { return attachError(t, b.Observer, client.AttachOptions{}) == nil })
}

func TestSocketsThatNeverSayHelloKeepNobodyOut(t *testing.T) {
	t.Parallel()
	b := start(t)
	attached := b.Writer()
	for range protocol.MaxConnections + 1 {
		b.Dial()
	}
	bt.Succeeded(t, attached.Run("one"))
	bt.Equal(t, "the writer's connections", len(attached.Welcomes), 1)
	bt.Succeeded(t, b.Writer().Run("two"))
}

func TestPastTheCommandLimitAnAbortStillWorks(t *testing.T) {
	t.Parallel()
	b := start(t)
	w := b.Writer()
	hang(w, "hang")
	var err error
	queued := -1
	for ; err == nil && queued <= protocol.MaxUnresolvedCommands; queued++ {
		_, err = w.Session.Send(bt.Context(t), bt.Command(`{"type":"follow_up","message":"m"}`))
	}
	bt.Refusal(t, err, protocol.CodeTooManyCommands)
	bt.Equal(t, "queued commands", queued, protocol.MaxUnresolvedCommands)
	w.Send(client.Abort())
	bt.Ended(t, w.AwaitTurn(), protocol.OutcomeAborted, protocol.ReasonAborted)
	bt.Succeeded(t, w.Run("hello"))
}

func TestAKeyOlderThanThoseRememberedIsNeverRunAgain(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{StandIn: true, Fast: true, Flags: withSmallJournal})
	w := b.Writer()
	prompt := client.Prompt("only once")
	w.Send(prompt)
	w.AwaitTurn()
	const round = 64
	for range 2*protocol.RememberedKeys/round + 1 {
		for range round - 1 {
			bt.Must(t, errorOf(w.Session.Enqueue(bt.Context(t), bt.Command(`{"type":"get_commands"}`))))
		}
		w.Call(bt.Command(`{"type":"get_commands"}`))
		w.Ack()
	}
	b.KillBridge()
	b.StartBridge()

	bt.Equal(t, "the answer", w.Send(prompt), &protocol.Accepted{Key: prompt.Key, Duplicate: true, Fate: protocol.FateUnknown})
	bt.Equal(t, "the next turn", w.Run("next").Number, 2)
	bt.Equal(t, "times that Pi got the prompt", strings.Count(b.StandInInput(), "only once"), 1)
}

func TestTheBridgeDropsAWriterThatAnswersNoPing(t *testing.T) {
	t.Parallel()
	b := startPod(t, "--ping-interval", "500ms")
	// It reads nothing after the welcome, and so answers nothing.
	_, welcome := b.Greet(protocol.Hello{Role: protocol.RoleWriter, Token: bt.WriterToken, Instance: "i"})
	bt.Equal(t, "the stated interval", welcome.Limits.PingIntervalMillis, 500)
	b.AwaitState("the writer to be gone", func(s *protocol.State) bool { return s.Writer.Generation == 1 && !s.Writer.Connected })
}
