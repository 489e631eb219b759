package state

import (
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/budget"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// Period is the span that the limit per turn applies to. It lasts until the next prompt or turn, so that
// what a turn leaves running in the background can't spend without bound.
type Period struct {
	Spent protocol.Spend `json:"spent,omitzero"`
	// Limit is the turn's own.
	Limit protocol.Limit `json:"limit,omitzero"`
}

// Spent adds what Pi reports to the active turn's usage, or between turns to the session's.
type Spent struct {
	protocol.Usage
	// Counted is what keys has counted in this pod, if that has changed.
	Counted protocol.Spend `json:"counted,omitzero"`
	// CountRestarted says that keys counts from nothing again. A pod outlasts its node's reboot, and the count does not.
	CountRestarted bool `json:"countRestarted,omitempty"`
}

func (n Spent) apply(s *State) {
	if n.CountRestarted {
		s.Meter.Settle(s.reported())
	}
	before, wasSpent := s.Spend(), s.TotalIsSpent()
	if s.Active != nil {
		s.Active.Usage = s.Active.Usage.Add(n.Usage)
	} else {
		s.Usage = s.Usage.Add(n.Usage)
	}
	bypassed := s.Meter.Update(s.reported(), n.Counted)
	if bypassed && !wasSpent {
		s.Pi.BypassesKeys = true
	}
	s.Period.Spent = budget.Sum(s.Period.Spent, budget.Excess(s.Spend(), before))
	if turn := s.Active; turn != nil {
		// The count of keys can overtake the frame that starts the turn, and then only Pi's count has those calls.
		s.Period.Spent = budget.Larger(s.Period.Spent, turn.Usage.Spend())
		turn.Spend = s.Period.Spent
	}
}

func (s *State) reported() protocol.Spend {
	if s.Active == nil {
		return s.Usage.Spend()
	}
	return s.Usage.Add(s.Active.Usage).Spend()
}

// Spend returns all that the session has spent.
func (s *State) Spend() protocol.Spend { return s.Meter.Total(s.reported()) }

// HasBudget reports that some limit applies.
func (s *State) HasBudget() bool {
	return s.Settings.Budget != (protocol.Budget{}) || s.Period.Limit != (protocol.Limit{})
}

// Balance returns how the session stands against its budget.
func (s *State) Balance() budget.Balance { return s.balance(s.Period) }

// Refusal returns why the budget lets no new prompt run, or nil. own is the prompt's own limit.
func (s *State) Refusal(own protocol.Limit) *protocol.Error {
	return s.balance(Period{Limit: own}).Exceeded()
}

// TotalIsSpent reports that the session has reached its total budget.
func (s *State) TotalIsSpent() bool {
	return budget.Balance{Total: s.Balance().Total}.Exceeded() != nil
}

func (s *State) balance(period Period) budget.Balance {
	limits := s.Settings.Budget
	balance := budget.Balance{
		Total: budget.Account{Limit: limits.Total, Spent: s.Spend()},
		Turn:  budget.Account{Limit: budget.Lower(limits.PerTurn, period.Limit), Spent: period.Spent},
	}
	if s.Pi.Unpriced != "" && s.Pi.Ready() && s.Pi.Launch == s.Launch && !s.HasCommand((*Command).mayTellOfAnotherModel) {
		balance.Unpriced = s.Pi.Unpriced
	}
	return balance
}

func (c *Command) mayTellOfAnotherModel() bool {
	return c.Type.MayChangeConversation() || c.Type == rpc.GetState && c.Origin == protocol.OriginBridge
}

// WillCallModel reports a command that is about to have Pi call the model.
func (c *Command) WillCallModel() bool { return c.Type.CallsModel() && !c.Queued }

// startPeriod gives a turn its allowance. A turn that an extension starts carries on the work of the last prompt,
// as when a subagent reports back, and so keeps that prompt's own limit.
func (s *State) startPeriod(turn protocol.Turn) {
	limit := turn.Budget
	if turn.Origin == protocol.OriginExtension {
		limit = s.Period.Limit
	}
	s.Period = Period{Limit: limit}
}

// renewPeriod runs before Pi gets a command that calls the model, as keys must be open by then.
func (s *State) renewPeriod() {
	if s.Active == nil && s.HasCommand((*Command).WillCallModel) {
		s.Period = Period{}
	}
}
