// Package expiry deletes finished PiTurns whose time has come. Of their status it writes only deleteTime and
// sessionDeleteAfter. A session's own expiry needs its bridge's consent, and so is a step of package pisession.
package expiry

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
	"github.com/pi-operator/pi-operator/controllers/internal/lanes"
	"github.com/pi-operator/pi-operator/controllers/internal/summary"
	"github.com/pi-operator/pi-operator/internal/effective"
)

type reconciler struct{ kube client.Client }

// Setup adds the controller to a manager.
func Setup(mgr ctrl.Manager, options controller.Options) error {
	r := &reconciler{kube: mgr.GetClient()}
	return ctrl.NewControllerManagedBy(mgr).
		Named("expiry").
		For(&v1alpha1.PiTurn{}).
		Watches(&v1alpha1.PiTurn{}, handler.EnqueueRequestsFromMapFunc(predecessorOf), lanes.OnlyChanges).
		Watches(&v1alpha1.PiSession{}, handler.EnqueueRequestsFromMapFunc(r.turnsOf), builder.WithPredicates(predicate.Funcs{CreateFunc: lanes.IsNew, UpdateFunc: mattersToTurns})).
		WithOptions(options).
		Complete(r)
}

func predecessorOf(_ context.Context, obj client.Object) []ctrl.Request {
	after := obj.(*v1alpha1.PiTurn).Spec.After
	if after == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: obj.GetNamespace(), Name: after}}}
}

func (r *reconciler) turnsOf(ctx context.Context, session client.Object) []ctrl.Request {
	turns, err := index.Expirable.Turns(ctx, r.kube, client.ObjectKeyFromObject(session))
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Could not list a session's finished PiTurns")
	}
	requests := make([]ctrl.Request, len(turns))
	for i := range turns {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&turns[i])
	}
	return requests
}

func mattersToTurns(update event.UpdateEvent) bool {
	before, after := update.ObjectOld.(*v1alpha1.PiSession), update.ObjectNew.(*v1alpha1.PiSession)
	return before.Status.Bridge.ID != after.Status.Bridge.ID || !equality.Semantic.DeepEqual(deleteTurnsAfter(before), deleteTurnsAfter(after))
}

func deleteTurnsAfter(session *v1alpha1.PiSession) *metav1.Duration {
	return effective.Spec(session).Expiry.DeleteTurnsAfter
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	turn := &v1alpha1.PiTurn{}
	err := r.kube.Get(ctx, request.NamespacedName, turn, client.UnsafeDisableDeepCopy)
	if err != nil || !index.CanExpire(turn) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	session := &v1alpha1.PiSession{}
	err = r.kube.Get(ctx, index.SessionOf(turn), session, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) {
		session = nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	successors, err := index.Successors.Turns(ctx, r.kube, request.NamespacedName)
	if err != nil {
		return ctrl.Result{}, err
	}

	next := schedule(turn, session, len(successors) > 0)
	due := next.Status.DeleteTime
	var wait time.Duration
	switch {
	case !equality.Semantic.DeepEqual(turn.Status, next.Status):
		// The cache holds only a part of a finished PiTurn, so an update would wipe the rest.
		err = r.kube.Status().Patch(ctx, next, client.MergeFromWithOptions(turn, client.MergeFromWithOptimisticLock{}))
	case due == nil:
	case time.Now().Before(due.Time):
		wait = max(time.Until(due.Time), time.Millisecond)
	default:
		err = r.kube.Delete(ctx, next, client.Preconditions{UID: &turn.UID, ResourceVersion: &turn.ResourceVersion})
	}
	if apierrors.IsConflict(err) {
		// The event that refreshes the cache is on its way.
		return ctrl.Result{}, nil
	}
	return ctrl.Result{RequeueAfter: wait}, client.IgnoreNotFound(err)
}

// schedule returns a copy of a finished PiTurn with the status that it should have. session is nil if there is none.
// awaited says that another PiTurn has yet to read this one's outcome.
func schedule(turn *v1alpha1.PiTurn, session *v1alpha1.PiSession, awaited bool) *v1alpha1.PiTurn {
	next := turn.DeepCopy()
	status := &next.Status
	// A session on another volume does not know that the turn has run. Only the PiTurn keeps it from running there.
	onlyRecord := session != nil && status.BridgeID != "" && status.BridgeID != session.Status.Bridge.ID
	if session != nil && !onlyRecord {
		status.SessionDeleteAfter = deleteTurnsAfter(session)
	}
	status.DeleteTime = nil
	after := cmp.Or(turn.Spec.DeleteAfter, status.SessionDeleteAfter)
	if after == nil || awaited || onlyRecord {
		return next
	}
	// One that was applied again has an old outcome, and would go before anybody could read that.
	finished := turn.CreationTimestamp.Time
	if ended := status.CompletionTime; ended != nil && ended.After(finished) {
		finished = ended.Time
	}
	status.DeleteTime = summary.Time(finished.Add(after.Duration))
	return next
}
