package console

import (
	"cmp"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/effective"
	"github.com/pi-operator/pi-operator/internal/kube"
)

func summarize(session *v1alpha1.PiSession) Summary {
	spec, status := effective.Spec(session), &session.Status
	spend := status.TotalSpend()
	summary := Summary{
		Ref:    Ref{session.Namespace, session.Name},
		UID:    string(session.UID),
		Phase:  cmp.Or(status.Phase, v1alpha1.PhasePending),
		State:  session.EffectiveState(),
		Model:  cmp.Or(status.Conversation.Model, spec.Pi.Model),
		Spare:  session.IsSpare(),
		Turns:  status.LastTurnNumber,
		Spend:  protocol.Spend{Tokens: spend.Tokens, CostMicros: spend.CostMicros()},
		Budget: protocol.Limit{Tokens: spec.Budget.Total.Tokens, CostMicros: spec.Budget.Total.CostMicros()},
		UsedAt: timestamp(cmp.Or(status.LastUseTime, &session.CreationTimestamp).Time),
	}
	// Of a session at rest, the condition only says which annotation to set.
	atRest := summary.Phase == v1alpha1.PhaseSuspended || summary.Phase == v1alpha1.PhaseClosed || summary.Phase == v1alpha1.PhaseArchived
	if session.WakeRequested() || !kube.Ready(session) && !atRest {
		_, summary.Message = kube.Obstacle(session)
	}
	if session.WakeRequested() && summary.Phase == v1alpha1.PhaseSuspended {
		summary.Message = "Waking the session"
	}
	if len(status.Dialogs) > 0 {
		summary.Question = status.Dialogs[0].Title
	}
	if status.Template != nil {
		summary.Template = status.Template.Name
	}
	if status.Writer.Connected {
		summary.Writer = status.Writer.Client
	}
	return summary
}

// addBridgeState does for a session in a folder what the manager's status does for a PiSession.
func (s *Summary) addBridgeState(state *protocol.State) {
	s.UID, s.State, s.Turns = state.Bridge.ID, v1alpha1.SessionState(state.Lifecycle), int64(state.LastTurn)
	s.Spend, s.Budget = state.Spend, state.Settings.Budget.Total
	s.Phase = phaseOf(state)
	if s.Phase == v1alpha1.PhaseDegraded && state.Pi.LastExit != nil {
		s.Message = "Pi can't start: " + state.Pi.LastExit.Message
	}
	if len(state.Dialogs) > 0 {
		s.Question = state.Dialogs[0].Title
	}
	if state.Conversation != nil {
		s.Model = state.Conversation.Model
	}
	if state.Writer.Connected {
		s.Writer = state.Writer.Client
	}
	if turn := state.ActiveTurn; turn != nil {
		s.Prompt, s.UsedAt = turn.Prompt, timestamp(turn.StartedAt)
	} else if !state.IdleSince.IsZero() {
		s.UsedAt = timestamp(state.IdleSince)
	}
}

func phaseOf(state *protocol.State) v1alpha1.SessionPhase {
	open := state.Lifecycle == protocol.LifecycleOpen
	switch {
	case state.Sealed:
		return v1alpha1.PhaseArchived
	case state.Lifecycle == protocol.LifecycleClosed && state.Pi.Phase == protocol.PiStopped:
		return v1alpha1.PhaseClosed
	case !open || state.ShuttingDown:
		return v1alpha1.PhaseStopping
	case len(state.Dialogs) > 0:
		return v1alpha1.PhaseWaitingForInput
	case state.Pi.Phase == protocol.PiCrashLoop:
		return v1alpha1.PhaseDegraded
	case state.Pi.Phase != protocol.PiRunning:
		return v1alpha1.PhaseStarting
	case state.ActiveTurn != nil:
		return v1alpha1.PhaseRunning
	default:
		return v1alpha1.PhaseIdle
	}
}
