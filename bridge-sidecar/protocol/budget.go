package protocol

import (
	"fmt"
	"strings"
)

// MaxLimit bounds each figure of a Limit; JavaScript holds it exactly.
const MaxLimit = 1<<53 - 1

// Budget bounds what a session spends on model calls.
type Budget struct {
	PerTurn Limit `json:"perTurn,omitzero"`
	Total   Limit `json:"total,omitzero"`
}

// Limit bounds a Spend. A figure that is 0 sets no bound.
type Limit struct {
	Tokens     int64 `json:"tokens,omitempty"`
	CostMicros int64 `json:"costMicros,omitempty"`
}

// Spend is what counts against a budget. Unlike Usage, it includes calls that Pi does not report, such as
// those of a child pi.
type Spend struct {
	// Tokens counts every kind: input, output, and those read from or written to the cache.
	Tokens int64 `json:"tokens,omitempty"`
	// CostMicros is in millionths of a US dollar.
	CostMicros int64 `json:"costMicros,omitempty"`
}

// Spend returns the usage as a budget counts it.
func (u Usage) Spend() Spend {
	return Spend{Tokens: u.InputTokens + u.OutputTokens + u.CacheReadTokens + u.CacheWriteTokens, CostMicros: u.CostMicros}
}

// FormatCost gives millionths of a US dollar as dollars, with two to six decimals: "0.50", "0.000125".
func FormatCost(micros int64) string {
	decimals := fmt.Sprintf("%06d", micros%1e6)
	return fmt.Sprintf("%d.%s%s", micros/1e6, decimals[:2], strings.TrimRight(decimals[2:], "0"))
}
