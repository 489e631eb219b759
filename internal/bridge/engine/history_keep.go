package engine

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"sort"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// A turn that no copy holds can be rebuilt only from its frames. So those are moved to the history
// before the journal is trimmed, and made into entries before an archive is sealed.

// extent is where a turn lies in the journal: after the record start, and through end.
type extent struct {
	number, parent protocol.TurnNumber
	start, end     uint64
	entries        *protocol.TurnEntries
	// held is set once a copy is known to hold the turn.
	held bool
}

// extentOf reports false for a turn that this journal never had, such as an inherited one. A turn
// that has not ended reaches to the newest record.
func (e *Engine) extentOf(turn *protocol.Turn) (extent, bool) {
	start, startKnown := e.recordAt(turn.StartCursor)
	end, endKnown := e.recordAt(cmp.Or(turn.EndCursor, e.state.Cursor(e.state.Seq)))
	return extent{number: turn.Number, parent: turn.Parent, start: start, end: end, entries: turn.Entries}, startKnown && endKnown
}

func (e *Engine) recordAt(cursor protocol.Cursor) (uint64, bool) {
	seq, err := e.state.Locate(cursor, e.oldest())
	return seq, err == nil || protocol.CodeOf(err) == protocol.CodeCursorTrimmed
}

// keepTurns stores what turns still need of the records through one, and reports whether the journal
// may let those go. If not, the loop comes back by itself.
func (e *Engine) keepTurns(through uint64) bool {
	for _, turn := range e.state.Unfiled {
		// The ledger takes such notices from the journal.
		if extent, _ := e.extentOf(&turn.Turn); hasLongNotices(turn) && extent.start < through {
			e.due(e.now.Add(retryEvery))
			return false
		}
	}
	turns, err := e.endedBetween(e.oldest(), through)
	if !e.retryLater(err) {
		return false
	}
	if open, ok := e.openExtent(); ok && open.start < through {
		turns = append(turns, open)
	}
	for _, turn := range turns {
		switch {
		case !turn.held:
			err = e.keepFrames(turn, min(turn.end, through))
		case turn.start < e.oldest() && turn.end <= through:
			e.history.store.DropFrames(turn.number)
		}
		// No wait would mend damage, and Pi must not be stopped for good.
		if errors.Is(err, history.ErrDamaged) || protocol.CodeOf(err) == protocol.CodeJournalDamaged {
			e.config.Log.Warn("a turn's frames can't be kept", "turn", turn.number, "error", err)
			err = nil
		}
		if !e.retryLater(err) {
			return false
		}
	}
	return true
}

// openExtent returns the turn that is running, or that a submitted prompt is about to start.
func (e *Engine) openExtent() (extent, bool) {
	s := e.state
	open := cmp.Or(s.Active, s.Submitted)
	if open == nil {
		return extent{}, false
	}
	turn, ok := e.extentOf(&open.Turn)
	turn.number = cmp.Or(turn.number, s.LastTurn+1)
	return turn, ok
}

// endedBetween returns the ended turns that have records after one and through another.
func (e *Engine) endedBetween(after, through uint64) ([]extent, error) {
	var failure error
	at := func(i int) (extent, bool) {
		turn, err := e.lookUp(protocol.TurnNumber(i+1), e.state.Unfiled)
		if turn == nil {
			failure = cmp.Or(failure, err)
			return extent{}, false
		}
		return e.extentOf(turn)
	}
	ended := int(e.state.LastTurn)
	if e.state.Active != nil {
		ended--
	}
	first := sort.Search(ended, func(i int) bool {
		turn, ok := at(i)
		return ok && turn.end > after
	})
	var turns []extent
	for i := first; i < ended; i++ {
		turn, ok := at(i)
		if ok && turn.start >= through {
			break
		}
		if ok {
			turns = append(turns, turn)
		}
	}
	return turns, cmp.Or(failure, e.markHeld(turns))
}

func (e *Engine) markHeld(turns []extent) error {
	var anchors []protocol.TurnEntries
	for _, turn := range turns {
		if turn.entries != nil {
			anchors = append(anchors, *turn.entries)
		}
	}
	held, err := e.history.store.Held(anchors)
	for i, turn := range turns {
		turns[i].held = turn.entries != nil && held[*turn.entries]
	}
	return err
}

func (e *Engine) keepFrames(turn extent, through uint64) error {
	return e.history.store.KeepFrames(turn.number, func(kept uint64) iter.Seq2[history.Frame, error] {
		return func(yield func(history.Frame, error) bool) {
			after := max(kept, turn.start)
			// Frames that follow lost ones must not pass for the whole turn.
			if after < e.oldest() || after >= through {
				return
			}
			for frame, err := range e.journaledFrames(after, through, rpc.MayAnnounce) {
				if !yield(frame, err) {
					return
				}
			}
			yield(history.Frame{Seq: through, Time: e.now}, nil)
		}
	})
}

// hasAllFrames reports whether the kept frames and the journal together have the whole of a turn.
func (e *Engine) hasAllFrames(turn extent) (bool, error) {
	reached := turn.start
	for frame, err := range e.history.store.KeptFrames(turn.number) {
		if err != nil {
			return false, err
		}
		reached = max(reached, frame.Seq)
	}
	return reached >= min(turn.end, e.oldest()), nil
}

// remakeAll gives entries to each turn that has only frames, and reports whether it is done.
func (e *Engine) remakeAll() bool {
	turns, err := e.endedBetween(0, e.state.Seq)
	if !e.retryLater(err) {
		return false
	}
	// To remake a turn is to remake those that it continues.
	continued := map[protocol.TurnNumber]bool{}
	for _, turn := range slices.Backward(turns) {
		if turn.held {
			continue
		}
		continued[turn.parent] = true
		if continued[turn.number] {
			continue
		}
		_, err := e.cutAt(turn.number)
		if isDiskFault(err) {
			return e.retryLater(err)
		}
		if err != nil {
			e.config.Log.Warn("a turn can't be rebuilt", "turn", turn.number, "error", err)
		}
	}
	return true
}

// isDiskFault tells a failure that another try may not meet from data that is lost or unfit.
func isDiskFault(err error) bool {
	_, ofFile := errors.AsType[*fs.PathError](err)
	return disk.IsFull(err) || ofFile && !errors.Is(err, history.ErrDamaged)
}
