// Package historysync keeps the history store and the ledger in step with Pi and the journal. It decides
// when a conversation is copied, ties each turn to its entries, and rebuilds turns that Pi did not save.
//
// What costs as much as one turn's output runs on the engine's loop, in the commit of the frame that calls
// for it. What reads a whole conversation runs as a job, or as a Draft in the goroutine of its request.
// Rare repairs are the exception: a pruned file, a lost turn, and a conversation that Pi entered without a word.
package historysync

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/bridge/ledger"
	"github.com/pi-operator/pi-operator/internal/bridge/space"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/bridge/txn"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

const (
	// copyRetryEvery is how often a copy that is behind is tried again, and maxBehind how many are.
	copyRetryEvery = 2 * time.Second
	maxBehind      = 16
)

// Config is what a Keeper works with. The caller closes all of it.
type Config struct {
	Store   *history.Store
	Journal *journal.Journal
	Ledger  *ledger.Ledger
	// FirstArgs choose Pi's conversation while the bridge knows of none.
	FirstArgs []string
	Log       *slog.Logger
}

// Keeper keeps the history in step with Pi. Its methods belong to the loop's goroutine, unless they say otherwise.
type Keeper struct {
	Config
	tx    *txn.Tx
	state *state.State

	// stale is set when Pi may have written entries that the copy lacks.
	stale   bool
	piAlive bool
	retryAt time.Time
	// uncommitted holds what the active turn's frames have announced in this cycle, as no reader of
	// the journal sees those yet.
	uncommitted []sessionfile.Entry
	// unnamedOrigin stands in for a ForkedFrom that the journal lacks.
	unnamedOrigin *protocol.ForkOrigin

	busy bool
	// These are results of jobs, for the steps that started them.
	firstCopy *firstCopy
	prepared  *preparedStart
	complete  bool
	// completeAt is when Complete may try again.
	completeAt time.Time
}

// New returns the Keeper for a transaction whose state has been recovered. It writes nothing.
func New(tx *txn.Tx, config Config) (_ *Keeper, err error) {
	k := &Keeper{Config: config, tx: tx, state: tx.State, piAlive: tx.State.Pi.Alive}
	k.unnamedOrigin, err = k.findUnnamedOrigin()
	return k, err
}

// Busy reports that a job is writing to the store. Until it ends, nothing else may. So the caller must
// take no output of Pi's, record no exit, trim nothing, and hold back requests that use the history.
func (k *Keeper) Busy() bool { return k.busy }

// runJob gives the store to work, which runs off the loop.
func (k *Keeper) runJob(work, finish func()) {
	k.busy = true
	k.tx.Go(work, func() {
		k.busy = false
		finish()
	})
}

// Explain gives a fault of the history store its code.
func Explain(err error) error {
	switch {
	case err == nil || protocol.CodeOf(err) != "":
		return err
	case disk.IsFull(err):
		return protocol.Errorf(protocol.CodeJournalFull, "%s: %v", space.VolumeAdvice, err)
	case errors.Is(err, history.ErrDamaged):
		return protocol.Errorf(protocol.CodeJournalDamaged, "%v", err)
	}
	return protocol.Errorf(protocol.CodeInternal, "%v", err)
}

// Tend copies, once a cycle, what Pi has written between turns, and what could not be copied before.
func (k *Keeper) Tend() {
	if k.state.Active == nil {
		k.copyIfStale()
	}
	behind := k.state.History.Behind
	if len(behind) == 0 || !k.tx.Due(k.retryAt) {
		return
	}
	var failures []error
	k.runJob(func() { failures = k.syncAll(behind) }, func() { k.noteCopies(behind, failures) })
}

func (k *Keeper) copyIfStale() {
	piHasExited := k.piAlive && !k.state.Pi.Alive
	if k.stale || piHasExited {
		k.copyConversation(k.state.PiConversation())
	}
	k.piAlive = k.state.Pi.Alive
}

// copyConversation runs on the loop, so it is for a copy that lacks only the newest entries.
func (k *Keeper) copyConversation(c protocol.Conversation) { k.noteCopy(c, k.sync(c)) }

