package historysync

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/bridge/ledger"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

// endedTurn returns a turn that can be cut at.
func (k *Keeper) endedTurn(number protocol.TurnNumber) (turn *protocol.Turn, err error) {
	s := k.state
	if s.Active != nil && s.Active.Number == number {
		return nil, protocol.Errorf(protocol.CodeTurnNotEnded, "turn %d is still running; wait for its end, or abort it", number)
	}
	if number > 0 && number <= s.LastTurn {
		turn, err = k.Ledger.Find(number, s.Unfiled)
	}
	if turn == nil && err == nil {
		err = protocol.Errorf(protocol.CodeNotFound, "the session has no turn %d; its last is %d", number, s.LastTurn)
	}
	return turn, err
}

// Export returns the history through the end of a turn, which is empty for 0.
func (k *Keeper) Export(number protocol.TurnNumber) (*history.Cut, error) {
	cut, err := k.cutAt(number)
	return cut, Explain(err)
}

func (k *Keeper) cutAt(number protocol.TurnNumber) (*history.Cut, error) {
	// lost are the turns, newest first, that the copy lacks.
	var lost []*protocol.Turn
	var anchor protocol.TurnEntries
	for number != 0 {
		turn, err := k.endedTurn(number)
		if err != nil {
			return nil, err
		}
		if turn.Entries != nil {
			cut, err := k.cutCopy(*turn.Entries)
			if err == nil && len(lost) > 0 {
				anchor = *turn.Entries
				break
			}
			if !errors.Is(err, history.ErrNotCopied) {
				return cut, err
			}
		}
		lost = append(lost, turn)
		number = min(turn.Parent, number-1)
	}
	if len(lost) == 0 {
		return k.Store.Cut(anchor)
	}
	slices.Reverse(lost)
	return k.remake(anchor, lost)
}

// cutCopy first completes copies that are behind, if the anchor may be in one.
func (k *Keeper) cutCopy(anchor protocol.TurnEntries) (*history.Cut, error) {
	cut, err := k.Store.Cut(anchor)
	if !errors.Is(err, history.ErrNotCopied) || k.state.Sealed {
		return cut, err
	}
	for _, conversation := range k.state.History.Behind {
		err := k.Store.Sync(conversation)
		if disk.IsFull(err) {
			return nil, err
		}
	}
	return k.Store.Cut(anchor)
}

// remake builds turns that have no entries in any copy from their frames, and cuts at the last.
func (k *Keeper) remake(previous protocol.TurnEntries, turns []*protocol.Turn) (*history.Cut, error) {
	var runs []history.Run
	for _, turn := range turns {
		extent, known := k.extentOf(k.state, turn)
		whole, err := k.hasAllFrames(extent)
		if err != nil {
			return nil, err
		}
		if !known || !whole || k.state.Sealed {
			return nil, protocol.Errorf(protocol.CodeNotFound,
				"Pi saved nothing of turn %d, and it can't be rebuilt from the journal any more; the history is whole through turn %d", turn.Number, turn.Parent)
		}
		if slices.ContainsFunc(k.state.Unfiled, func(t state.Turn) bool { return t.Number == turn.Number }) {
			return nil, protocol.Errorf(protocol.CodeUnavailable, "turn %d is not stored yet; send this again later", turn.Number)
		}
		runs = append(runs, history.Run{Announced: k.announced(extent, nil)})
	}
	anchors, err := k.Store.Remake(previous, runs...)
	if err != nil {
		return nil, err
	}
	var entries []ledger.Entry
	for i, turn := range turns {
		entry, err := k.Ledger.Number(turn.Number)
		if err != nil {
			return nil, err
		}
		entry.Entries = &anchors[i]
		entries = append(entries, *entry)
	}
	if err := k.Ledger.Put(entries...); err != nil {
		// Unless the volume is only full, the ledger now shows anchors that a power cut could take back.
		k.tx.RetryIfFull(err)
		return nil, err
	}
	for _, turn := range turns {
		k.Store.DropFrames(turn.Number)
	}
	k.reportRepair(anchors[0].ConversationID, history.RemadeMessage)
	return k.Store.Cut(anchors[len(anchors)-1])
}

// remakeAll gives entries to each of the turns that has only frames.
func (k *Keeper) remakeAll(turns []extent) error {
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
		_, err := k.cutAt(turn.number)
		if isDiskFault(err) {
			return err
		}
		if err != nil {
			k.Log.Warn("a turn can't be rebuilt", "turn", turn.number, "error", err)
		}
	}
	return nil
}

// isDiskFault tells a failure that another try may not meet from data that is lost or unfit.
func isDiskFault(err error) bool {
	_, ofFile := errors.AsType[*fs.PathError](err)
	return disk.IsFull(err) || ofFile && !errors.Is(err, history.ErrDamaged)
}
