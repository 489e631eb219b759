// Package budget holds the rules of spending: how two counts of it become one, what is left, and when a
// limit is reached. It does no I/O.
package budget

import (
	"cmp"
	"fmt"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/keys/control"
)

// Check refuses a limit that is out of range.
func Check(limits ...protocol.Limit) error {
	for _, limit := range limits {
		if min(limit.Tokens, limit.CostMicros) < 0 || max(limit.Tokens, limit.CostMicros) > protocol.MaxLimit {
			return protocol.Errorf(protocol.CodeBadRequest, "a budget's tokens and costMicros must be from 0 to %d", protocol.MaxLimit)
		}
	}
	return nil
}

// Lower returns, for each figure, the stricter of two limits.
func Lower(a, b protocol.Limit) protocol.Limit {
	lower := func(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }
	return protocol.Limit{Tokens: lower(a.Tokens, b.Tokens), CostMicros: lower(a.CostMicros, b.CostMicros)}
}

// Account is a limit with what has been spent against it.
type Account struct {
	Limit protocol.Limit
	Spent protocol.Spend
}

// reached describes the figure that is at its limit, or returns "".
func (a Account) reached() string {
	switch {
	case a.Limit.Tokens != 0 && a.Spent.Tokens >= a.Limit.Tokens:
		return fmt.Sprintf("%d of its %d tokens", a.Spent.Tokens, a.Limit.Tokens)
	case a.Limit.CostMicros != 0 && a.Spent.CostMicros >= a.Limit.CostMicros:
		return fmt.Sprintf("$%s of its $%s", protocol.FormatCost(a.Spent.CostMicros), protocol.FormatCost(a.Limit.CostMicros))
	}
	return ""
}

// left is meaningful until the limit is reached.
func (a Account) left() protocol.Limit {
	return protocol.Limit{Tokens: max(a.Limit.Tokens-a.Spent.Tokens, 0), CostMicros: max(a.Limit.CostMicros-a.Spent.CostMicros, 0)}
}

// Balance is how a session stands against its budget.
type Balance struct {
	Total, Turn Account
	// Unpriced names the model in use, if Pi knows no price for it.
	Unpriced string
}

func (b Balance) limitsCost() bool {
	return b.Total.Limit.CostMicros != 0 || b.Turn.Limit.CostMicros != 0
}

// Exceeded returns why no model call may start, or nil.
func (b Balance) Exceeded() *protocol.Error {
	if spent := b.Total.reached(); spent != "" {
		return protocol.Errorf(protocol.CodeBudgetExceeded, "the session has spent %s; raise its total budget to go on", spent)
	}
	if spent := b.Turn.reached(); spent != "" {
		return protocol.Errorf(protocol.CodeBudgetExceeded, "the turn has spent %s; prompt again to go on, or raise the budget per turn", spent)
	}
	if b.Unpriced != "" && b.limitsCost() {
		return protocol.Errorf(protocol.CodeNoPrice,
			`the budget limits cost, and Pi knows no price for the model %q; give the model a "cost" in models.json, or limit tokens instead`, b.Unpriced)
	}
	return nil
}

// RefusedCall is what keys tells a caller that it refuses. It has no figures, since Pi takes an error that
// holds "500" for one to retry.
const RefusedCall = "the session's budget allows no further model call"

// Prices are keyed by "provider/id". A model with no price has no entry.
type Prices map[string]control.Price

// Allowance returns what keys may let pass, which holds while the bridge is away. counted is what keys
// has counted so far, and model is the session's.
func (b Balance) Allowance(counted protocol.Spend, prices Prices, model string) control.Allowance {
	allowance := control.Allowance{Message: RefusedCall, Prices: prices}
	if b.Exceeded() != nil {
		allowance.Closed = true
	} else {
		left := Lower(b.Total.left(), b.Turn.left())
		allowance.Tokens, allowance.CostMicros = mark(counted.Tokens, left.Tokens), mark(counted.CostMicros, left.CostMicros)
	}
	if b.limitsCost() {
		// A child may pick a model that has no price, and must not escape the limit by that.
		allowance.DefaultPrice = cmp.Or(prices[model], prices.highest())
	}
	return allowance
}

func mark(counted, left int64) int64 {
	if left == 0 {
		return 0
	}
	return counted + left
}

func (p Prices) highest() (highest control.Price) {
	for _, price := range p {
		highest = control.Price{
			Input: max(highest.Input, price.Input), Output: max(highest.Output, price.Output),
			CacheRead: max(highest.CacheRead, price.CacheRead), CacheWrite: max(highest.CacheWrite, price.CacheWrite),
		}
	}
	return highest
}
