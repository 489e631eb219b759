//go:build linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// witness is an observer that sees every record, as writers acknowledge only what it has.
type witness struct {
	t        *testing.T
	observer *client.Client
	session  *client.Session
	first    protocol.Cursor

	mu     sync.Mutex
	seen   []*protocol.Record
	output piOutput
}

// piOutput holds frames against what the stand-in wrote: so many deltas a turn, each with a later time.
type piOutput struct {
	newest int64
	inTurn int
}

func (o *piOutput) take(record *protocol.Record) error {
	switch event := record.Event.(type) {
	case *protocol.TurnStarted:
		o.inTurn = 0
	case *protocol.TurnEnded:
		if event.Outcome == protocol.OutcomeSucceeded && o.inTurn != deltasPerTurn {
			return fmt.Errorf("frames are missing: turn %d succeeded with %d deltas of %d", event.Number, o.inTurn, deltasPerTurn)
		}
	}
	if delta := gjson.GetBytes(record.Frame, "assistantMessageEvent.delta"); delta.Exists() {
		stamp, _, _ := strings.Cut(delta.Str, " ")
		at, err := strconv.ParseInt(stamp, 10, 64)
		if err != nil || at <= o.newest {
			return fmt.Errorf("record %d repeats a frame, or is out of order", record.Seq)
		}
		o.newest = at
		o.inTurn++
	}
	return nil
}

func newWitness(t *testing.T, b *bt.Bridge) *witness {
	session, err := b.Observer.Attach(bt.Context(t), client.AttachOptions{Role: protocol.RoleObserver, After: protocol.AfterFirst})
	bt.Must(t, err)
	return &witness{t: t, observer: b.Observer, session: session, first: session.Welcome().First}
}

func (w *witness) follow(ctx context.Context) {
	defer w.session.Close()
	for {
		record, err := w.session.Next(ctx)
		if err != nil {
			if ctx.Err() == nil {
				w.t.Errorf("the witness lost its place, though nothing past it was acknowledged: %v", err)
			}
			return
		}
		w.mu.Lock()
		w.seen, err = append(w.seen, record), w.output.take(record)
		w.mu.Unlock()
		if err != nil {
			w.t.Error(err)
			return
		}
	}
}

func (w *witness) sawDelta() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.output.newest > 0
}

// records is indexed by Seq-1.
func (w *witness) records() []*protocol.Record {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen[:len(w.seen):len(w.seen)]
}

// compare checks a record that another client got, if the witness has it by now.
func (w *witness) compare(record *protocol.Record) {
	if seen := w.records(); record.Seq <= uint64(len(seen)) && !reflect.DeepEqual(seen[record.Seq-1], record) {
		w.t.Errorf("record %d was %+v, and to another client %+v", record.Seq, seen[record.Seq-1], record)
	}
}

// visit replays from cursors on both sides of the trimming boundary.
func (w *witness) visit(ctx context.Context, random *rand.Rand) {
	for pause(ctx, 50*time.Millisecond) {
		seen := w.records()
		if len(seen) == 0 {
			continue
		}
		from := seen[max(0, len(seen)-1-random.IntN(1000))]
		next := from.Seq + 1
		for record, err := range w.observer.Records(ctx, client.RecordsQuery{After: from.Cursor, Limit: 100}) {
			if err != nil {
				if code := protocol.CodeOf(err); code != "" && code != protocol.CodeCursorTrimmed {
					w.t.Errorf("replaying after record %d: %v", from.Seq, err)
				}
				break
			}
			if record.Seq != next {
				w.t.Errorf("a replay gave record %d in place of %d", record.Seq, next)
			}
			w.compare(record)
			next++
		}
	}
}

// pause paces a client, and reports whether to go on.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// checkRecords holds the journal against what the stand-in Pi read.
func checkRecords(t *testing.T, records []*protocol.Record, piInput string) {
	bt.Must(t, bt.CheckJournal(records))
	bt.Equal(t, "turns that ended", len(bt.Events[*protocol.TurnEnded](records)), len(bt.Events[*protocol.TurnStarted](records)))
	bt.Equal(t, "reports of lost output", len(bt.Events[*protocol.OutputLost](records)), 0)

	var generation protocol.Generation
	fates := bt.Fates(records)
	for _, record := range records {
		if attached, ok := record.Event.(*protocol.WriterAttached); ok {
			generation = attached.Generation
		}
		if record.Kind == protocol.KindCommand && record.Origin == protocol.OriginWriter {
			checkCommand(t, record, generation, fates[record.Key], piInput)
		}
	}
}

func checkCommand(t *testing.T, record *protocol.Record, current protocol.Generation, fate protocol.Fate, piInput string) {
	if record.Generation != current {
		t.Errorf("record %d is a command of generation %d, which %d had superseded", record.Seq, record.Generation, current)
	}
	switch times := strings.Count(piInput, mark(record.Key)); {
	case times > 1:
		t.Errorf("command %s reached Pi %d times", record.Key, times)
	case times == 1 && (fate == protocol.FateNotDelivered || fate == protocol.FateDropped):
		t.Errorf("command %s reached Pi, but its fate is %s", record.Key, fate)
	}
}
