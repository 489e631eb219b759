package faults

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestASupersededWriterChangesNothingOnAnyRoute(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	ctx, old := bt.Context(t), b.ClientWith(bt.WriterToken)
	bt.Attach(t, old, client.AttachOptions{Role: protocol.RoleWriter}).Run("one")
	w := b.Writer()
	w.Prompt("dialog")
	dialog := bt.AwaitEvent[*protocol.DialogOpened](w)
	answer := protocol.Answer{DialogID: dialog.ID, Confirmed: new(true)}

	for route, err := range map[string]error{
		"submit":  errorOf(old.Submit(ctx, protocol.SubmitRequest{Name: "late", Prompt: "late"})),
		"abort":   errorOf(old.Abort(ctx, protocol.AbortRequest{})),
		"answer":  errorOf(old.Answer(ctx, answer)),
		"fence":   errorOf(old.Fence(ctx, protocol.FenceRequest{RevokeToken: true})),
		"revert":  errorOf(old.Revert(ctx, protocol.Revert{})),
		"release": errorOf(old.Release(ctx)),
		"close":   errorOf(old.CloseSession(ctx)),
		"open":    errorOf(old.OpenSession(ctx)),
		"archive": errorOf(old.ArchiveSession(ctx)),
		"import":  errorOf(old.Import(ctx, strings.NewReader("{}"))),
	} {
		bt.Equal(t, "the answer to "+route, protocol.CodeOf(err), protocol.CodeFenced)
	}
	state, err := old.State(ctx)
	bt.Must(t, err)
	if state.Lifecycle != protocol.LifecycleOpen || state.Writer.Generation != 2 || len(state.Dialogs) != 1 || !state.Journal.Held {
		t.Fatalf("the state is %+v", state)
	}

	bt.Must(t, errorOf(b.Client.Answer(ctx, answer)))
	bt.Succeeded(t, w.AwaitTurn())
	administrator := b.ClientWith(bt.WriterToken)
	bt.Must(t, errorOf(administrator.Release(ctx)))
	bt.Attach(t, old, client.AttachOptions{Role: protocol.RoleWriter})
	bt.Must(t, errorOf(old.Fence(ctx, protocol.FenceRequest{})))
	bt.Must(t, errorOf(old.CloseSession(ctx)))
}

func TestAGenerationThatIsNoNumberIsRefused(t *testing.T) {
	t.Parallel()
	b := start(t)
	web, base := b.HTTP()
	response, err := web.Post(base+protocol.PathClose+"?generation=mine", "", nil)
	bt.Must(t, err)
	defer response.Body.Close()
	bt.Equal(t, "the status", response.StatusCode, http.StatusBadRequest)
	bt.Equal(t, "the lifecycle", b.State().Lifecycle, protocol.LifecycleOpen)
}

func TestAWriterThatIsFencedDuringItsImportImportsNothing(t *testing.T) {
	t.Parallel()
	source := start(t)
	source.Writer().Run("one")
	ctx := bt.Context(t)
	export, err := source.Observer.Export(ctx, client.ExportQuery{})
	bt.Must(t, err)
	defer export.Close()
	file, err := io.ReadAll(export)
	bt.Must(t, err)

	b := start(t)
	b.Writer()
	body, upload := io.Pipe()
	imported := make(chan error, 1)
	go func() { imported <- errorOf(b.Client.Import(ctx, body)) }()
	// More than any buffer holds, so the bridge has begun to read.
	bt.Must(t, errorOf(upload.Write(append(file, strings.Repeat("\n", 2<<20)...))))
	bt.Must(t, errorOf(b.Manager.Fence(ctx, protocol.FenceRequest{})))
	bt.Must(t, upload.Close())
	bt.Refusal(t, <-imported, protocol.CodeFenced)
	bt.Equal(t, "the last turn", b.State().LastTurn, 0)

	state, err := b.Manager.Import(ctx, strings.NewReader(string(file)))
	bt.Must(t, err)
	bt.Equal(t, "the last turn after another import", state.LastTurn, 1)
}

func TestObserversKeepOutNoneOfTheWritersCalls(t *testing.T) {
	t.Parallel()
	for name, pod := range map[string]bool{"run": false, "pod": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// These observers answer no ping.
			b := bt.Start(t, bt.Options{StandIn: true, Pod: pod, Flags: []string{"--ping-interval", "1h"}})
			for range protocol.MaxConnections {
				b.Greet(protocol.Hello{Role: protocol.RoleObserver, Token: bt.WriterToken, After: protocol.AfterLast})
			}
			bt.Refusal(t, attachError(t, b.Client, client.AttachOptions{}), protocol.CodeTooManyConnections)

			ctx := bt.Context(t)
			bt.Succeeded(t, b.Writer().Run("hello"))
			for _, c := range []*client.Client{b.Client, b.Manager.Client} {
				bt.Must(t, errorOf(c.State(ctx)))
				bt.Must(t, errorOf(c.Entries(ctx, client.EntriesQuery{})))
				for _, err := range c.WatchState(ctx) {
					bt.Must(t, err)
					break
				}
			}
		})
	}
}

func submitAndWait(t *testing.T, b *bt.Bridge, name string) {
	t.Helper()
	before := b.AwaitState("rest", func(s *protocol.State) bool { return !s.IdleSince.IsZero() }).EndedTurns
	bt.Must(t, errorOf(b.Manager.Submit(bt.Context(t), protocol.SubmitRequest{Name: name, Prompt: bulkyTurn})))
	b.AwaitState("the turn to end", func(s *protocol.State) bool { return s.EndedTurns > before })
	turn, err := b.Manager.Submission(bt.Context(t), name)
	bt.Must(t, err)
	bt.Succeeded(t, turn)
}

func TestSubmittedTurnsNeverWaitForAWriterThatIsGone(t *testing.T) {
	t.Parallel()
	for name, work := range map[string]func(*testing.T, *bt.Bridge, *bt.Peer){
		"it left room": func(_ *testing.T, _ *bt.Bridge, w *bt.Peer) { w.Run("hello") },
		"it left the journal full": func(t *testing.T, b *bt.Bridge, w *bt.Peer) {
			limit := func(bytes int64) {
				bt.Must(t, errorOf(b.Manager.SetSettings(bt.Context(t), protocol.Settings{JournalMaxBytes: bytes})))
			}
			limit(8 * smallJournal)
			for range 6 {
				w.Run(bulkyTurn)
			}
			limit(smallJournal)
			b.AwaitState("a full journal at rest", func(s *protocol.State) bool { return s.Journal.Full != "" && !s.IdleSince.IsZero() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t, withSmallJournal...)
			w := b.Writer()
			work(t, b, w)
			w.Detach()
			b.AwaitState("the writer to be gone", func(s *protocol.State) bool { return !s.Writer.Connected })
			bt.Equal(t, "drops while nobody needs room", b.State().Journal.Drops, 0)
			for i := range 12 {
				submitAndWait(t, b, fmt.Sprint("turn-", i))
			}

			bt.Refusal(t, attachError(t, b.Client, client.AttachOptions{Role: protocol.RoleWriter, After: w.Last().Cursor}), protocol.CodeCursorTrimmed)
			next := b.Writer()
			start := next.Session.Welcome().AfterSeq
			bt.AwaitEvent(next, func(dropped *protocol.RecordsDropped) bool { return dropped.ThroughSeq == start })

			drops := b.State().Journal.Drops
			fill(t, next)
			bt.Equal(t, "drops once a writer is back", awaitFull(b).Journal.Drops, drops)
		})
	}
}
