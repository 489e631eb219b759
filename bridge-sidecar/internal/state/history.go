package state

import "github.com/pi-operator/pi-operator/bridge-sidecar/protocol"

// History is how the bridge's copy of the conversation stands.
type History struct {
	protocol.History
	// Seeded is set once a fork or an import has given the session its history.
	Seeded bool `json:"seeded,omitempty"`
}

func (s *State) applyHistory(event protocol.Event) {
	switch e := event.(type) {
	case *protocol.HistorySynced:
		s.History.History = e.History
	case *protocol.TurnAnchored:
		if s.Active != nil {
			s.Active.Entries = new(e.TurnEntries)
		}
	case *protocol.Reverted:
		s.HeadTurn, s.Conversation = e.Turn, new(e.Conversation)
	case *protocol.Seeded:
		s.LastTurn, s.HeadTurn, s.Conversation, s.History.Seeded = e.LastTurn, e.HeadTurn, new(e.Conversation), true
	}
}
