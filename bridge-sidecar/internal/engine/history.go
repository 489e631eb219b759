package engine

import (
	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/piwire"
	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/state"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// historyKeeper is what the engine holds of the conversations, beside the state.
type historyKeeper struct{}

// openHistory runs after the journal is folded. It must write nothing if the state is sealed.
func (e *Engine) openHistory() error { return nil }

// closeHistory may run without openHistory having succeeded.
func (e *Engine) closeHistory() error { return nil }

func (e *Engine) awaitingSeed() bool { return e.config.AwaitSeed && !e.state.History.Seeded }

// prepareConversation runs before each start of Pi, and returns the arguments that open its conversation.
func (e *Engine) prepareConversation() (args []string, resuming bool, err error) {
	if conversation := e.state.Conversation; conversation != nil && conversation.File != "" {
		return piwire.ResumeArgs(conversation.File), true, nil
	}
	return e.config.FirstArgs, false, nil
}

// historyReady follows pi_ready.
func (e *Engine) historyReady() {}

// conversationChanged follows conversation_changed.
func (e *Engine) conversationChanged(*protocol.Conversation) {}

// observeHistory follows each frame that piwire parses, and all that the engine concluded from it.
func (e *Engine) observeHistory(piwire.Frame, uint64) {}

// takeHistoryResponse follows each response. Commands sent with ask are told apart by their Purpose.
func (e *Engine) takeHistoryResponse(*state.Command, piwire.Response) {}

// anchorTurn runs just before the active turn's outcome is recorded, which takes its Entries from the state.
func (e *Engine) anchorTurn() {}

// finishHistory runs just before an archive is sealed.
func (e *Engine) finishHistory() {}

// revert returns the record that it wrote. The caller has dealt with the key and the fence.
func (e *Engine) revert(protocol.TurnNumber) (uint64, error) {
	return 0, protocol.Errorf(protocol.CodeBadRequest, "this bridge can't revert")
}
