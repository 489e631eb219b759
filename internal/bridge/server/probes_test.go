package server

import (
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/engine"
)

func TestTheMetricsGiveTheSpend(t *testing.T) {
	var text strings.Builder
	writeMetrics(&text, engine.Metrics{State: protocol.State{
		Spend: protocol.Spend{Tokens: 12_000_000, CostMicros: 1_250_000}, BudgetRefusal: &protocol.Error{},
	}})
	for _, line := range []string{"pi_bridge_spent_tokens_total 12000000", "pi_bridge_spent_dollars_total 1.25", "pi_bridge_budget_blocked 1"} {
		if !strings.Contains(text.String(), "\n"+line+"\n") {
			t.Errorf("the metrics lack %q:\n%s", line, &text)
		}
	}
}
