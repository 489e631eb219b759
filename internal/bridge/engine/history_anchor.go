package engine

import (
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// maxLocateTries bounds the messages of a running turn at which its first entry is looked for.
const maxLocateTries = 4

// observeHistory follows each frame that rpc parses, and all that the engine concluded from it.
func (e *Engine) observeHistory(frame rpc.Frame, at time.Time) {
	s, keeper := e.state, &e.history
	entry, ok := rpc.Announced(frame, at)
	if keeper.stale = keeper.stale || ok; !ok || s.Active == nil || s.PisConversation().File == "" {
		return
	}
	if len(keeper.uncommitted) == 0 {
		e.afterCommit(func() { keeper.uncommitted = nil })
	}
	keeper.uncommitted = append(keeper.uncommitted, entry)
	trail := s.History.Trail
	if trail.Add(entry); trail.Count == 0 {
		return
	}
	e.noteQuietly(state.TrailExtended{Trail: trail})
	if s.Active.Entries == nil && trail.Count <= maxLocateTries {
		run, _ := e.activeRun()
		anchor, err := keeper.store.Locate(run)
		if anchor.Entries.First == "" {
			anchor.Entries = protocol.TurnEntries{}
		}
		e.takeAnchor(anchor, err)
	}
}

// anchorTurn runs just before the active turn's outcome is recorded, which takes its Entries from the state.
func (e *Engine) anchorTurn(at time.Time) {
	s, keeper := e.state, &e.history
	uncommitted := keeper.uncommitted
	keeper.uncommitted = nil
	if s.PisConversation().File == "" {
		return
	}
	run, previousKnown := e.activeRun()
	run.EndedAt, run.Interrupted = at, !s.Pi.Alive
	run.Announced = e.announced(extent{number: s.Active.Number, start: s.Active.StartSeq, end: s.Seq}, uncommitted)
	anchor, err := keeper.store.Settle(run)
	if anchor.Entries.First == "" && !previousKnown {
		anchor.Entries = protocol.TurnEntries{}
	}
	if anchor.Repair != "" && err == nil {
		e.reportRepair(anchor.Entries.ConversationID, anchor.Repair)
	}
	if e.takeAnchor(anchor, err); anchor.Entries.ConversationID == "" && s.Active.Entries != nil {
		// An anchor at the turn's first message would give a fork less than the whole turn.
		e.note(state.AnchorWithdrawn{})
	}
}

// activeRun also reports whether the anchor of the turn before is known.
func (e *Engine) activeRun() (history.Run, bool) {
	s := e.state
	run := history.Run{Conversation: s.PisConversation(), Trail: s.History.Trail, StartedAt: s.Active.StartedAt}
	if s.Active.Parent == 0 {
		return run, true
	}
	parent, _ := e.lookUp(s.Active.Parent, s.Unfiled) // a turn with entries can do without
	if parent == nil || parent.Entries == nil {
		return run, false
	}
	run.Previous = *parent.Entries
	return run, true
}

func (e *Engine) takeAnchor(anchor history.Anchor, failure error) {
	s := e.state
	if !sameConversation(anchor.Conversation, s.PisConversation()) && s.History.Leaving == nil {
		e.emit(&protocol.ConversationChanged{Conversation: anchor.Conversation})
		e.reportDisplaced(anchor.Conversation)
	}
	e.noteCopy(anchor.Conversation, failure)
	known := s.Active.Entries
	if anchor.Entries.ConversationID == "" || known != nil && *known == anchor.Entries {
		return
	}
	if anchor.Astray && known == nil {
		e.findHead(e.history.store.Cut(protocol.TurnEntries{ConversationID: anchor.Entries.ConversationID, Last: anchor.Entries.First}))
	}
	e.emit(&protocol.TurnAnchored{TurnEntries: anchor.Entries})
}

// findHead records which ended turn is the newest on a branch. After an error the head stays as it
// is: it only orders turns, and no fork depends on it.
func (e *Engine) findHead(branch *history.Cut, err error) {
	if err != nil {
		return
	}
	s, places := e.state, branch.Places()
	head := s.LastTurn
	if branch.Silent(s.Active != nil) {
		head = 0
	}
	for ; head > 0; head-- {
		turn, err := e.lookUp(head, s.Unfiled)
		if err != nil {
			return
		}
		if turn != nil && turn.Entries != nil && places[turn.Entries.First] > 0 {
			break
		}
	}
	e.note(state.HeadMoved{Turn: head})
}
