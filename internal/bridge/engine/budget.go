package engine

import (
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/budget"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// purposePrices is that of the question for Pi's prices. The name is stored.
const purposePrices state.Purpose = "prices"

// No frame tells of a child's calls, so keys is asked. It holds the limit itself meanwhile.
const (
	countAtWork = time.Second
	countAtRest = measureAtRest
)

// spend records what Pi reports, if anything, and what keys has counted since it was last asked.
func (e *Engine) spend(usage protocol.Usage) {
	spent := state.Spent{Usage: usage}
	counted, ok := e.config.Keys.Counted()
	if ok && counted != e.state.Meter.Counted {
		spent.Counted = counted
		spent.CountRestarted = budget.Larger(counted, e.state.Meter.Counted) != counted
	}
	if spent != (state.Spent{}) {
		e.note(spent)
	}
}

// count brings the spend up to date with keys.
func (e *Engine) count() {
	if e.config.Keys != nil && e.roomForControl(0) == nil {
		e.spend(protocol.Usage{})
	}
}

// followKeys keeps the count fresh, and gets the prices that keys counts with.
func (e *Engine) followKeys() {
	s := e.state
	if e.config.Keys == nil {
		return
	}
	interval := countAtRest
	if s.Busy() || len(s.Pi.Jobs) > 0 {
		interval = countAtWork
	}
	if e.transition || !e.countedAt.Add(interval).After(e.now) {
		e.count()
		e.countedAt = e.now
	}
	e.due(e.countedAt.Add(interval))
	if s.Pi.Ready() && e.pricedProcess != s.Pi.Number {
		e.pricedProcess = s.Pi.Number
		e.ask(purposePrices, rpc.GetAvailableModels)
	}
}

// instructKeys runs between a commit and the launcher's orders, so keys is open by the time Pi gets a prompt.
func (e *Engine) instructKeys() {
	if s := e.state; e.config.Keys != nil {
		e.config.Keys.Allow(s.Standing(), s.Meter.Counted, s.PisConversation().Model)
	}
}

// checkBudget says why a command may not have Pi call the model. own is its own limit.
func (e *Engine) checkBudget(t rpc.CommandType, own protocol.Limit) error {
	if !t.CallsModel() {
		return nil
	}
	e.count()
	if refusal := e.state.Refusal(own); refusal != nil {
		return refusal
	}
	return nil
}

// enforceBudget stops the work that would call the model, once the budget allows no more calls.
func (e *Engine) enforceBudget() {
	s := e.state
	if !s.HasBudget() || s.Stop != nil {
		return
	}
	switch exceeded := s.Standing().Exceeded(); {
	case exceeded == nil:
	case s.Active != nil || s.Compacting || s.FindCommand((*state.Command).WillCallModel) != nil:
		e.resolveWaiting(func(c *state.Command) bool { return c.WillCallModel() && !isSubmission(c) }, protocol.FateDropped, exceeded.Message)
		e.requestStop(protocol.ReasonBudgetExceeded)
	case s.TotalIsSpent() && s.Pi.BypassesKeys && !s.Occupied():
		// An idle Pi makes paid calls to keep its cache warm, and its children run on. Nothing else stops them.
		e.endPi(protocol.ReasonRestart)
	}
}

// overBudget reports that the active turn has reached a limit, or that keys has refused its last call.
func overBudget(s *state.State) bool {
	return s.Standing().Exceeded() != nil || strings.Contains(s.Active.Error, budget.RefusedCall)
}
