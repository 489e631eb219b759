package engine

import (
	"cmp"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/ledger"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

const (
	promptPreviewRunes = 220
	maxMessageBytes    = 4 << 10
)

// verdict is how a turn ends.
type verdict struct {
	outcome protocol.Outcome
	reason  protocol.Reason
	message string
}

// startTurn opens a turn for a prompt, or with nil for a run that an extension began.
func (e *Engine) startTurn(prompt *state.Command, at time.Time) {
	s := e.state
	// Pi starts a prompt only when it is idle, so a turn that is still open has lost its last frame.
	e.settleTurn(false, at)
	turn := protocol.Turn{
		Number: s.LastTurn + 1, Origin: protocol.OriginExtension, Parent: s.HeadTurn,
		StartCursor: s.Cursor(s.Seq), StartedAt: at, Deadline: deadline(at, s.Settings.TurnTimeoutMillis),
	}
	if prompt != nil {
		turn.Origin, turn.Key, turn.Generation = prompt.Origin, prompt.Key, prompt.Generation
	}
	if submitted := s.Submitted; submitted != nil && prompt != nil && isSubmission(prompt) {
		turn.Name, turn.StartCursor, turn.Deadline = submitted.Name, submitted.StartCursor, submitted.Deadline
		turn.Owner, turn.Budget = submitted.Owner, submitted.Budget
	}
	e.emit(&protocol.TurnStarted{Turn: turn})
	if len(s.Queue) > 0 {
		// An extension can replace the session at any time, and the queue with it.
		e.ask(purposeConversation, rpc.GetState)
	}
}

func deadline(from time.Time, millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return from.Add(time.Duration(millis) * time.Millisecond)
}

func (e *Engine) takeTurnMessage(message rpc.MessageEnded) {
	// A tool that calls a model gives the usage with its result.
	e.spend(message.Usage)
	turn := e.state.Active
	switch {
	case turn == nil || message.Role == rpc.RoleSystem:
	case message.Role == rpc.RoleAssistant:
		e.noteQuietly(state.TurnReplied{
			Reply:      rpc.Clip(message.Text, protocol.MaxReplyBytes),
			Truncated:  len(message.Text) > protocol.MaxReplyBytes,
			StopReason: cmp.Or(rpc.Clip(message.StopReason, 64), "unknown"),
			Error:      rpc.Clip(message.Error, maxMessageBytes),
		})
		if c := e.state.Conversation; c != nil && message.Model != "" && message.Model != c.Model {
			// No frame tells that an extension has chosen another model.
			e.ask(purposeConversation, rpc.GetState)
		}
	case turn.Prompt == "" && turn.StopReason == "":
		e.noteQuietly(state.TurnPrompted{Prompt: preview(message.Text)})
	}
}

func preview(text string) string {
	runes := []rune(strings.Join(strings.Fields(rpc.Clip(text, maxMessageBytes)), " "))
	if len(runes) > promptPreviewRunes {
		return string(runes[:promptPreviewRunes-1]) + "…"
	}
	return string(runes)
}

// settleTurn ends the active turn, if any, because Pi's run is over.
func (e *Engine) settleTurn(aborted bool, at time.Time) {
	// What only keys saw belongs to the turn that ends here, and not to the next.
	e.count()
	switch turn := e.state.Active; {
	case turn == nil:
	case e.state.Stop != nil:
		e.endTurn(stopVerdict(e.state.Stop.Reason), at)
	case e.state.Pi.Ending != "":
		e.endTurn(stopVerdict(e.state.Pi.Ending), at)
	case overBudget(e.state):
		e.endTurn(stopVerdict(protocol.ReasonBudgetExceeded), at)
	case aborted || turn.StopReason == rpc.StopAborted:
		e.endTurn(verdict{protocol.OutcomeAborted, protocol.ReasonAborted, "a command or an extension aborted the run"}, at)
	case turn.StopReason == rpc.StopError:
		e.endTurn(verdict{protocol.OutcomeFailed, protocol.ReasonModelError, cmp.Or(turn.Error, "the model's provider gave an error")}, at)
	case turn.StopReason == rpc.StopLength:
		e.endTurn(verdict{protocol.OutcomeFailed, protocol.ReasonOutputLimit, rpc.LengthMessage}, at)
	case turn.StopReason == "":
		e.endTurn(verdict{protocol.OutcomeFailed, protocol.ReasonNoReply, "the run ended with no message from the model"}, at)
	default:
		e.endTurn(verdict{protocol.OutcomeSucceeded, protocol.ReasonCompleted, ""}, at)
	}
}

func (e *Engine) endTurn(v verdict, at time.Time) {
	v = e.blameVolume(v)
	e.anchorTurn(at)
	e.emit(&protocol.TurnEnded{Turn: e.conclude(e.state.Active.Turn, v, at)})
}

// conclude completes a turn for the event that is recorded next.
func (e *Engine) conclude(turn protocol.Turn, v verdict, at time.Time) protocol.Turn {
	turn.Outcome, turn.Reason, turn.Message = v.outcome, v.reason, v.message
	if exceeded := e.state.Standing().Exceeded(); exceeded != nil && v.reason == protocol.ReasonBudgetExceeded {
		turn.Message = exceeded.Message
	}
	turn.EndCursor, turn.EndedAt = e.state.Cursor(e.state.Seq+1), at
	return turn
}

// fileTurns copies ended turns to the ledger. Until that works, as on a full volume, the state keeps them.
func (e *Engine) fileTurns() error {
	var entries []ledger.Entry
	for _, turn := range e.state.Unfiled {
		entries = append(entries, e.ledgerEntry(turn))
	}
	if len(entries) == 0 {
		return nil
	}
	if err := e.ledger.Put(entries...); err != nil {
		return err
	}
	e.noteQuietly(state.TurnsFiled{Count: len(entries)})
	return nil
}
