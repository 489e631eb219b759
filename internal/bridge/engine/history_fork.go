package engine

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/bundle"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/bridge/ledger"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

// ExplainHistory gives a fault of the history store its code.
func ExplainHistory(err error) error {
	switch {
	case err == nil || protocol.CodeOf(err) != "":
		return err
	case disk.IsFull(err):
		return protocol.Errorf(protocol.CodeJournalFull, "%s: %v", fullAdvice[protocol.FullVolume], err)
	case errors.Is(err, history.ErrDamaged):
		return protocol.Errorf(protocol.CodeJournalDamaged, "%v", err)
	}
	return protocol.Errorf(protocol.CodeInternal, "%v", err)
}

// endedTurn returns a turn that can be cut at.
func (e *Engine) endedTurn(number protocol.TurnNumber) (turn *protocol.Turn, err error) {
	s := e.state
	if s.Active != nil && s.Active.Number == number {
		return nil, protocol.Errorf(protocol.CodeTurnNotEnded, "turn %d is still running; wait for its end, or abort it", number)
	}
	if number > 0 && number <= s.LastTurn {
		turn, err = e.lookUp(number, s.Unfiled)
	}
	if turn == nil && err == nil {
		err = protocol.Errorf(protocol.CodeNotFound, "the session has no turn %d; its last is %d", number, s.LastTurn)
	}
	return turn, err
}

// cutAt returns the history through the end of a turn, which is empty for 0.
func (e *Engine) cutAt(number protocol.TurnNumber) (*history.Cut, error) {
	store := e.history.store
	// lost are the turns, newest first, that the copy lacks.
	var lost []*protocol.Turn
	var anchor protocol.TurnEntries
	for number != 0 {
		turn, err := e.endedTurn(number)
		if err != nil {
			return nil, err
		}
		if turn.Entries != nil {
			cut, err := e.cutCopy(*turn.Entries)
			if len(lost) == 0 && err == nil || err != nil && !errors.Is(err, history.ErrNotCopied) {
				return cut, err
			}
			if err == nil {
				anchor = *turn.Entries
				break
			}
		}
		lost, number = append(lost, turn), min(turn.Parent, number-1)
	}
	if len(lost) == 0 {
		return store.Cut(anchor)
	}
	slices.Reverse(lost)
	return e.remake(anchor, lost)
}

// cutCopy first completes copies that are behind, if the anchor may be in one.
func (e *Engine) cutCopy(anchor protocol.TurnEntries) (*history.Cut, error) {
	cut, err := e.history.store.Cut(anchor)
	if !errors.Is(err, history.ErrNotCopied) || e.state.Sealed {
		return cut, err
	}
	for _, conversation := range e.state.History.Behind {
		if err := e.history.store.Sync(conversation); disk.IsFull(err) {
			return nil, err
		}
	}
	return e.history.store.Cut(anchor)
}

// remake builds turns that have no entries in any copy from their frames, and cuts at the last.
func (e *Engine) remake(previous protocol.TurnEntries, turns []*protocol.Turn) (*history.Cut, error) {
	var runs []history.Run
	for _, turn := range turns {
		extent, known := e.extentOf(turn)
		whole, err := e.hasAllFrames(extent)
		if err != nil {
			return nil, err
		}
		if !known || !whole || e.state.Sealed {
			return nil, protocol.Errorf(protocol.CodeNotFound,
				"Pi saved nothing of turn %d, and it can't be rebuilt from the journal any more; the history is whole through turn %d", turn.Number, turn.Parent)
		}
		if slices.ContainsFunc(e.state.Unfiled, func(t state.Turn) bool { return t.Number == turn.Number }) {
			return nil, protocol.Errorf(protocol.CodeUnavailable, "turn %d is not stored yet; send this again later", turn.Number)
		}
		runs = append(runs, history.Run{Announced: e.announced(extent, nil)})
	}
	anchors, err := e.history.store.Remake(previous, runs...)
	if err != nil {
		return nil, err
	}
	var entries []ledger.Entry
	for i, turn := range turns {
		entry, err := e.ledger.Number(turn.Number)
		if err != nil {
			return nil, err
		}
		entry.Entries = &anchors[i]
		entries = append(entries, *entry)
	}
	if err := e.ledger.Put(entries...); err != nil {
		// Unless the volume is only full, the ledger now shows anchors that a power cut could take back.
		e.retryLater(err)
		return nil, err
	}
	for _, turn := range turns {
		e.history.store.DropFrames(turn.Number)
	}
	e.reportRepair(anchors[0].ConversationID, history.RemadeMessage)
	return e.history.store.Cut(anchors[len(anchors)-1])
}