func (k *Keeper) sync(c protocol.Conversation) error {
	if c.File == "" {
		return nil
	}
	return k.Store.Sync(c)
}

func (k *Keeper) syncAll(conversations []protocol.Conversation) (failures []error) {
	for _, c := range conversations {
		failures = append(failures, k.sync(c))
	}
	return failures
}

func (k *Keeper) noteCopies(conversations []protocol.Conversation, failures []error) {
	for i, c := range conversations {
		k.noteCopy(c, failures[i])
	}
}

// noteCopy records how copying a conversation went. No failure of it stops Pi or a turn.
func (k *Keeper) noteCopy(c protocol.Conversation, failure error) {
	s := k.state
	if state.SameConversation(c, s.PiConversation()) {
		k.stale = false
	}
	current := s.Conversation != nil && state.SameConversation(c, *s.Conversation)
	if current {
		k.noteCounts()
	}
	isThis := func(other protocol.Conversation) bool { return state.SameConversation(c, other) }
	wasBehind := slices.ContainsFunc(s.History.Behind, isThis)
	// Room can be made on a volume, but a file that Pi has left will not become readable.
	behind := failure != nil && (current || disk.IsFull(failure))
	if behind != wasBehind {
		list := slices.DeleteFunc(slices.Clone(s.History.Behind), isThis)
		if behind {
			list = append(list[max(0, len(list)+1-maxBehind):], c)
		}
		k.tx.Note(state.CopiesBehind{Conversations: list})
	}
	switch {
	case behind:
		k.retryAt = k.tx.Now.Add(copyRetryEvery)
		// Errors can differ from try to try, and the journal must not fill up with them.
		if !wasBehind || s.History.Status != protocol.HistoryFailed {
			k.setStatus(protocol.HistoryFailed, "The bridge's copy of the conversation is behind: "+failure.Error())
		}
	case wasBehind && len(s.History.Behind) == 0 && s.History.Status == protocol.HistoryFailed:
		k.setStatus(protocol.HistoryInSync, "")
	}
}

func (k *Keeper) noteCounts() {
	counts, cursor, err := k.Store.CountsAndCursor(*k.state.Conversation)
	if h := k.state.History; err == nil && (h.Counts != counts || h.Cursor != cursor) {
		k.tx.Note(state.HistoryCopied{Cursor: cursor, Counts: counts})
	}
}

func (k *Keeper) setStatus(status protocol.HistoryStatus, message string) {
	h := k.state.History.History
	message = rpc.Clip(message, state.MaxMessageBytes)
	if h.Status != status || h.Message != message {
		h.Status, h.Message = status, message
		k.tx.Emit(&protocol.HistorySynced{History: h})
	}
}

func (k *Keeper) reportRepair(conversationID, message string) {
	k.tx.Emit(&protocol.HistoryRepaired{ConversationID: conversationID, Message: message})
	h := k.state.History.History
	h.Status, h.Message = protocol.HistoryRebuilt, message
	k.tx.Emit(&protocol.HistorySynced{History: h})
}

// Complete reports whether the store holds all that an archive needs, and if not works on it. A copy
// that waits for room holds up the seal, after which it could never be completed.
func (k *Keeper) Complete() bool {
	switch {
	case k.busy:
	case k.complete:
		_ = k.Store.Close() // all that it wrote is synced
		return true
	case k.tx.Due(k.completeAt):
		k.startCompleting()
	}
	return false
}

func (k *Keeper) startCompleting() {
	// Nothing that the job reads of the state is changed in place any more, so a shallow copy will do.
	s := *k.state
	conversations := append(slices.Clone(s.History.Behind), s.PiConversation())
	var failures []error
	var turns []extent
	var err error
	k.runJob(func() {
		failures = k.syncAll(conversations)
		turns, err = k.endedBetween(&s, 0, s.Seq)
	}, func() {
		k.completeAt = k.tx.Now.Add(copyRetryEvery)
		if err == nil && !slices.ContainsFunc(failures, disk.IsFull) {
			k.noteCopies(conversations, failures)
			err = k.remakeAll(turns)
			k.complete = err == nil
		}
		k.tx.RetryIfFull(err)
	})
}
