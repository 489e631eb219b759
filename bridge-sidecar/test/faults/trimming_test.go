package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

const (
	smallJournal = 1 << 20
	// A turn of this script takes about a fifth of a small journal.
	bulkyTurn = "deltas 50 0 4000"
)

var withSmallJournal = []string{"--journal-max-size", "1Mi"}

func awaitFull(b *bt.Bridge) *protocol.State {
	return b.AwaitState("a full journal", func(s *protocol.State) bool { return s.Journal.Full != "" })
}

// fill runs turns, and acknowledges none, until the journal is full.
func fill(t *testing.T, w *bt.Peer) {
	t.Helper()
	for range 20 {
		if _, err := w.Session.Send(bt.Context(t), client.Prompt(bulkyTurn)); protocol.CodeOf(err) == protocol.CodeJournalFull {
			return
		}
		end := w.Await("the turn's end or a full journal", func(r *protocol.Record) bool {
			return r.Event != nil && slices.Contains([]string{"turn_ended", "journal_full"}, r.Event.EventType())
		})
		if _, full := end.Event.(*protocol.JournalFull); full {
			return
		}
	}
	t.Fatal("the journal does not fill")
}

func awaitRoomAndIdleness(b *bt.Bridge) {
	b.AwaitState("room and idleness", func(s *protocol.State) bool { return s.Journal.Full == "" && !s.IdleSince.IsZero() })
}

func TestAcknowledgedRecordsAreTrimmedAndTurnsOutliveThem(t *testing.T) {
	t.Parallel()
	b := start(t, withSmallJournal...)
	w := b.Writer()
	first := w.Run("hello")
	for range 15 {
		w.Ack()
		bt.Succeeded(t, w.Run(bulkyTurn))
	}
	journal := b.State().Journal
	if journal.SizeBytes > smallJournal || journal.Drops != 0 || len(bt.Events[*protocol.JournalFull](w.Records)) > 0 {
		t.Errorf("the journal is %+v", journal)
	}

	b.KillBridge()
	b.StartBridge()
	bt.Refusal(t, attachError(t, b.Client, client.AttachOptions{Role: protocol.RoleWriter, After: first.EndCursor}), protocol.CodeCursorTrimmed)
	bt.Equal(t, "the generation after a refused attachment", b.State().Writer.Generation, 1)
	for _, err := range b.Observer.Records(bt.Context(t), client.RecordsQuery{After: first.EndCursor}) {
		bt.Refusal(t, err, protocol.CodeCursorTrimmed)
	}
	filed, err := b.Observer.Turn(bt.Context(t), 1)
	bt.Must(t, err)
	bt.Equal(t, "the first turn", filed, first)
	bt.Equal(t, "where the next writer starts", b.Writer().AwaitTurn().Number, 16)
}

func TestAFullJournalPausesPiUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	for name, makeRoom := range map[string]func(*testing.T, *bt.Bridge, *bt.Peer){
		"ack":     func(_ *testing.T, _ *bt.Bridge, w *bt.Peer) { w.Ack() },
		"release": func(_ *testing.T, _ *bt.Bridge, w *bt.Peer) { w.Send(&protocol.Release{}) },
		"a higher limit": func(t *testing.T, b *bt.Bridge, _ *bt.Peer) {
			bt.Must(t, errorOf(b.Manager.SetSettings(bt.Context(t), protocol.Settings{JournalMaxBytes: 8 * smallJournal})))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := startPod(t, withSmallJournal...)
			fill(t, b.Writer())
			bt.Equal(t, "the cause", awaitFull(b).Journal.Full, protocol.FullMaxSize)
			b.KillBridge()
			b.StartBridge()

			w := b.Writer()
			bt.Equal(t, "where the replay starts", w.Session.Welcome().AfterSeq, 0)
			w.Refused(client.Prompt("hello"), protocol.CodeJournalFull)
			last := w.Session.Welcome().LastSeq
			w.Await("the end of the replay", func(r *protocol.Record) bool { return r.Seq == last })
			makeRoom(t, b, w)
			awaitRoomAndIdleness(b)
			turns := w.Run("hello").Number - 1
			deltas := slices.DeleteFunc(w.Records, func(r *protocol.Record) bool { return len(r.Frame) != 4000 })
			bt.Equal(t, "deltas", len(deltas), 50*int(turns))
			bt.Equal(t, "drops", b.State().Journal.Drops, 0)
		})
	}
}

func TestATurnLargerThanTheJournalCanStillBeStopped(t *testing.T) {
	t.Parallel()
	for reason, stop := range map[protocol.Reason]protocol.Message{protocol.ReasonAborted: client.Abort(), protocol.ReasonClosed: &protocol.Close{}} {
		t.Run(string(reason), func(t *testing.T) {
			t.Parallel()
			b := start(t, "--journal-max-size", "1Mi", "--stop-grace", "1s")
			w := b.Writer()
			w.Prompt("deltas 5000 0 4000")
			bt.AwaitEvent[*protocol.JournalFull](w)
			w.Ack()
			active := awaitFull(b).ActiveTurn
			bt.Must(t, attachError(t, b.Observer, client.AttachOptions{After: active.StartCursor}))
			w.Send(stop)
			bt.Ended(t, w.AwaitTurn(), protocol.OutcomeAborted, reason)
		})
	}
}

