package state

import (
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/budget"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// Stretch is the span that the limit per turn applies to. It lasts until the next prompt or turn, so that
// what a turn leaves running in the background can't spend without bound.
type Stretch struct {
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
	if bypassed := s.Meter.Update(s.reported(), n.Counted); bypassed && !wasSpent {
		s.Pi.BypassesKeys = true
	}
	s.Stretch.Spent = budget.Sum(s.Stretch.Spent, budget.Excess(s.Spend(), before))
	if turn := s.Active; turn != nil {
		// The count of keys can overtake the frame that starts the turn, and then only Pi's count has those calls.
		s.Stretch.Spent = budget.Larger(s.Stretch.Spent, turn.Usage.Spend())
		turn.Spend = s.Stretch.Spent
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
	return s.Settings.Budget != (protocol.Budget{}) || s.Stretch.Limit != (protocol.Limit{})
}

// Standing returns how the session stands against its budget.
func (s *State) Standing() budget.Standing { return s.standing(s.Stretch) }

// Refusal returns why the budget lets no new prompt run, or nil. own is the prompt's own limit.
func (s *State) Refusal(own protocol.Limit) *protocol.Error {
	return s.standing(Stretch{Limit: own}).Exceeded()
}

// TotalIsSpent reports that the session has reached its total budget.
func (s *State) TotalIsSpent() bool {
	return budget.Standing{Total: s.Standing().Total}.Exceeded() != nil
}

func (s *State) standing(stretch Stretch) budget.Standing {
	limits := s.Settings.Budget
	standing := budget.Standing{
		Total: budget.Account{Limit: limits.Total, Spent: s.Spend()},
		Turn:  budget.Account{Limit: budget.Lower(limits.PerTurn, stretch.Limit), Spent: stretch.Spent},
	}
	if s.Pi.Unpriced != "" && s.Pi.Ready() && s.Pi.Launch == s.Launch && s.FindCommand((*Command).mayTellOfAnotherModel) == nil {
		standing.Unpriced = s.Pi.Unpriced
	}
	return standing
}

func (c *Command) mayTellOfAnotherModel() bool {
	return c.Type.MayChangeConversation() || c.Type == rpc.GetState && c.Origin == protocol.OriginBridge
}

// WillCallModel reports a command that is about to have Pi call the model.
func (c *Command) WillCallModel() bool { return c.Type.CallsModel() && !c.Queued }

// startStretch gives a turn its allowance. A turn that an extension starts carries on the work of the last prompt,
// as when a subagent reports back, and so keeps that prompt's own limit.
func (s *State) startStretch(turn protocol.Turn) {
	limit := turn.Budget
	if turn.Origin == protocol.OriginExtension {
		limit = s.Stretch.Limit
	}
	s.Stretch = Stretch{Limit: limit}
}

// renewStretch runs before Pi gets a command that calls the model, as keys must be open by then.
func (s *State) renewStretch() {
	if s.Active == nil && s.FindCommand((*Command).WillCallModel) != nil {
		s.Stretch = Stretch{}
	}
}
