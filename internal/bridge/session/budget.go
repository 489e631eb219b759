package session

import (
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/budget"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// No frame tells of a child's calls, so keys is asked. It holds the limit itself meanwhile.
const (
	countAtWork = time.Second
	countAtRest = 15 * time.Second
)

// addSpend records what Pi reports, if anything, and what keys has counted since it was last asked.
func (r *Rules) addSpend(usage protocol.Usage) {
	spent := state.Spent{Usage: usage}
	if r.Keys != nil {
		counted, ok := r.Keys.Counted()
		if before := r.state.Meter.Counted; ok && counted != before {
			spent.Counted = counted
			spent.CountRestarted = budget.Larger(counted, before) != counted
		}
	}
	if spent != (state.Spent{}) {
		r.tx.Note(spent)
	}
}

// countSpend brings the spend up to date with keys.
func (r *Rules) countSpend() {
	if r.Keys != nil && r.Room.ForControl(0) == nil {
		r.addSpend(protocol.Usage{})
	}
}

// pollKeys keeps the count fresh, and gets the prices that keys counts with.
func (r *Rules) pollKeys() {
	s := r.state
	if r.Keys == nil {
		return
	}
	interval := countAtRest
	if s.Busy() || len(s.Pi.Jobs) > 0 {
		interval = countAtWork
	}
	if r.tx.Changed || !r.countedAt.Add(interval).After(r.tx.Now) {
		r.countSpend()
		r.countedAt = r.tx.Now
	}
	r.tx.WakeAt(r.countedAt.Add(interval))
	if s.Pi.Ready() && r.pricedProcess != s.Pi.Number {
		r.pricedProcess = s.Pi.Number
		r.tx.Ask(state.PurposePrices, rpc.GetAvailableModels)
	}
}

// checkBudget says why a command may not have Pi call the model. own is its own limit.
func (r *Rules) checkBudget(t rpc.CommandType, own protocol.Limit) error {
	if !t.CallsModel() {
		return nil
	}
	r.countSpend()
	if refusal := r.state.Refusal(own); refusal != nil {
		return refusal
	}
	return nil
}

// enforceBudget stops the work that would call the model, once the budget allows no more calls.
func (r *Rules) enforceBudget() {
	s := r.state
	if !s.HasBudget() || s.Stop != nil {
		return
	}
	switch exceeded := s.Balance().Exceeded(); {
	case exceeded == nil:
	case s.Active != nil || s.Compacting || s.HasCommand((*state.Command).WillCallModel):
		r.resolveWaiting(func(c *state.Command) bool { return c.WillCallModel() && !c.IsSubmission() }, protocol.FateDropped, exceeded.Message)
		r.requestStop(protocol.ReasonBudgetExceeded)
	case s.TotalIsSpent() && s.Pi.BypassesKeys && !s.Occupied():
		// An idle Pi makes paid calls to keep its cache warm, and its children run on. Nothing else stops them.
		r.EndPi(protocol.ReasonRestart)
	}
}