// branchAt makes a durable conversation with the history through the end of a turn.
func (e *Engine) branchAt(number protocol.TurnNumber) (protocol.Conversation, error) {
	cut, err := e.cutAt(number)
	if err != nil {
		return protocol.Conversation{}, err
	}
	draft, err := e.history.store.Branch(cut, *e.state.Conversation)
	if err != nil {
		return protocol.Conversation{}, err
	}
	return draft.Conversation(), e.history.store.Publish(draft)
}

// checkReplaceable says why Pi can't be moved to another conversation now.
func (e *Engine) checkReplaceable() error {
	s := e.state
	if err := e.checkWorking(); err != nil {
		return err
	}
	switch {
	case s.Busy():
		return protocol.Errorf(protocol.CodeBusy, "the session has work in flight; wait for its end, or abort it")
	case s.Conversation != nil && s.Conversation.File == "":
		return protocol.Errorf(protocol.CodeBadRequest, "Pi runs with --no-session, so it can't open another conversation")
	}
	return e.roomForWork(0)
}

// moveTo records a change of conversation that Pi follows by starting again.
func (e *Engine) moveTo(event protocol.Event) uint64 {
	seq := e.emit(event)
	e.noteStanding()
	e.endPi(protocol.ReasonRestart)
	return seq
}

// Export returns the history through the end of a turn.
func (e *Engine) Export(ctx context.Context, number protocol.TurnNumber) (cut *history.Cut, err error) {
	err = e.do(ctx, func() (err error) {
		cut, err = e.cutAt(number)
		return ExplainHistory(err)
	})
	return cut, err
}

// Fork returns a function that writes the bundle for a fork at a turn, by default the head.
func (e *Engine) Fork(ctx context.Context, number protocol.TurnNumber, workspace bool) (func(io.Writer) error, error) {
	var files bundle.Workspace
	if workspace {
		if files = e.workspace(); files.Dir == "" {
			return nil, protocol.Errorf(protocol.CodeBadRequest, "this bridge has no workspace to copy")
		}
	}
	var cut *history.Cut
	var unfiled []state.Turn
	err := e.do(ctx, func() (err error) {
		if e.awaitingSeed() {
			return e.checkWorking()
		}
		if number == 0 {
			number = e.state.HeadTurn
		}
		cut, err = e.cutAt(number)
		unfiled = e.unfiled()
		return ExplainHistory(err)
	})
	if err != nil {
		return nil, err
	}
	turns := func(yield func(protocol.Turn, error) bool) {
		for n := protocol.TurnNumber(1); n <= number; n++ {
			turn, err := e.lookUp(n, unfiled)
			if err != nil {
				yield(protocol.Turn{}, err)
			}
			if err != nil || turn != nil && !yield(*turn, nil) {
				return
			}
		}
	}
	return func(w io.Writer) error {
		manifest := bundle.Manifest{Turn: number, ConversationID: cut.Source()}
		return ExplainHistory(bundle.Write(w, manifest, cut, cut.Inherited(turns, number), files))
	}, nil
}

// Conversation returns the store, and the conversation in it with an id, by default the current one.
// The copy then holds what Pi has announced, also of a turn that is running.
func (e *Engine) Conversation(ctx context.Context, id string) (*history.Store, protocol.Conversation, error) {
	found := protocol.Conversation{ID: id}
	err := e.do(ctx, func() error {
		if !e.state.Sealed {
			e.copyIfStale()
		}
		switch current := e.state.Conversation; {
		case current != nil && (id == "" || id == current.ID):
			found = *current
		case id != "" && !e.history.store.Has(found):
			return protocol.Errorf(protocol.CodeNotFound, "the session has no conversation %.128q", id)
		}
		return nil
	})
	return e.history.store, found, err
}
