package historysync

import (
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// maxLocateTries bounds the messages of a running turn at which its first entry is looked for.
const maxLocateTries = 4

// AfterFrame follows each frame that rpc parses, and all that the rules concluded from it.
func (k *Keeper) AfterFrame(frame rpc.Frame, at time.Time) {
	s := k.state
	entry, ok := rpc.Announced(frame, at)
	k.stale = k.stale || ok
	if !ok || s.Active == nil || s.PiConversation().File == "" {
		return
	}
	if len(k.uncommitted) == 0 {
		k.tx.AfterCommit(func() { k.uncommitted = nil })
	}
	k.uncommitted = append(k.uncommitted, entry)
	trail := s.History.Trail
	trail.Add(entry)
	if trail.Count == 0 {
		return
	}
	k.tx.NoteQuietly(state.TrailExtended{Trail: trail})
	if s.Active.Entries == nil && trail.Count <= maxLocateTries {
		run, _ := k.activeRun()
		anchor, err := k.Store.Locate(run)
		if anchor.Entries.First == "" {
			anchor.Entries = protocol.TurnEntries{}
		}
		k.takeAnchor(anchor, err)
	}
}

// AnchorTurn runs just before the active turn's outcome is recorded, which takes its Entries from the state.
func (k *Keeper) AnchorTurn(at time.Time) {
	s, uncommitted := k.state, k.uncommitted
	k.uncommitted = nil
	if s.PiConversation().File == "" {
		return
	}
	run, previousKnown := k.activeRun()
	run.EndedAt, run.Interrupted = at, !s.Pi.Alive
	run.Announced = k.announced(extent{number: s.Active.Number, start: s.Active.StartSeq, end: s.Seq}, uncommitted)
	anchor, err := k.Store.Settle(run)
	if anchor.Entries.First == "" && !previousKnown {
		anchor.Entries = protocol.TurnEntries{}
	}
	if anchor.Repair != "" && err == nil {
		k.reportRepair(anchor.Entries.ConversationID, anchor.Repair)
	}
	k.takeAnchor(anchor, err)
	if anchor.Entries.ConversationID == "" && s.Active.Entries != nil {
		// An anchor at the turn's first message would give a fork less than the whole turn.
		k.tx.Note(state.AnchorWithdrawn{})
	}
}

// activeRun also reports whether the anchor of the turn before is known.
func (k *Keeper) activeRun() (history.Run, bool) {
	s := k.state
	run := history.Run{Conversation: s.PiConversation(), Trail: s.History.Trail, StartedAt: s.Active.StartedAt}
	if s.Active.Parent == 0 {
		return run, true
	}
	parent, _ := k.Ledger.Find(s.Active.Parent, s.Unfiled) // a turn with entries can do without
	if parent == nil || parent.Entries == nil {
		return run, false
	}
	run.Previous = *parent.Entries
	return run, true
}

func (k *Keeper) takeAnchor(anchor history.Anchor, failure error) {
	s := k.state
	if !state.SameConversation(anchor.Conversation, s.PiConversation()) && s.History.Leaving == nil {
		k.tx.Emit(&protocol.ConversationChanged{Conversation: anchor.Conversation})
		k.reportDisplaced(anchor.Conversation)
	}
	k.noteCopy(anchor.Conversation, failure)
	known := s.Active.Entries
	if anchor.Entries.ConversationID == "" || known != nil && *known == anchor.Entries {
		return
	}
	if anchor.Diverged && known == nil {
		k.findHead(k.Store.Cut(protocol.TurnEntries{ConversationID: anchor.Entries.ConversationID, Last: anchor.Entries.First}))
	}
	k.tx.Emit(&protocol.TurnAnchored{TurnEntries: anchor.Entries})
}

// findHead records which ended turn is the newest on a branch. After an error the head stays as it
// is: it only orders turns, and no fork depends on it.
func (k *Keeper) findHead(branch *history.Cut, err error) {
	if err != nil {
		return
	}
	s, places := k.state, branch.Places()
	head := s.LastTurn
	if branch.HasNoMessage(s.Active != nil) {
		head = 0
	}
	for ; head > 0; head-- {
		turn, err := k.Ledger.Find(head, s.Unfiled)
		if err != nil {
			return
		}
		if turn != nil && turn.Entries != nil && places[turn.Entries.First] > 0 {
			break
		}
	}
	k.tx.Note(state.HeadMoved{Turn: head})
}
