package faults

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func writerAs(instance string, generation protocol.Generation) client.AttachOptions {
	return client.AttachOptions{Role: protocol.RoleWriter, Instance: instance, Generation: generation}
}

func TestATakeoverFencesTheOldWriterAcrossRestarts(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	old := bt.Attach(t, b.Client, writerAs("old", 0))
	hang(old, "hang")
	current := bt.Attach(t, b.Client, writerAs("current", 0))
	bt.Equal(t, "the generation", current.Session.Welcome().Generation, 2)
	bt.Equal(t, "the active turn", current.Session.Welcome().State.ActiveTurn.Number, 1)
	bt.Refusal(t, old.AwaitEnd(), protocol.CodeFenced)
	old.Refused(client.Abort(), protocol.CodeFenced)

	b.KillAll()
	b.Start()
	for _, stale := range []client.AttachOptions{writerAs("old", 0), writerAs("old", 1), writerAs("old", 9), writerAs("new", 1), writerAs("new", 2)} {
		bt.Refusal(t, attachError(t, b.Client, stale), protocol.CodeFenced)
	}
	b.AwaitPiAfter(1)
	bt.Equal(t, "the generation of the writer that reconnected", current.Run("hello").Generation, 2)
	bt.Equal(t, "a generation that is asked for", bt.Attach(t, b.Client, writerAs("new", 40)).Session.Welcome().Generation, 40)
	bt.Refusal(t, attachError(t, b.Client, writerAs("huge", protocol.MaxGeneration+1)), protocol.CodeBadRequest)
}

func TestNoCommandOfASupersededWriterGetsThroughItsOpenConnection(t *testing.T) {
	t.Parallel()
	b := start(t)
	zombie, _ := b.Greet(protocol.Hello{Role: protocol.RoleWriter, Instance: "zombie"})
	stop, flooded := context.WithCancel(t.Context())
	var flood sync.WaitGroup
	flood.Go(func() {
		for i := 0; i < 200 && stop.Err() == nil; i++ {
			// This fails once the bridge has hung up.
			_ = zombie.Conn.Write(stop, websocket.MessageText, fmt.Appendf(nil, `{"op":"command","key":"z%d","frame":{"type":"get_state"}}`, i))
		}
	})
	zombie.Answer()
	w := b.Writer()
	_ = zombie.Conn.Write(stop, websocket.MessageText, []byte(`{"op":"command","key":"late","frame":{"type":"prompt","message":"from the zombie"}}`))
	flooded()
	flood.Wait()

	bt.Succeeded(t, w.Run("hello"))
	bt.Must(t, bt.CheckJournal(w.Records))
	bt.Equal(t, "Pi heard from the zombie", strings.Contains(b.StandInInput(), "from the zombie"), false)
}

func TestAWritersNewConnectionReplacesItsOld(t *testing.T) {
	t.Parallel()
	b := start(t)
	first, _ := b.Greet(protocol.Hello{Role: protocol.RoleWriter, Instance: "same"})
	second := bt.Attach(t, b.Client, writerAs("same", 1))
	bt.Equal(t, "the refusal is final", first.Refusal(protocol.CodeReplaced).Final, true)
	bt.Equal(t, "the generation", second.Run("hello").Generation, 1)
	bt.Equal(t, "the writer is connected", b.State().Writer.Connected, true)
}

func TestAFenceEndsTheWriterAndCanRevokeItsToken(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	ctx, w := bt.Context(t), b.Writer()
	for range 2 {
		state, err := b.Client.Fence(ctx, protocol.FenceRequest{Generation: new(protocol.Generation(1))})
		bt.Must(t, err)
		bt.Equal(t, "the generation", state.Writer.Generation, 2)
	}
	bt.Refusal(t, w.AwaitEnd(), protocol.CodeFenced)

	bt.Must(t, errorOf(b.Client.Fence(ctx, protocol.FenceRequest{RevokeToken: true})))
	b.KillBridge()
	b.StartBridge()
	bt.Refusal(t, attachError(t, b.Client, writerAs("", 0)), protocol.CodeUnauthorized)
	const fresh = "a-new-writer-token-0123456789abcdef"
	b.Credentials.Write("writer-token", []byte(fresh))
	bt.Eventually(t, "the new token to work", func() bool { return attachError(t, b.ClientWith(fresh), writerAs("", 0)) == nil })
}