func TestAResponseIsNotHeldUpByTheRecordsThatItsOwnCommandKeeps(t *testing.T) {
	t.Parallel()
	b := start(t, withSmallJournal...)
	w := b.Writer()
	w.Prompt("deltas 400 0 4000 frame 2000000 hang")
	bt.AwaitEvent[*protocol.JournalFull](w)
	// All that Pi has written ahead follows the abort, and its response follows the turn's end.
	w.Send(client.Abort())
	bt.Ended(t, w.AwaitTurn(), protocol.OutcomeAborted, protocol.ReasonAborted)
	w.Ack()
	b.AwaitState("the response", func(s *protocol.State) bool { return len(s.Commands) == 0 })
}

func TestDropOldestKeepsPiGoingAndReportsTheGap(t *testing.T) {
	t.Parallel()
	b := start(t, "--journal-max-size", "1Mi", "--journal-when-full", "DropOldest")
	w := b.Writer()
	w.Call(client.Prompt("deltas 1000 0 4000"))
	w.Detach()
	state := b.AwaitState("the turn to end", func(s *protocol.State) bool { return s.EndedTurns == 1 })
	if state.Journal.Drops == 0 || state.Journal.SizeBytes > 2*smallJournal {
		t.Errorf("the journal is %+v", state.Journal)
	}
	bt.Refusal(t, attachError(t, b.Client, client.AttachOptions{After: w.Last().Cursor}), protocol.CodeCursorTrimmed)

	next := b.Writer()
	bt.Succeeded(t, next.AwaitTurn())
	records := b.Records()
	drops := bt.Events[*protocol.RecordsDropped](records)
	bt.Equal(t, "the end of the reported gap", drops[len(drops)-1].ThroughSeq, records[0].Seq-1)
}

func TestNothingHoldsBackTrimmingUntilAWriterAttaches(t *testing.T) {
	t.Parallel()
	b := start(t, withSmallJournal...)
	for i := range int64(10) {
		bt.Must(t, errorOf(b.Client.Submit(bt.Context(t), protocol.SubmitRequest{Name: fmt.Sprint("turn-", i), Prompt: bulkyTurn})))
		b.AwaitState("the turn to end", func(s *protocol.State) bool { return s.EndedTurns > i })
	}
	if journal := b.State().Journal; journal.Held || journal.Drops != 0 || journal.SizeBytes > smallJournal {
		t.Errorf("the journal is %+v", journal)
	}
}

func TestAnObserverThatStopsReadingHoldsUpNobody(t *testing.T) {
	t.Parallel()
	b := start(t, withSmallJournal...)
	stuck := bt.Attach(t, b.Observer, client.AttachOptions{BufferBytes: 1})
	w := b.Writer()
	for range 30 {
		bt.Succeeded(t, w.Run(bulkyTurn))
		w.Ack()
	}
	bt.Refusal(t, stuck.AwaitEnd(), protocol.CodeCursorTrimmed)
	bt.Equal(t, "what the observer got", stuck.Records, w.Records[:len(stuck.Records)])
}

func TestAWriterThatSendsWithoutReadingMissesNothing(t *testing.T) {
	t.Parallel()
	b := start(t)
	w := bt.Attach(t, b.Client, client.AttachOptions{Role: protocol.RoleWriter, BufferBytes: 16 << 10})
	for turn := range int64(4) {
		w.Prompt("deltas 300 0 4000")
		b.AwaitState("the turn to end", func(s *protocol.State) bool { return s.EndedTurns > turn })
	}
	for range 4 {
		bt.Succeeded(t, w.AwaitTurn())
	}
	b.SameRecords(w.Records)
}

func TestEachKindOfBadCursorHasItsOwnError(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	w := b.Writer()
	early := w.Run("one").EndCursor
	b.KillAll()
	snapshot := filepath.Join(t.TempDir(), "snapshot")
	bt.Must(t, os.CopyFS(snapshot, os.DirFS(b.Dir)))
	b.Start()
	b.AwaitPiAfter(1)
	lost := b.Writer().Run("two").EndCursor

	b.KillAll()
	bt.Must(t, os.RemoveAll(b.Dir))
	bt.Must(t, os.CopyFS(b.Dir, os.DirFS(snapshot)))
	b.Flags = []string{"--generation-floor", "2"}
	b.Start()
	b.AwaitPiAfter(1)
	bt.Refusal(t, attachError(t, b.Client, writerAs(w.Session.Instance(), 1)), protocol.CodeFenced)
	bt.Refusal(t, attachError(t, b.Observer, client.AttachOptions{After: lost}), protocol.CodeCursorDiverged)
	next := b.Writer()
	next.Run("deltas 100")

	for cursor, code := range map[protocol.Cursor]protocol.Code{
		lost:                           protocol.CodeCursorDiverged,
		next.Last().Cursor + "000":     protocol.CodeCursorFuture,
		start(t).State().Journal.First: protocol.CodeCursorForeign,
		"nonsense":                     protocol.CodeBadRequest,
	} {
		bt.Refusal(t, attachError(t, b.Observer, client.AttachOptions{After: cursor}), code)
		raw, _ := b.Greet(protocol.Hello{Role: protocol.RoleWriter, Token: bt.WriterToken, Instance: string(code)})
		raw.Send(&protocol.Ack{Cursor: cursor})
		raw.Refusal(code)
	}
	bt.Must(t, attachError(t, b.Observer, client.AttachOptions{After: early}))
}
