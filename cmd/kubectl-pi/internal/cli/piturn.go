package cli

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/view"
)

// awaitPiTurn follows the PiTurn's status until it is finished or enough holds.
func (f *follower) awaitPiTurn(ctx context.Context, enough func(*v1alpha1.PiTurnStatus) bool) (*protocol.Turn, error) {
	var last *v1alpha1.PiTurn
	err := f.target.cluster.WatchTurn(ctx, f.name, func(turn *v1alpha1.PiTurn) bool {
		if last = turn; turn.Spec.SessionRef.Name != f.target.name || turn.Status.Phase.Finished() || enough(&turn.Status) {
			return true
		}
		f.waiting(turn.Status.Reason, cmp.Or(finishedMessage(turn), "Waiting for the manager"))
		return false
	})
	if err != nil {
		return nil, fmt.Errorf("following PiTurn %q: %w", f.name, err)
	}
	if session := last.Spec.SessionRef.Name; session != f.target.name {
		return nil, fmt.Errorf("PiTurn %q belongs to session %q", f.name, session)
	}
	if mirror := last.Spec.Mirror; mirror != nil {
		f.name, f.number = "", protocol.TurnNumber(mirror.TurnNumber)
	}
	return turnOf(last), nil
}

// followStatus serves a person who may create PiTurns but can't reach the bridge.
func (f *follower) followStatus(ctx context.Context) (*protocol.Turn, error) {
	turn, err := f.awaitPiTurn(ctx, func(*v1alpha1.PiTurnStatus) bool { return false })
	if err != nil {
		return nil, err
	}
	return f.summarize(turn), nil
}

func finishedMessage(turn *v1alpha1.PiTurn) string {
	if condition := meta.FindStatusCondition(turn.Status.Conditions, v1alpha1.ConditionFinished); condition != nil {
		return condition.Message
	}
	return ""
}

func turnOf(object *v1alpha1.PiTurn) *protocol.Turn {
	status := &object.Status
	turn := &protocol.Turn{
		Number: protocol.TurnNumber(status.Number), Name: object.Name, Origin: protocol.Origin(status.Origin), Usage: view.UsageOf(status.Usage),
		StartCursor: protocol.Cursor(status.Cursors.Start), EndCursor: protocol.Cursor(status.Cursors.End), Reply: status.Reply, ReplyTruncated: status.ReplyTruncated,
	}
	if status.Phase.Finished() {
		turn.Outcome, turn.Reason = protocol.Outcome(status.Phase), protocol.Reason(status.Reason)
	}
	if status.Phase.Finished() && status.Phase != v1alpha1.TurnSucceeded {
		turn.Message = finishedMessage(object)
	}
	if status.StartTime != nil && status.CompletionTime != nil {
		turn.StartedAt, turn.EndedAt = status.StartTime.Time, status.CompletionTime.Time
	}
	return turn
}
