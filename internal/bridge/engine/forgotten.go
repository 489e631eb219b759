package engine

import (
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// Pi puts off a prompt that comes while an agent_settled hook runs. If that prompt then fails, Pi
// swallows the error, and forgets the prompts that it put off after it. No frame tells of any of this, so
// all there is to go by is a Pi that stays idle with a prompt unanswered.

const forgottenMessage = "Pi got the prompt as a run ended, and has neither started nor refused it; check the prompt and the model's credentials"

// suspectsForgotten reports that nothing in the journal explains why an overtaken prompt has no response.
func (e *Engine) suspectsForgotten() bool {
	s := e.state
	if s.Active != nil || s.Compacting || len(s.Dialogs) > 0 || s.Stop != nil || !s.Pi.Ready() || e.launcher == nil {
		return false
	}
	// An extension's command is answered only when it returns, and holds up the prompts behind it.
	runsCode := func(c *state.Command) bool {
		return c.IsOpenPrompt() && c.Slash != "" && e.history.store.HasCommand(rpc.SourceExtension, c.Slash)
	}
	return s.FindCommand(isOvertaken) != nil && s.FindCommand(runsCode) == nil
}

func isOvertaken(c *state.Command) bool { return c.Overtaken && c.IsOpenPrompt() }

// watchForgotten asks Pi what it is doing, since the hooks before a run's start write no frame.
func (e *Engine) watchForgotten() {
	if !e.suspectsForgotten() {
		e.suspectedAt = time.Time{}
		return
	}
	if e.suspectedAt.IsZero() {
		e.suspectedAt = e.now
	}
	asking := e.state.FindCommand(func(c *state.Command) bool { return c.Purpose == purposeForgotten }) != nil
	if !asking && e.due(e.suspectedAt.Add(e.config.StopGrace)) {
		e.ask(purposeForgotten, rpc.GetState)
	}
}

// settleForgotten follows the response to watchForgotten's question.
func (e *Engine) settleForgotten(question *state.Command, response rpc.Response) {
	e.suspectedAt = time.Time{}
	if response.Working() || !e.suspectsForgotten() {
		return
	}
	for _, command := range slices.Clone(e.state.Commands) {
		if !isOvertaken(command) || command.Number > question.Number {
			continue
		}
		// It is not known for sure: an input hook may just be slow.
		if e.resolve(command, protocol.FateUnknown, forgottenMessage); isSubmission(command) {
			e.endSubmission(verdict{protocol.OutcomeFailed, protocol.ReasonPromptRejected, forgottenMessage})
		}
	}
}
