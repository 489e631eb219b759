package engine

import (
	"context"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/launcherconn"
)

// Fetch brings the branches and tags of the workspace's clone up to date. It would remove a tag that a turn has made,
// so it is only for a session that has had none.
func (e *Engine) Fetch(ctx context.Context) (protocol.Fetched, error) {
	conn, err := query(ctx, e.do, func() (*launcherconn.Conn, error) {
		switch {
		case e.state.LastTurn > 0:
			return nil, protocol.Errorf(protocol.CodeNotEmpty, "the session has had a turn; run git fetch in it instead")
		case e.state.Conversation == nil || e.launcher.Conn() == nil:
			return nil, protocol.Errorf(protocol.CodeUnavailable, "Pi has yet to start")
		}
		return e.launcher.Conn(), nil
	})
	if err != nil {
		return protocol.Fetched{}, err
	}
	answer, err := conn.Fetch(ctx)
	if answer.Failure != "" {
		err = protocol.Errorf(protocol.CodeUnavailable, "git fetch failed: %q", answer.Failure)
	}
	return protocol.Fetched{Current: answer.Current}, err
}
