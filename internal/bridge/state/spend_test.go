package state_test

import (
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

func TestATurnsOwnLimitHoldsForTheTurnsThatExtensionsStartAfterIt(t *testing.T) {
	own := protocol.Limit{Tokens: 100}
	s := state.New()
	for i, step := range []struct {
		turn protocol.Turn
		want protocol.Limit
	}{
		{protocol.Turn{Origin: protocol.OriginWriter, Budget: own}, own},
		{protocol.Turn{Origin: protocol.OriginExtension}, own},
		{protocol.Turn{Origin: protocol.OriginExtension}, own},
		{protocol.Turn{Origin: protocol.OriginWriter}, protocol.Limit{}},
	} {
		s.Apply(&protocol.Record{Event: &protocol.TurnStarted{Turn: step.turn}})
		if got := s.Balance().Turn.Limit; got != step.want {
			t.Errorf("turn %d has the limit %+v, want %+v", i+1, got, step.want)
		}
		s.Apply(&protocol.Record{Event: &protocol.TurnEnded{Turn: step.turn}})
	}
}
