package engine

import (
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// Pi's flags undo, at each start, the model and the thinking level that were chosen while it ran. So the
// bridge chooses them again before it calls Pi ready. Pi runs commands side by side and a new model can
// change the level, so each step waits for the response to the one before. The names are stored.
const (
	purposeModel    state.Purpose = "model"
	purposeLevel    state.Purpose = "level"
	purposeRestored state.Purpose = "restored"
)

// restoreChoice follows Pi's first response.
func (e *Engine) restoreChoice(hello rpc.Response) {
	choice, started := e.state.Choice, hello.Conversation()
	switch {
	case choice.Model != "" && choice.Model != started.Model:
		e.ask(purposeModel, rpc.SetModel, rpc.ModelMembers(choice.Model)...)
	case choice.ThinkingLevel != "" && choice.ThinkingLevel != started.ThinkingLevel:
		e.restoreThinkingLevel()
	default:
		e.piReady(hello)
	}
}

func (e *Engine) restoreThinkingLevel() {
	if level := e.state.Choice.ThinkingLevel; level != "" {
		e.ask(purposeLevel, rpc.SetThinkingLevel, "level", level)
	} else {
		e.ask(purposeRestored, rpc.GetState)
	}
}
