package budget

import "github.com/pi-operator/pi-operator/bridge-sidecar/protocol"

// Meter joins two counts of a session's spend: Pi's, which misses calls such as a child's, and that of the
// keys container, which misses those that don't pass through it. Most calls are in both, and nothing pairs
// them up, so the larger count holds. Its JSON is stored.
type Meter struct {
	// Counted is what keys has counted in this pod.
	Counted protocol.Spend `json:"counted,omitzero"`
	// Base is the part of Pi's count that is not in Counted.
	Base protocol.Spend `json:"base,omitzero"`
	// Unreported is what only keys saw, in earlier pods.
	Unreported protocol.Spend `json:"unreported,omitzero"`
}

// Total returns all that the session has spent, given all that Pi has reported.
func (m Meter) Total(reported protocol.Spend) protocol.Spend {
	return Sum(m.Unreported, Larger(reported, Sum(m.Base, m.Counted)))
}

// Update takes both counts, and reports whether Pi has made a call that keys did not see. keys counts a call
// before Pi can, so its count must be the one that was read last.
func (m *Meter) Update(reported, counted protocol.Spend) (bypassed bool) {
	before := m.Base
	m.Counted = Larger(m.Counted, counted)
	m.Base = Larger(m.Base, Excess(reported, m.Counted))
	return m.Base.Tokens > before.Tokens
}

// Settle closes a pod's count, as keys starts from nothing in the next.
func (m *Meter) Settle(reported protocol.Spend) {
	*m = Meter{Base: reported, Unreported: Excess(m.Total(reported), reported)}
}

// Sum adds two spends.
func Sum(a, b protocol.Spend) protocol.Spend {
	return protocol.Spend{Tokens: a.Tokens + b.Tokens, CostMicros: a.CostMicros + b.CostMicros}
}

// Larger returns the larger of each figure.
func Larger(a, b protocol.Spend) protocol.Spend {
	return protocol.Spend{Tokens: max(a.Tokens, b.Tokens), CostMicros: max(a.CostMicros, b.CostMicros)}
}

// Excess returns by how much each figure of a is above that of b, if it is.
func Excess(a, b protocol.Spend) protocol.Spend {
	return protocol.Spend{Tokens: max(a.Tokens-b.Tokens, 0), CostMicros: max(a.CostMicros-b.CostMicros, 0)}
}
