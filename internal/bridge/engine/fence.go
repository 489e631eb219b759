package engine

import (
	"context"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// callerKey finds who a request is from: an *Attachment, or the protocol.Generation that a call names.
type callerKey struct{}

// AsWriter returns a context whose calls are refused unless generation is the current one.
func AsWriter(ctx context.Context, generation protocol.Generation) context.Context {
	return context.WithValue(ctx, callerKey{}, generation)
}

func (a *Attachment) asWriter(ctx context.Context) context.Context {
	return context.WithValue(ctx, callerKey{}, a)
}

// checkCaller is the fence. Every request passes it, in the same step as what it guards.
func (e *Engine) checkCaller(ctx context.Context) error {
	switch caller := ctx.Value(callerKey{}).(type) {
	case protocol.Generation:
		return e.checkGeneration(&caller)
	case *Attachment:
		if caller.role != protocol.RoleWriter {
			return protocol.Errorf(protocol.CodeForbidden, "an observer can only read; attach as the writer")
		}
		return caller.refusal
	}
	return nil
}

// checkGeneration refuses a request that names any generation but the current one.
func (e *Engine) checkGeneration(named *protocol.Generation) error {
	if current := e.state.Writer.Generation; named != nil && *named != current {
		return protocol.Errorf(protocol.CodeFenced, "the request names generation %d and the session is at %d", *named, current)
	}
	return nil
}
