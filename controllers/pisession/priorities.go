package pisession

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
	"github.com/pi-operator/pi-operator/controllers/internal/lanes"
)

// submitTime is ample for the PiTurn controller to give a prompt to a bridge that it can reach.
const submitTime = 100 * time.Millisecond

// serveMissed keeps what a user asked for while no manager served from waiting for the resync.
func serveMissed(_ context.Context, e event.CreateEvent, q lanes.Adder) {
	session := e.Object.(*v1alpha1.PiSession)
	asked := session.Status.ObservedGeneration != session.Generation || session.WakeRequested() || session.OpenRequested()
	if asked || session.DeletionTimestamp != nil {
		lanes.Add(q, client.ObjectKeyFromObject(session), lanes.Ordinary)
	}
}

// linkEarly has a manager that starts turn first to the sessions that have a pod.
func linkEarly(_ context.Context, e event.CreateEvent, q lanes.Adder) {
	if !e.IsInInitialList {
		return
	}
	for _, session := range requestFor(e.Object.GetNamespace(), e.Object.GetLabels()[v1alpha1.LabelSession]) {
		lanes.Add(q, session.NamespacedName, lanes.EarlyInResync)
	}
}

// turnCreated keeps this controller's writes out of the way of a prompt that needs nothing of it. The bridge's news of
// the turn starts a reconcile sooner.
func (r *reconciler) turnCreated(_ context.Context, e event.CreateEvent, q lanes.Adder) {
	turn := e.Object.(*v1alpha1.PiTurn)
	switch session := index.SessionOf(turn); {
	case index.Settled(turn):
	case r.hasBridge(session):
		q.AddAfter(ctrl.Request{NamespacedName: session}, submitTime)
	default:
		lanes.Add(q, session, lanes.Urgent)
	}
}

func (r *reconciler) hasBridge(session types.NamespacedName) bool {
	bridge := r.Bridges.View(session).State
	return bridge != nil && !bridge.Suspended
}

// holdsUpTurn reports that a PiTurn waits for this controller, to give the session a pod or a link.
func (r *reconciler) holdsUpTurn(ctx context.Context, session types.NamespacedName) bool {
	if r.hasBridge(session) {
		return false
	}
	// The reconcile meets any error again, and reports it.
	turns, _ := index.Unsettled.Turns(ctx, r.kube, session)
	return slices.ContainsFunc(turns, func(turn v1alpha1.PiTurn) bool { return index.NeedsBridge(&turn) })
}
