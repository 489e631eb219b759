package engine

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

// maxPageBytes ends a page of turns early when their replies are long.
const maxPageBytes = 1 << 20

func (e *Engine) view() protocol.State {
	view := e.viewOfState()
	view.Paths, view.Sealed, view.AwaitingSeed = e.config.Paths, e.sealWritten, e.awaitingSeed()
	view.Journal.First, view.Journal.SizeBytes = e.state.Cursor(e.oldest()), e.journal.Size()
	view.Volume = e.volume.view()
	view.History.ForkedFrom = e.forkedFrom()
	return view
}

// State returns the state as of the newest record.
func (e *Engine) State(ctx context.Context) (protocol.State, error) {
	return e.change(ctx, func() error { return nil })
}

// Changed returns a channel that is closed at the next change other than a frame or an ack. To miss
// none, take it before State.
func (e *Engine) Changed() <-chan struct{} { return *e.changed.Load() }

// Done is closed when Run has ended.
func (e *Engine) Done() <-chan struct{} { return e.done }

// Submission returns the turn that was submitted under a name.
func (e *Engine) Submission(ctx context.Context, name string) (turn protocol.Turn, err error) {
	if err := checkName("name", name); err != nil {
		return turn, err
	}
	err = e.do(ctx, func() error {
		found, err := e.submitted(name)
		if found != nil {
			turn = found.Turn
		} else if err == nil {
			err = protocol.Errorf(protocol.CodeNotFound, "no turn was submitted as %q", name)
		}
		return err
	})
	return turn, err
}

// Turn returns one numbered turn.
func (e *Engine) Turn(ctx context.Context, number protocol.TurnNumber) (protocol.Turn, error) {
	page, err := e.Turns(ctx, number-1, 1)
	if err == nil && (len(page.Turns) == 0 || page.Turns[0].Number != number) {
		err = protocol.Errorf(protocol.CodeNotFound, "the session has no turn %d", number)
	}
	if err != nil {
		return protocol.Turn{}, err
	}
	return page.Turns[0], nil
}

// Turns returns up to limit turns that follow a number.
func (e *Engine) Turns(ctx context.Context, after protocol.TurnNumber, limit int) (protocol.TurnPage, error) {
	var last protocol.TurnNumber
	var unfiled []state.Turn
	err := e.do(ctx, func() error {
		last, unfiled = e.state.LastTurn, e.unfiled()
		return nil
	})
	page, size := protocol.TurnPage{Turns: []protocol.Turn{}}, 0
	for number := min(max(after, 0), last) + 1; number <= last && err == nil; number++ {
		var turn *protocol.Turn
		// A fork lacks the turns that its source had abandoned.
		if turn, err = e.lookUp(number, unfiled); turn == nil {
			continue
		}
		if page.More = len(page.Turns) == limit || size > maxPageBytes; page.More {
			break
		}
		page.Turns, size = append(page.Turns, *turn), size+len(turn.Reply)+len(turn.Message)
	}
	return page, err
}

// lookUp returns a numbered turn, or nil. Any goroutine may call it, with what unfiled gave.
func (e *Engine) lookUp(number protocol.TurnNumber, unfiled []state.Turn) (*protocol.Turn, error) {
	if i := slices.IndexFunc(unfiled, func(turn state.Turn) bool { return turn.Number == number }); i >= 0 {
		return &unfiled[i].Turn, nil
	}
	entry, err := e.ledger.Number(number)
	if entry == nil || err != nil {
		return nil, err
	}
	return &entry.Turn, nil
}

// Records is one client's place in the journal. It pulls from the files, so a client that stops
// reading holds up nobody. It belongs to one goroutine.
type Records struct {
	journal *journal.Journal
	after   uint64
	reader  *journal.Reader
}

// Next returns the next record, encoded as clients get it, or io.EOF if there is none yet. Other
// errors are *protocol.Error.
func (r *Records) Next() (entry journal.Entry, err error) {
	if r.reader == nil {
		r.reader, err = r.journal.NewReader(r.after)
	}
	if err == nil {
		if entry, err = r.reader.Next(); err == nil {
			r.after = entry.Seq
		}
	}
	if err == nil || errors.Is(err, io.EOF) {
		return entry, err
	}
	return entry, r.explain(err)
}

func (r *Records) explain(err error) error {
	if _, damaged := errors.AsType[*journal.DamageError](err); damaged {
		return protocol.Errorf(protocol.CodeJournalDamaged, "%v", err)
	}
	if errors.Is(err, journal.ErrTrimmed) {
		return protocol.Errorf(protocol.CodeCursorTrimmed, "record %d was trimmed before it was read; attach after %q for the rest", r.after+1, protocol.AfterFirst)
	}
	return protocol.Errorf(protocol.CodeInternal, "reading the journal: %v", err)
}

// Changed returns a channel that is closed at the next commit. Take it before the Next that gives io.EOF.
func (r *Records) Changed() <-chan struct{} { return r.journal.Changed() }

// Close frees what the reader holds.
func (r *Records) Close() {
	if r.reader != nil {
		r.reader.Close()
	}
}
