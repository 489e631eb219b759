package historysync

import (
	"cmp"
	"errors"
	"iter"
	"sort"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/bridge/records"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/bridge/txn"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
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
func (k *Keeper) extentOf(s *state.State, turn *protocol.Turn) (_ extent, known bool) {
	locate := func(cursor protocol.Cursor) (uint64, bool) {
		seq, err := s.Locate(cursor, records.Oldest(k.Journal))
		return seq, err == nil || protocol.CodeOf(err) == protocol.CodeCursorTrimmed
	}
	start, startKnown := locate(turn.StartCursor)
	end, endKnown := locate(cmp.Or(turn.EndCursor, s.Cursor(s.Seq)))
	return extent{number: turn.Number, parent: turn.Parent, start: start, end: end, entries: turn.Entries}, startKnown && endKnown
}

// KeepTurns stores what turns still need of the records through one, and reports whether the journal
// may let those go. If not, the loop comes back by itself.
func (k *Keeper) KeepTurns(through uint64) bool {
	for _, turn := range k.state.Unfiled {
		// The ledger takes such notices from the journal.
		if extent, _ := k.extentOf(k.state, &turn.Turn); hasLongNotices(turn) && extent.start < through {
			k.tx.WakeAt(k.tx.Now.Add(txn.RetryEvery))
			return false
		}
	}
	turns, err := k.endedBetween(k.state, records.Oldest(k.Journal), through)
	if err != nil {
		k.tx.RetryIfFull(err)
		return false
	}
	if open, ok := k.openExtent(); ok && open.start < through {
		turns = append(turns, open)
	}
	for _, turn := range turns {
		switch {
		case !turn.held:
			err = k.keepFrames(turn, min(turn.end, through))
		case turn.start < records.Oldest(k.Journal) && turn.end <= through:
			k.Store.DropFrames(turn.number)
		}
		// No wait would mend damage, and Pi must not be stopped for good.
		if errors.Is(err, history.ErrDamaged) || protocol.CodeOf(err) == protocol.CodeJournalDamaged {
			k.Log.Warn("a turn's frames can't be kept", "turn", turn.number, "error", err)
			err = nil
		}
		if err != nil {
			k.tx.RetryIfFull(err)
			return false
		}
	}
	return true
}

// openExtent returns the turn that is running, or that a submitted prompt is about to start.
func (k *Keeper) openExtent() (extent, bool) {
	s := k.state
	open := cmp.Or(s.Active, s.Submitted)
	if open == nil {
		return extent{}, false
	}
	turn, ok := k.extentOf(k.state, &open.Turn)
	turn.number = cmp.Or(turn.number, s.LastTurn+1)
	return turn, ok
}

// endedBetween returns the ended turns that have records after one and through another. A job may call it.
func (k *Keeper) endedBetween(s *state.State, after, through uint64) ([]extent, error) {
	var failure error
	at := func(i int) (extent, bool) {
		turn, err := k.Ledger.Find(protocol.TurnNumber(i+1), s.Unfiled)
		if turn == nil {
			failure = cmp.Or(failure, err)
			return extent{}, false
		}
		return k.extentOf(s, turn)
	}
	ended := int(s.LastTurn)
	if s.Active != nil {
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
	return turns, cmp.Or(failure, k.markHeld(turns))
}

func (k *Keeper) markHeld(turns []extent) error {
	var anchors []protocol.TurnEntries
	for _, turn := range turns {
		if turn.entries != nil {
			anchors = append(anchors, *turn.entries)
		}
	}
	held, err := k.Store.Held(anchors)
	for i, turn := range turns {
		turns[i].held = turn.entries != nil && held[*turn.entries]
	}
	return err
}

func (k *Keeper) keepFrames(turn extent, through uint64) error {
	return k.Store.KeepFrames(turn.number, func(kept uint64) iter.Seq2[history.Frame, error] {
		return func(yield func(history.Frame, error) bool) {
			after := max(kept, turn.start)
			// Frames that follow lost ones must not pass for the whole turn.
			if after < records.Oldest(k.Journal) || after >= through {
				return
			}
			for frame, err := range k.journaledFrames(after, through, rpc.MayAnnounce) {
				if !yield(frame, err) {
					return
				}
			}
			yield(history.Frame{Seq: through, Time: k.tx.Now}, nil)
		}
	})
}

// hasAllFrames reports whether the kept frames and the journal together have the whole of a turn.
func (k *Keeper) hasAllFrames(turn extent) (bool, error) {
	reached := turn.start
	for frame, err := range k.Store.KeptFrames(turn.number) {
		if err != nil {
			return false, err
		}
		reached = max(reached, frame.Seq)
	}
	return reached >= min(turn.end, records.Oldest(k.Journal)), nil
}

// announced yields what a turn's frames announce: first those that were kept, then those in the
// journal, and then more.
func (k *Keeper) announced(turn extent, more []sessionfile.Entry) iter.Seq2[sessionfile.Entry, error] {
	return func(yield func(sessionfile.Entry, error) bool) {
		after := turn.start
		yieldAll := func(frames iter.Seq2[history.Frame, error]) bool {
			for frame, err := range frames {
				if err != nil {
					yield(sessionfile.Entry{}, err)
					return false
				}
				if frame.Seq <= after {
					continue
				}
				after = frame.Seq
				entry, ok := rpc.Announced(rpc.Parse(frame.Data), frame.Time)
				if ok && !yield(entry, nil) {
					return false
				}
			}
			return true
		}
		if !yieldAll(k.Store.KeptFrames(turn.number)) {
			return
		}
		if !yieldAll(k.journaledFrames(max(after, records.Oldest(k.Journal)), turn.end, rpc.MayAnnounce)) {
			return
		}
		for _, entry := range more {
			if !yield(entry, nil) {
				return
			}
		}
	}
}

// journaledFrames yields those committed frames, after one record and through another, that are
// wanted for their first bytes. It reads no other whole.
func (k *Keeper) journaledFrames(after, through uint64, wanted func(start []byte) bool) iter.Seq2[history.Frame, error] {
	return func(yield func(history.Frame, error) bool) {
		reader := records.NewReader(k.Journal, after)
		defer reader.Close()
		for seq := after + 1; seq <= min(through, k.Journal.Last()); seq++ {
			frame := history.Frame{Seq: seq}
			record, err := reader.NextParts()
			if err == nil && record.Kind == protocol.KindFrame && wanted(record.Start) {
				frame.Time = record.Time()
				frame.Data, err = record.Payload()
			}
			if err != nil {
				yield(history.Frame{}, err)
				return
			}
			if frame.Data != nil && !yield(frame, nil) {
				return
			}
		}
	}
}
