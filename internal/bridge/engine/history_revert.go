package engine

import (
	"context"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
)

// reversion is a revert on its way. Copying a long history takes seconds, so that is done off the
// engine's goroutine, between two steps that each check all.
type reversion struct {
	turn  protocol.TurnNumber
	draft *history.Draft
}

// withDraft runs finish, which performs op. For a revert it first makes the new conversation, unless
// the fence or the session refuses.
func (e *Engine) withDraft(ctx context.Context, op operation, finish func() error) error {
	r, keeper := op.reversion, &e.history
	if r == nil {
		return finish()
	}
	// A revert that is sent again waits here, and then finds its key used.
	keeper.reverting.Lock()
	defer func() {
		if r.draft != nil {
			r.draft.Discard()
		}
		keeper.drafting.Store(false)
		keeper.reverting.Unlock()
		e.nudge()
	}()
	var cut *history.Cut
	var current protocol.Conversation
	err := e.do(ctx, func() (err error) {
		cut, err = e.cutForRevert(op)
		if e.state.Conversation != nil {
			current = *e.state.Conversation
		}
		keeper.drafting.Store(cut != nil)
		return err
	})
	if err == nil && cut != nil {
		r.draft, err = keeper.store.Branch(cut, current)
		err = ExplainHistory(err)
	}
	if err != nil {
		return err
	}
	return finish()
}

// cutForRevert returns nil for a revert that has been done before.
func (e *Engine) cutForRevert(op operation) (*history.Cut, error) {
	if earlier, err := e.recall(op); earlier != nil || err != nil {
		return nil, err
	}
	if err := e.checkReplaceable(); err != nil {
		return nil, err
	}
	cut, err := e.cutAt(op.reversion.turn)
	return cut, ExplainHistory(err)
}

// revert returns the record that it wrote. The caller has dealt with the key and the fence.
func (e *Engine) revert(r *reversion) (uint64, error) {
	if err := e.checkReplaceable(); err != nil {
		return 0, err
	}
	draft := r.draft
	r.draft = nil
	if err := e.history.store.Publish(draft); err != nil {
		return 0, ExplainHistory(err)
	}
	return e.moveTo(&protocol.Reverted{Turn: r.turn, Conversation: draft.Conversation()}), nil
}
