package control

import (
	"math"

	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

// Price is in dollars for a million tokens, as in Pi's model.cost.
type Price struct {
	Input      float64 `json:"input,omitempty"`
	Output     float64 `json:"output,omitempty"`
	CacheRead  float64 `json:"cacheRead,omitempty"`
	CacheWrite float64 `json:"cacheWrite,omitempty"`
}

// Micros is the cost of tokens in millionths of a dollar.
func (p Price) Micros(t providers.Tokens) int64 {
	cost := p.Input*float64(t.Input) + p.Output*float64(t.Output) + p.CacheRead*float64(t.CacheRead) + p.CacheWrite*float64(t.CacheWrite)
	return int64(math.Round(min(max(cost, 0), 1<<52)))
}

// Usage is what the proxy has counted in this pod. It grows through the proxy's restarts, and starts again if the node reboots.
type Usage struct {
	// Models is keyed by "provider/model". The model is empty where a request named none, or there are too many.
	Models map[string]providers.Tokens `json:"models,omitempty"`
	// Tokens is the sum of Models.
	Tokens int64 `json:"tokens"`
	// CostMicros adds up each count at the price that the Allowance had for it then.
	CostMicros int64 `json:"costMicros"`
}

// Allowance says how far the proxy may go. The zero value sets no bound.
type Allowance struct {
	// Closed refuses every call.
	Closed bool `json:"closed,omitempty"`
	// Tokens and CostMicros refuse calls once the same field of Usage has reached them. Zero is no bound.
	Tokens     int64 `json:"tokens,omitempty"`
	CostMicros int64 `json:"costMicros,omitempty"`
	// Message is what a refused caller is told.
	Message string `json:"message,omitempty"`
	// Prices is keyed as Usage.Models is. DefaultPrice is for any other model.
	Prices       map[string]Price `json:"prices,omitempty"`
	DefaultPrice Price            `json:"defaultPrice,omitzero"`
}

// Allows reports whether a new call may start.
func (a Allowance) Allows(used Usage) bool {
	tokensSpent := a.Tokens > 0 && used.Tokens >= a.Tokens
	costSpent := a.CostMicros > 0 && used.CostMicros >= a.CostMicros
	return !a.Closed && !tokensSpent && !costSpent
}

// Price returns the price of a key of Usage.Models.
func (a Allowance) Price(model string) Price {
	if price, known := a.Prices[model]; known {
		return price
	}
	return a.DefaultPrice
}
