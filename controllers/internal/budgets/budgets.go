// Package budgets translates budgets between the API and the bridge's protocol. The bridge enforces them.
package budgets

import (
	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Of returns a session's budget as its bridge takes it.
func Of(budget v1alpha1.Budget) protocol.Budget {
	return protocol.Budget{PerTurn: Limit(budget.PerTurn), Total: Limit(budget.Total)}
}

// Limit returns one limit as a bridge takes it.
func Limit(limit v1alpha1.Limit) protocol.Limit {
	return protocol.Limit{Tokens: limit.Tokens, CostMicros: limit.CostMicros()}
}

// Reason returns the reason for the code with which a budget refuses prompts.
func Reason(code protocol.Code) string {
	if code == protocol.CodeNoPrice {
		return v1alpha1.ReasonModelNotPriced
	}
	return v1alpha1.ReasonBudgetExceeded
}
