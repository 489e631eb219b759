package budget

import (
	"cmp"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/keys/control"
)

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
