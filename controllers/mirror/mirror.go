// Package mirror creates a PiTurn for each turn that no PiTurn started, and prunes the oldest. The PiTurn
// controller fills them in. Of a session's status, it writes only mirroredTurnNumber.
package mirror

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/admission"
	"github.com/pi-operator/pi-operator/controllers/internal/bridges"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
	"github.com/pi-operator/pi-operator/controllers/internal/lanes"
	"github.com/pi-operator/pi-operator/controllers/internal/summary"
	"github.com/pi-operator/pi-operator/internal/effective"
)

// batchSize bounds the PiTurns that one reconcile creates, so that other sessions get their turn.
const batchSize = 50

type reconciler struct {
	kube    client.Client
	live    client.Reader
	events  events.EventRecorder
	bridges *bridges.Pool
}

// Setup adds the controller to a manager. bridgeChanges names the sessions whose bridge has news.
func Setup(mgr ctrl.Manager, pool *bridges.Pool, bridgeChanges source.Source, options controller.Options) error {
	return ctrl.NewControllerManagedBy(mgr).
		Named("mirror").
		For(&v1alpha1.PiSession{}).
		Owns(&v1alpha1.PiTurn{}, lanes.OnlyChanges).
		WatchesRawSource(bridgeChanges).
		WithOptions(options).
		Complete(&reconciler{kube: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("pi-operator"), bridges: pool})
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	session := &v1alpha1.PiSession{}
	err := r.kube.Get(ctx, request.NamespacedName, session, client.UnsafeDisableDeepCopy)
	if err != nil || session.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.prune(ctx, session); err != nil {
		return ctrl.Result{}, err
	}
	bridge := r.bridges.View(request.NamespacedName)
	linked := bridge.State != nil && bridge.SessionUID == session.UID && bridge.State.Bridge.ID == session.Status.Bridge.ID
	if !linked || index.AwaitedSource(session) != "" {
		return ctrl.Result{}, nil
	}
	through, err := r.catchUp(ctx, session, bridge)
	if err != nil || through == session.Status.MirroredTurnNumber {
		return ctrl.Result{}, err
	}
	session = session.DeepCopy()
	session.Status.MirroredTurnNumber = through
	err = r.kube.Status().Update(ctx, session)
	if apierrors.IsConflict(err) {
		// The event that refreshes the cache is on its way.
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

// catchUp mirrors the next batch of turns, and returns the number of the last that needs nothing more. It goes no further
// than the status does, so that it does not race the session's controller to write that.
func (r *reconciler) catchUp(ctx context.Context, session *v1alpha1.PiSession, bridge bridges.View) (int64, error) {
	last := min(session.Status.LastTurnNumber, int64(bridge.State.LastTurn))
	through := max(session.Status.MirroredTurnNumber, last-int64(historyLimit(session)))
	// A volume that was restored has fewer turns than were mirrored.
	if through >= last {
		return last, nil
	}
	turns, err := turnsAfter(ctx, bridge, protocol.TurnNumber(through))
	if err != nil {
		return 0, fmt.Errorf("list turns: %w", err)
	}
	turns = slices.DeleteFunc(turns, func(turn protocol.Turn) bool { return int64(turn.Number) > last })
	allDone := true
	for _, turn := range turns {
		done, err := r.mirror(ctx, session, turn)
		if err != nil {
			return 0, err
		}
		allDone = allDone && done
	}
	switch {
	case !allDone:
		return session.Status.MirroredTurnNumber, nil
	case len(turns) == batchSize:
		return int64(turns[batchSize-1].Number), nil
	default:
		// A fork has gaps where its source had abandoned turns.
		return last, nil
	}
}

// hasPiTurn reports whether a PiTurn shows the turn. Its origin does not tell, since a daemon can submit one too.
func (r *reconciler) hasPiTurn(ctx context.Context, session *v1alpha1.PiSession, turn protocol.Turn) (bool, error) {
	if turn.Name == "" {
		return false, nil
	}
	namesake := &v1alpha1.PiTurn{}
	if err := r.kube.Get(ctx, client.ObjectKey{Namespace: session.Namespace, Name: v1alpha1.PiTurnOfAttempt(turn.Name)}, namesake, client.UnsafeDisableDeepCopy); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	if namesake.Spec.SessionRef.Name != session.Name || namesake.Spec.Mirror != nil {
		return false, nil
	}
	isAttempt := slices.ContainsFunc(namesake.Status.Attempts, func(attempt v1alpha1.TurnAttempt) bool { return attempt.Number == int64(turn.Number) })
	return !namesake.Status.Phase.Finished() || namesake.Status.Number == int64(turn.Number) || isAttempt, nil
}

func turnsAfter(ctx context.Context, bridge bridges.View, after protocol.TurnNumber) ([]protocol.Turn, error) {
	if active := bridge.State.ActiveTurn; active != nil && active.Number == after+1 {
		return []protocol.Turn{*active}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, bridges.CallTimeout)
	defer cancel()
	var turns []protocol.Turn
	for len(turns) < batchSize {
		page, err := bridge.Client.Turns(ctx, after, batchSize-len(turns))
		if err != nil {
			return nil, err
		}
		turns = append(turns, page.Turns...)
		if !page.More || len(page.Turns) == 0 {
			break
		}
		after = turns[len(turns)-1].Number
	}
	return turns, nil
}

// mirror gives a turn a PiTurn if it needs one. That is done only once the cache shows it: until then, nothing but
// mirroredTurnNumber keeps the pod that the PiTurn needs.
func (r *reconciler) mirror(ctx context.Context, session *v1alpha1.PiSession, turn protocol.Turn) (done bool, _ error) {
	shown, err := r.hasPiTurn(ctx, session, turn)
	if err != nil || shown || turn.Inherited || turn.Origin == protocol.OriginImport {
		return err == nil, err
	}
	wanted := &v1alpha1.PiTurn{
		ObjectMeta: children.Meta(session, v1alpha1.MirroredTurnName(session.Name, int64(turn.Number))),
		Spec: v1alpha1.PiTurnSpec{
			SessionRef: v1alpha1.SessionReference{Name: session.Name},
			Mirror:     &v1alpha1.TurnMirror{BridgeID: session.Status.Bridge.ID, TurnNumber: int64(turn.Number)},
		},
	}
	key, existing := client.ObjectKeyFromObject(wanted), &v1alpha1.PiTurn{}
	err = r.kube.Get(ctx, key, existing)
	cached := err == nil
	if !cached {
		// A ResourceQuota charges even for a create that fails for its name.
		err = r.live.Get(ctx, key, existing)
	}
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return false, err
	case existing.Spec.Mirror == nil:
		r.warn(session, fmt.Sprintf("Turn %d is not mirrored, since the name %s is taken", turn.Number, wanted.Name))
		return true, nil
	case metav1.IsControlledBy(existing, session) && *existing.Spec.Mirror == *wanted.Spec.Mirror:
		return cached, nil
	default:
		// It is left from an earlier session or volume.
		if err := r.deleteMirror(ctx, existing); err != nil {
			return false, err
		}
	}
	err = r.kube.Create(ctx, wanted)
	if admission.Refused(err) {
		// A quota or a policy on PiTurns must not keep the pod from resting.
		r.warn(session, err.Error())
		return true, nil
	}
	return false, err
}

func (r *reconciler) warn(session *v1alpha1.PiSession, message string) {
	r.events.Eventf(session, nil, corev1.EventTypeWarning, "TurnNotMirrored", "Reconcile", "%s", summary.Line(message, summary.MaxMessage))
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
		turn, finished := mirror.Spec.Mirror, mirror.Status.Phase.Finished()
		offVolume := turn.BridgeID != status.Bridge.ID || finished && turn.TurnNumber > status.LastTurnNumber
		gone := status.Bridge.ID != "" && offVolume
		tooOld := finished && kept >= historyLimit(session)
		if !gone && !tooOld {
			kept++
			continue
		}
		if err := r.deleteMirror(ctx, mirror); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciler) deleteMirror(ctx context.Context, mirror *v1alpha1.PiTurn) error {
	return client.IgnoreNotFound(r.kube.Delete(ctx, mirror.DeepCopy(), client.Preconditions{UID: &mirror.UID}))
}

func historyLimit(session *v1alpha1.PiSession) int {
	return int(*effective.Spec(session).TurnHistoryLimit)
}
