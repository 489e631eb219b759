package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

func (e *Engine) operationOf(message protocol.Message, from protocol.Generation) (operation, error) {
	op := operation{digest: message.Op()}
	choose := func(lifecycle protocol.Lifecycle) func() (uint64, error) {
		return func() (uint64, error) { return e.chooseLifecycle(lifecycle) }
	}
	switch message := message.(type) {
	case *protocol.Command:
		return e.commandOperation(message, from)
	case *protocol.Launch:
		return e.launchOperation(message)
	case *protocol.Revert:
		op.key, op.digest = message.Key, fmt.Sprint(message.Op(), message.Turn)
		r := &reversion{turn: message.Turn}
		op.reversion, op.run = r, func() (uint64, error) { return e.revert(r) }
	case *protocol.Release:
		op.key, op.run = message.Key, e.release
	case *protocol.Close:
		op.key, op.run = message.Key, choose(protocol.LifecycleClosed)
	case *protocol.Open:
		op.key, op.run = message.Key, choose(protocol.LifecycleOpen)
	case *protocol.Archive:
		op.key, op.run = message.Key, choose(protocol.LifecycleArchived)
	default:
		return op, protocol.Errorf(protocol.CodeBadRequest, "the bridge takes no %.40q message here", message.Op())
	}
	return op, nil
}

// Control does a revert, release, close, open or archive for a caller that is not attached.
func (e *Engine) Control(ctx context.Context, message protocol.Message) (protocol.State, error) {
	op, err := e.operationOf(message, 0)
	if err == nil && op.key != "" {
		err = checkName("key", string(op.key))
	}
	if err != nil {
		return protocol.State{}, err
	}
	var view protocol.State
	err = e.withDraft(ctx, op, func() (err error) {
		view, err = e.change(ctx, func() error {
			_, err := e.perform(op)
			return err
		})
		return err
	})
	return view, err
}

func (e *Engine) release() (uint64, error) {
	if !e.state.Writer.Held || e.state.Sealed {
		return 0, nil
	}
	if err := e.roomForControl(0); err != nil {
		return 0, err
	}
	return e.emit(&protocol.WriterReleased{}), nil
}

func errFenced(current protocol.Generation) *protocol.Error {
	return protocol.Errorf(protocol.CodeFenced, "superseded: the session is now at generation %d", current)
}

func checkGenerationRange(generation protocol.Generation) error {
	if generation < 0 || generation > protocol.MaxGeneration {
		return protocol.Errorf(protocol.CodeBadRequest, "a generation must be from 0 to %d", protocol.MaxGeneration)
	}
	return nil
}

// Fence supersedes the writer. token, if not empty, is refused from then on.
func (e *Engine) Fence(ctx context.Context, generation *protocol.Generation, token string) (protocol.State, error) {
	return e.change(ctx, func() error {
		current := e.state.Writer.Generation
		switch {
		case e.state.Sealed:
			return errArchived()
		case generation != nil && *generation > current:
			return e.checkGeneration(generation)
		case current == protocol.MaxGeneration:
			return protocol.Errorf(protocol.CodeBadRequest, "the generation is at its limit; replace the token instead")
		}
		if err := e.roomForControl(0); err != nil {
			return err
		}
		if token != "" {
			e.note(state.TokenRevoked{Hash: digestOf([]byte(token))})
			e.revoked.Store(new(slices.Clone(e.state.Writer.Revoked)))
		}
		if generation == nil || *generation == current {
			e.fence(current + 1)
		}
		return nil
	})
}

func (e *Engine) fence(generation protocol.Generation) {
	if e.writer != nil {
		e.expel(e.writer, errFenced(generation))
	}
	e.emit(&protocol.WriterFenced{Generation: generation})
}

// Revoked reports whether a Fence has revoked the token.
func (e *Engine) Revoked(token string) bool {
	return slices.Contains(*e.revoked.Load(), digestOf([]byte(token)))
}