func TestAReplacedTokenEndsItsOpenConnectionsAndNoOthers(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	writer, _ := b.Greet(protocol.Hello{Role: protocol.RoleWriter, Token: bt.WriterToken, Instance: "leaked"})
	reader, _ := b.Greet(protocol.Hello{Role: protocol.RoleObserver, Token: bt.WriterToken})
	bystander := bt.Attach(t, b.Observer, client.AttachOptions{})
	web, base := b.HTTP()
	request, err := http.NewRequestWithContext(bt.Context(t), http.MethodGet, base+protocol.PathRecords+"?follow=true", nil)
	bt.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+bt.WriterToken)
	stream, err := web.Do(request)
	bt.Must(t, err)
	defer stream.Body.Close()
	bt.Equal(t, "the stream's status", stream.StatusCode, http.StatusOK)

	const fresh = "a-new-writer-token-0123456789abcdef"
	b.Credentials.Write("writer-token", []byte(fresh))
	for _, raw := range []*bt.Raw{writer, reader} {
		bt.Equal(t, "the refusal is final", raw.Refusal(protocol.CodeUnauthorized).Final, true)
	}
	streamed, _ := io.ReadAll(stream.Body)
	bt.Mentions(t, string(streamed), string(protocol.CodeUnauthorized))

	bt.Succeeded(t, bt.Attach(t, b.ClientWith(fresh), writerAs("", 0)).Run("hello"))
	bt.Succeeded(t, bystander.AwaitTurn())
	bt.Equal(t, "the observer's connections", len(bystander.Welcomes), 1)
}

func TestEachTokenMayDoOnlyItsPart(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	ctx := bt.Context(t)
	for _, token := range []string{"", "wrong", bt.WriterToken + "x"} {
		bt.Refusal(t, errorOf(b.ClientWith(token).State(ctx)), protocol.CodeUnauthorized)
		bt.Refusal(t, attachError(t, b.ClientWith(token), client.AttachOptions{}), protocol.CodeUnauthorized)
	}
	for _, err := range []error{
		attachError(t, b.Observer, writerAs("", 0)),
		errorOf(b.Observer.Submit(ctx, protocol.SubmitRequest{Name: "n", Prompt: "p"})),
		errorOf(b.Observer.Fence(ctx, protocol.FenceRequest{})),
		errorOf(b.Observer.CloseSession(ctx)),
		errorOf(managerclient.Wrap(b.Client).SetSettings(ctx, protocol.Settings{})),
		errorOf(managerclient.Wrap(b.Client).Suspend(ctx, protocol.SuspendRequest{})),
		errorOf(managerclient.Wrap(b.Client).Fork(ctx, managerclient.ForkQuery{})),
	} {
		bt.Refusal(t, err, protocol.CodeForbidden)
	}
	observer, welcome := b.Greet(protocol.Hello{Role: protocol.RoleObserver, Token: bt.WriterToken})
	for _, message := range []protocol.Message{client.Prompt("from an observer"), &protocol.Ack{Cursor: welcome.Last}, &protocol.Archive{Key: "k"}} {
		observer.Send(message)
		observer.Refusal(protocol.CodeForbidden)
	}
	state := b.State()
	if state.Writer.Generation != 0 || state.LastTurn != 0 || state.Journal.Held || state.Lifecycle != protocol.LifecycleOpen {
		t.Errorf("something got through: %+v", state)
	}
}

func TestANewCertificateIsServedWithoutARestart(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	w := b.Writer()
	b.Credentials.Renew()
	renewed := b.ClientWith(bt.ObserverToken)
	bt.Eventually(t, "the new certificate", func() bool { return errorOf(renewed.State(bt.Context(t))) == nil })
	bt.Succeeded(t, w.Run("hello"))
	bt.Equal(t, "the writer's connections", len(w.Welcomes), 1)
}

func TestASecondBridgeRefusesAndChangesNothing(t *testing.T) {
	t.Parallel()
	for name, begin := range map[string]func(*testing.T, ...string) *bt.Bridge{"run": start, "pod": startPod} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := begin(t)
			w := b.Writer()
			w.Run("hello")
			// A stopped bridge keeps its lock and writes nothing of its own.
			b.SignalBridge(syscall.SIGSTOP)
			before := contents(t, b.Dir)
			second := b.Spawn(b.BridgeArgs()...)
			if second.Wait() == 0 {
				t.Error("the second bridge exited with status 0")
			}
			bt.Mentions(t, second.Output(), "another", b.Dir)
			bt.Equal(t, "the folder is unchanged", maps.Equal(contents(t, b.Dir), before), true)
			b.SignalBridge(syscall.SIGCONT)
			bt.Succeeded(t, b.Writer().Run("the first still serves"))

			b.KillBridge()
			b.StartBridge()
			bt.Succeeded(t, b.Writer().Run("and so does its successor"))
			bt.Equal(t, "Pi's starts", b.State().Pi.Process, 1)
		})
	}
}

func TestTheRunSocketIsPrivate(t *testing.T) {
	t.Parallel()
	info, err := os.Stat(filepath.Join(start(t).Dir, protocol.SocketName))
	bt.Must(t, err)
	bt.Equal(t, "what others may do", info.Mode().Perm()&0o077, 0)
}
