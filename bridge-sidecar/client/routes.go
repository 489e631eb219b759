package client

import (
	"context"
	"fmt"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/endpoint"
)

// State returns the session's state.
func (c *Client) State(ctx context.Context) (*protocol.State, error) {
	return fetch[protocol.State](ctx, c, endpoint.Get(protocol.PathState))
}

// Turns returns up to limit turns numbered above after. A limit of 0 leaves it to the bridge.
func (c *Client) Turns(ctx context.Context, after protocol.TurnNumber, limit int) (*protocol.TurnPage, error) {
	return fetch[protocol.TurnPage](ctx, c, endpoint.Get(protocol.PathTurns, "after", after, "limit", limit))
}

// Turn returns one turn.
func (c *Client) Turn(ctx context.Context, number protocol.TurnNumber) (*protocol.Turn, error) {
	return fetch[protocol.Turn](ctx, c, endpoint.Get(fmt.Sprintf("%s/%d", protocol.PathTurns, number)))
}

// Submit runs a prompt as a turn of its own, at most once for its name. It does not wait for the outcome.
func (c *Client) Submit(ctx context.Context, submit protocol.SubmitRequest) (*protocol.Turn, error) {
	return fetch[protocol.Turn](ctx, c, endpoint.Post(protocol.PathTurns, submit))
}

// Submission returns the turn submitted under name, or [protocol.CodeNotFound].
func (c *Client) Submission(ctx context.Context, name string) (*protocol.Turn, error) {
	return fetch[protocol.Turn](ctx, c, endpoint.Get(submissionPath(name)))
}

// Abort stops the work in flight.
func (c *Client) Abort(ctx context.Context, abort protocol.AbortRequest) (*protocol.State, error) {
	return fetch[protocol.State](ctx, c, endpoint.Post(protocol.PathAbort, abort))
}

// Answer answers a dialog.
func (c *Client) Answer(ctx context.Context, answer protocol.Answer) (*protocol.State, error) {
	return fetch[protocol.State](ctx, c, endpoint.Post(protocol.PathAnswer, answer))
}

// Fence ends the writer's connection and keeps it out.
func (c *Client) Fence(ctx context.Context, fence protocol.FenceRequest) (*protocol.State, error) {
	own := c.endpoint().Generation().Load()
	state, err := fetch[protocol.State](ctx, c, endpoint.Post(protocol.PathFence, fence))
	if err == nil && own != 0 {
		// Nobody has taken over from a writer that fences itself.
		c.endpoint().Generation().CompareAndSwap(own, int64(state.Writer.Generation))
	}
	return state, err
}

// Revert makes the conversation continue from the end of a turn. The key is optional.
func (c *Client) Revert(ctx context.Context, revert protocol.Revert) (*protocol.State, error) {
	return fetch[protocol.State](ctx, c, endpoint.Post(protocol.PathRevert, revert))
}

// Release lets the journal be trimmed past the acknowledged cursor, until a writer next attaches.
func (c *Client) Release(ctx context.Context) (*protocol.State, error) {
	return fetch[protocol.State](ctx, c, endpoint.Post(protocol.PathRelease, nil))
}

// Fetch brings the branches and tags of a new session's clone up to date.
func (c *Client) Fetch(ctx context.Context) (*protocol.Fetched, error) {
	return fetch[protocol.Fetched](ctx, c, endpoint.Post(protocol.PathFetch, nil))
}

// CloseSession aborts the active turn and stops Pi.
func (c *Client) CloseSession(ctx context.Context) (*protocol.State, error) {
	return fetch[protocol.State](ctx, c, endpoint.Post(protocol.PathClose, nil))
}

// OpenSession undoes a writer's close.
func (c *Client) OpenSession(ctx context.Context) (*protocol.State, error) {
	return fetch[protocol.State](ctx, c, endpoint.Post(protocol.PathOpen, nil))
}

// ArchiveSession closes the session for good.
func (c *Client) ArchiveSession(ctx context.Context) (*protocol.State, error) {
	return fetch[protocol.State](ctx, c, endpoint.Post(protocol.PathArchive, nil))
}
