package engine

import (
	"cmp"
	"context"
	"io"
	"iter"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/bundle"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/bridge/ledger"
)

const (
	// turnsPerPut is how many received turns go to the ledger in one write.
	turnsPerPut = 256
	// maxSourceBytes is the length of Kubernetes' longest names.
	maxSourceBytes = 253
)

// awaitingSeed is false on a volume that an earlier session of the same name has left a history on: a
// seed would take the place of its turns and files.
func (e *Engine) awaitingSeed() bool {
	s := e.state
	return e.config.AwaitSeed && !s.History.Seeded && s.Active == nil && s.EndedTurns() == 0 && s.History.Counts.Messages == 0
}

// forkedFrom returns where the volume's history came from, if it is a fork's.
func (e *Engine) forkedFrom() *protocol.ForkOrigin {
	return cmp.Or(e.state.History.ForkedFrom, e.history.unnamedOrigin)
}

// findUnnamedOrigin is for a volume whose journal does not say that it is a fork's. Its turns do.
func (e *Engine) findUnnamedOrigin() (origin *protocol.ForkOrigin, _ error) {
	s := e.state
	if !s.History.Seeded || s.History.ForkedFrom != nil {
		return nil, nil
	}
	for number := protocol.TurnNumber(1); number <= s.LastTurn; number++ {
		turn, err := e.lookUp(number, s.Unfiled)
		switch {
		case err != nil:
			return nil, err
		case turn == nil:
		case !turn.Inherited:
			return origin, nil
		default:
			origin = &protocol.ForkOrigin{Turn: number}
		}
	}
	return origin, nil
}

// Import gives a session that has no turns the conversation in a session file.
func (e *Engine) Import(ctx context.Context, file io.Reader) (protocol.State, error) {
	return e.receive(ctx, e.checkImport, func() (*history.Draft, func() error, error) {
		draft, err := e.history.store.Import(file)
		return draft, func() error {
			// The ledger is written in the step that checks, as a turn may start at any other time.
			turns, head := draft.Turns()
			last, err := putTurns(turns, e.ledger.Put)
			if err == nil {
				e.moveTo(&protocol.Seeded{LastTurn: max(last, e.state.LastTurn), HeadTurn: head, Conversation: draft.Conversation()})
			}
			return err
		}, err
	})
}

func (e *Engine) checkImport() error {
	s := e.state
	// The turns of an import that a crash cut short are in the ledger, and count for nothing.
	last, err := e.lookUp(s.LastTurn, s.Unfiled)
	if err != nil {
		return err
	}
	if s.History.Seeded || s.History.Counts.Messages > 0 || s.LastTurn > 0 && (last == nil || last.Origin != protocol.OriginImport) {
		return protocol.Errorf(protocol.CodeNotEmpty, "the session has a history already; import into a new session")
	}
	return e.checkReplaceable()
}

// Seed gives a session that awaits it the bundle of a fork, which the caller fetched from source.
func (e *Engine) Seed(ctx context.Context, source protocol.ForkOrigin, body io.Reader) (protocol.State, error) {
	if max(len(source.Session), len(source.BridgeID)) > maxSourceBytes {
		return protocol.State{}, protocol.Errorf(protocol.CodeBadRequest, "the source's name and its bridge's id may have %d bytes each", maxSourceBytes)
	}
	var stage bundle.Stage
	check := func() error {
		stage = e.stage()
		return e.checkSeed()
	}
	return e.receive(ctx, check, func() (*history.Draft, func() error, error) {
		in, err := bundle.NewReader(body)
		if err != nil {
			return nil, nil, err
		}
		draft, err := e.history.store.Inherit(in.History(), in.ConversationID)
		if err == nil {
			_, err = putTurns(in.Turns(), func(entries ...ledger.Entry) error {
				return e.do(ctx, func() error { return e.ledger.Put(entries...) })
			})
		}
		if err == nil {
			err = in.Finish(stage, draft.Conversation().ID)
		}
		return draft, func() error {
			source.Turn = in.Turn
			e.moveTo(&protocol.Seeded{LastTurn: in.Turn, HeadTurn: in.Turn, Conversation: draft.Conversation(), ForkedFrom: &source})
			// No order to start Pi leaves before this has run. After a failure the next bridge carries on.
			e.afterCommit(func() { e.failure = cmp.Or(e.failure, e.settleStage()) })
			return nil
		}, err
	})
}

func (e *Engine) stage() bundle.Stage {
	return bundle.Stage{Workspace: e.workspace(), BridgeID: e.state.Bridge.ID}
}

func (e *Engine) workspace() bundle.Workspace {
	return bundle.Workspace{Dir: e.config.Workspace, Mounts: e.config.WorkspaceMounts}
}

// settleStage gives the workspace the files of a seed that is on record, and removes those of any other.
func (e *Engine) settleStage() error {
	if conversation := e.state.Conversation; conversation != nil && e.state.History.Seeded {
		return e.stage().Settle(conversation.ID)
	}
	return e.stage().Settle("")
}

func (e *Engine) checkSeed() error {
	switch {
	case !e.config.AwaitSeed:
		return protocol.Errorf(protocol.CodeNotEmpty, "the session does not wait for a fork's history")
	case !e.awaitingSeed():
		return protocol.Errorf(protocol.CodeNotEmpty, "the volume has a history already, which a fork would replace; fork into a new volume")
	case e.state.Lifecycle() == protocol.LifecycleArchived:
		return errArchived()
	}
	return e.roomForWork(0)
}

// receive runs read, which may be as slow as its client, off the engine's goroutine. If check still
// passes after that, it publishes the draft and runs the function that read gave.
func (e *Engine) receive(ctx context.Context, check func() error, read func() (*history.Draft, func() error, error)) (protocol.State, error) {
	err := e.do(ctx, func() error {
		if e.history.receiving {
			return protocol.Errorf(protocol.CodeBusy, "the session is receiving a history already")
		}
		err := check()
		e.history.receiving = err == nil
		return err
	})
	if err != nil {
		return protocol.State{}, err
	}
	draft, record, failure := read()
	defer func() {
		if draft != nil {
			draft.Discard()
		}
		// The caller may have been fenced, and then nothing is done in its name.
		_ = e.do(context.Background(), func() error {
			e.history.receiving = false
			return nil
		})
	}()
	return e.change(context.WithoutCancel(ctx), func() error {
		if err := cmp.Or(failure, check()); err != nil {
			return ExplainHistory(err)
		}
		whole := draft
		draft = nil
		if err := e.history.store.Publish(whole); err != nil {
			return ExplainHistory(err)
		}
		return ExplainHistory(record())
	})
}

// putTurns returns the number of the last turn.
func putTurns(turns iter.Seq2[protocol.Turn, error], put func(...ledger.Entry) error) (last protocol.TurnNumber, _ error) {
	var batch []ledger.Entry
	for turn, err := range turns {
		if err == nil && len(batch) == turnsPerPut {
			err, batch = put(batch...), batch[:0]
		}
		if err != nil {
			return 0, err
		}
		batch, last = append(batch, ledger.Entry{Turn: turn}), turn.Number
	}
	return last, put(batch...)
}
