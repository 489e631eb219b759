package state_test

import (
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

func TestAWakeInThePiThatARevertIsEndingDoesNotUndoTheRevert(t *testing.T) {
	old, reverted := protocol.Conversation{ID: "old", File: "/old"}, protocol.Conversation{ID: "new", File: "/new"}
	s := state.New()
	apply := func(events ...protocol.Event) {
		for _, event := range events {
			s.Apply(&protocol.Record{Seq: s.Seq + 1, Event: event})
		}
	}
	apply(&protocol.PiStarted{Process: 1}, &protocol.PiReady{Conversation: old}, &protocol.Reverted{Turn: 1, Conversation: reverted},
		&protocol.TurnStarted{Turn: protocol.Turn{Number: 4}})
	if _, err := s.Note(state.HeadMoved{Turn: 3}); err != nil {
		t.Fatal(err)
	}
	apply(&protocol.PiExited{})
	if s.PiConversation() != old {
		t.Fatalf("the wake would be anchored in %+v", s.PiConversation())
	}
	apply(&protocol.TurnEnded{Turn: s.Active.Turn}, &protocol.PiStarted{Process: 2})
	if s.HeadTurn != 1 || s.PiConversation() != reverted {
		t.Fatalf("Pi resumes turn %d in %+v", s.HeadTurn, s.PiConversation())
	}
}
