package pisession

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/admission"
	"github.com/pi-operator/pi-operator/controllers/internal/bridges"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
)

// mirrorBatch bounds the PiTurns that one reconcile creates, so that other sessions get their turn.
const mirrorBatch = 50

// mirror creates a PiTurn for each turn that no PiTurn started, and prunes the oldest. The PiTurn
// controller fills them in. It reports whether there was nothing to create.
func (r *reconciler) mirror(ctx context.Context, f *facts) (current bool, err error) {
	if err := r.prune(ctx, f.session); err != nil {
		return false, err
	}
	bridge, status := f.bridge.State, &f.session.Status
	if bridge == nil || f.awaitsSeed() {
		return true, nil
	}
	last := int64(bridge.LastTurn)
	// A volume that was restored has fewer turns than were mirrored.
	status.MirroredTurnNumber = min(max(status.MirroredTurnNumber, last-int64(historyLimit(f.session))), last)
	if status.MirroredTurnNumber == last {
		return true, nil
	}
	turns, err := turnsAfter(ctx, f.bridge, protocol.TurnNumber(status.MirroredTurnNumber))
	if err != nil {
		return false, fmt.Errorf("list turns: %w", err)
	}
	current = true
	for _, turn := range turns {
		if turn.Number > bridge.LastTurn {
			break
		}
		shown, err := r.hasPiTurn(ctx, f.session, turn)
		if err != nil {
			return false, err
		}
		if !shown && !turn.Inherited && turn.Origin != protocol.OriginImport {
			current = false
			if err := r.createMirror(ctx, f.session, int64(turn.Number)); err != nil {
				return false, err
			}
		}
		status.MirroredTurnNumber = int64(turn.Number)
	}
	// A fork has gaps where its source had abandoned turns.
	if len(turns) < mirrorBatch {
		status.MirroredTurnNumber = last
	}
	return current && status.MirroredTurnNumber == last, nil
}

// hasPiTurn reports whether a PiTurn shows the turn. Its origin does not tell, since a daemon can submit one too.
func (r *reconciler) hasPiTurn(ctx context.Context, session *v1alpha1.PiSession, turn protocol.Turn) (bool, error) {
	if turn.Name == "" {
		return false, nil
	}
	namesake := &v1alpha1.PiTurn{}
	if err := r.kube.Get(ctx, client.ObjectKey{Namespace: session.Namespace, Name: turn.Name}, namesake, client.UnsafeDisableDeepCopy); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	if namesake.Spec.SessionRef.Name != session.Name || namesake.Spec.Mirror != nil {
		return false, nil
	}
	return !namesake.Status.Phase.Finished() || namesake.Status.Number == int64(turn.Number), nil
}

func turnsAfter(ctx context.Context, bridge bridges.View, after protocol.TurnNumber) ([]protocol.Turn, error) {
	if active := bridge.State.ActiveTurn; active != nil && active.Number == after+1 {
		return []protocol.Turn{*active}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, bridges.CallTimeout)
	defer cancel()
	var turns []protocol.Turn
	for more := true; more && len(turns) < mirrorBatch; {
		page, err := bridge.Client.Turns(ctx, after, mirrorBatch-len(turns))
		if err != nil || len(page.Turns) == 0 {
			return turns, err
		}
		turns, after, more = append(turns, page.Turns...), page.Turns[len(page.Turns)-1].Number, page.More
	}
	return turns, nil
}

func (r *reconciler) createMirror(ctx context.Context, session *v1alpha1.PiSession, number int64) error {
	mirror := &v1alpha1.PiTurn{
		ObjectMeta: children.Meta(session, v1alpha1.MirroredTurnName(session.Name, number)),
		Spec: v1alpha1.PiTurnSpec{
			SessionRef: v1alpha1.SessionReference{Name: session.Name},
			Mirror:     &v1alpha1.TurnMirror{BridgeID: session.Status.Bridge.ID, TurnNumber: number},
		},
	}
	existing := &v1alpha1.PiTurn{}
	switch err := r.find(ctx, client.ObjectKeyFromObject(mirror), existing); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case existing.Spec.Mirror == nil:
		r.event(session, corev1.EventTypeWarning, "TurnNotMirrored", fmt.Sprintf("Turn %d is not mirrored, since the name %s is taken", number, mirror.Name))
		return nil
	case metav1.IsControlledBy(existing, session) && *existing.Spec.Mirror == *mirror.Spec.Mirror:
		return nil
	default:
		// It is left from an earlier session or volume.
		if err := r.deleteMirror(ctx, existing); err != nil {
			return err
		}
	}
	err := r.kube.Create(ctx, mirror)
	if admission.Refused(err) {
		// A quota or a policy on PiTurns must not keep the pod from resting.
		r.event(session, corev1.EventTypeWarning, "TurnNotMirrored", err.Error())
		return nil
	}
	return failedTo("create", mirror, err)
}

func (r *reconciler) prune(ctx context.Context, session *v1alpha1.PiSession) error {
	turns, err := index.Mirrors.Turns(ctx, r.kube, client.ObjectKeyFromObject(session))
	if err != nil {
		return err
	}
	var mirrors []*v1alpha1.PiTurn
	for i := range turns {
		if metav1.IsControlledBy(&turns[i], session) && turns[i].DeletionTimestamp == nil {
			mirrors = append(mirrors, &turns[i])
		}
	}
	slices.SortFunc(mirrors, func(a, b *v1alpha1.PiTurn) int {
		return cmp.Compare(b.Spec.Mirror.TurnNumber, a.Spec.Mirror.TurnNumber)
	})
	status, kept := &session.Status, 0
	for _, mirror := range mirrors {
		gone := status.Bridge.ID != "" && (mirror.Spec.Mirror.BridgeID != status.Bridge.ID ||
			mirror.Status.Phase.Finished() && mirror.Spec.Mirror.TurnNumber > status.LastTurnNumber)
		if !gone && (kept < historyLimit(session) || !mirror.Status.Phase.Finished()) {
			kept++
		} else if err := r.deleteMirror(ctx, mirror); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciler) deleteMirror(ctx context.Context, mirror *v1alpha1.PiTurn) error {
	return client.IgnoreNotFound(r.kube.Delete(ctx, mirror.DeepCopy(), client.Preconditions{UID: &mirror.UID}))
}

func historyLimit(session *v1alpha1.PiSession) int {
	return int(*cmp.Or(session.Spec.TurnHistoryLimit, new(int32)))
}
