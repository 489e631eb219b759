// Package pisession makes the cluster match each PiSession, and copies its bridge's state into its status.
//
// A reconcile keeps up the children that need no decision (children.go), reads the bridge (observe.go) and
// builds the next pod (pod.go). Then it picks at most one step in a pure function (decide.go), takes it
// (act.go), and writes the status if that changed (status.go).
package pisession

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/fork"
	"github.com/pi-operator/pi-operator/controllers/internal/bridges"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/controllers/internal/cordons"
	"github.com/pi-operator/pi-operator/controllers/internal/foreign"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
	"github.com/pi-operator/pi-operator/controllers/internal/lanes"
	"github.com/pi-operator/pi-operator/controllers/internal/references"
	"github.com/pi-operator/pi-operator/controllers/internal/trigger"
	"github.com/pi-operator/pi-operator/internal/gateway/identity"
)

// Options is what the controller shares with the rest of the manager.
type Options struct {
	Builder children.Builder
	Bridges *bridges.Pool
	Forks   *fork.Copier
	Trigger *trigger.Trigger
	Lanes   lanes.Config
	// Namespaces are those that the manager serves; all, if empty.
	Namespaces []string
	// GatewayKey is empty if there is no gateway.
	GatewayKey identity.Key
}

type reconciler struct {
	Options
	kube       client.Client
	live       client.Reader
	events     events.EventRecorder
	references *references.Tracker
	foreign    *foreign.Watcher
	cordons    *cordons.Watcher
	gauges     *gauges
	upgrades   upgradeGate
	// deletions holds, by key, the last state of sessions that were deleted before they could be given the finalizer.
	deletions sync.Map
	// loginMu lets one session at a time take a login.
	loginMu sync.Mutex
}

// Setup adds the controller to a manager.
func Setup(mgr ctrl.Manager, options Options) error {
	r := &reconciler{
		Options:    options,
		kube:       mgr.GetClient(),
		live:       mgr.GetAPIReader(),
		events:     mgr.GetEventRecorder("pi-operator"),
		references: references.NewTracker(mgr.GetAPIReader(), options.Trigger.Fire),
		gauges:     newGauges(),
		upgrades:   upgradeGate{reserved: map[types.NamespacedName]time.Time{}},
	}
	metadataClient, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	dynamicClient, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	r.foreign = foreign.NewWatcher(dynamicClient, mgr.GetRESTMapper(), options.Namespaces, func(ctx context.Context, namespace string) {
		for _, session := range r.sessionsIn(ctx, namespace) {
			options.Trigger.Fire(session.NamespacedName)
		}
	})
	r.cordons = cordons.NewWatcher(metadataClient, r.wakeSessionsOn)
	watchReferences := manager.RunnableFunc(func(ctx context.Context) error {
		r.references.Watch(ctx, metadataClient, options.Namespaces)
		return nil
	})

	options.Lanes.IsUrgent = func(session types.NamespacedName) bool { return r.holdsUpTurn(context.Background(), session) }

	// Children are traced by label, since a volume has no owner.
	byLabel := enqueue(func(child client.Object) string { return child.GetLabels()[v1alpha1.LabelSession] })
	return errors.Join(mgr.Add(watchReferences), mgr.Add(r.foreign), mgr.Add(r.cordons), ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.PiSession{}, builder.WithPredicates(predicate.Funcs{DeleteFunc: r.rememberDeletion})).
		Watches(&v1alpha1.PiSession{}, handler.Funcs{CreateFunc: serveMissed}).
		Watches(&corev1.Pod{}, byLabel).
		Watches(&corev1.Pod{}, handler.Funcs{CreateFunc: linkEarly}).
		Watches(&corev1.PersistentVolumeClaim{}, byLabel, lanes.OnlyChanges).
		Watches(&corev1.Secret{}, byLabel, lanes.OnlyChanges).
		Watches(&corev1.Service{}, byLabel, lanes.OnlyChanges).
		Watches(&corev1.Service{}, handler.EnqueueRequestsFromMapFunc(r.sessionsUsing), lanes.OnlyChanges).
		Watches(&networkingv1.NetworkPolicy{}, byLabel, lanes.OnlyChanges).
		Watches(&networkingv1.NetworkPolicy{}, handler.EnqueueRequestsFromMapFunc(r.sessionsBeside), lanes.OnlyChanges).
		Watches(&v1alpha1.PiSession{}, handler.EnqueueRequestsFromMapFunc(index.ForkRequests(r.kube)), lanes.OnlyChanges).
		Watches(&v1alpha1.PiSession{}, enqueue(func(fork client.Object) string { return index.AwaitedSource(fork.(*v1alpha1.PiSession)) })).
		Watches(&v1alpha1.PiTemplate{}, handler.EnqueueRequestsFromMapFunc(r.sessionsOf), lanes.OnlyChanges).
		Watches(&v1alpha1.PiTurn{}, handler.Funcs{CreateFunc: r.turnCreated}).
		Watches(&v1alpha1.PiTurn{}, enqueue(func(turn client.Object) string { return turn.(*v1alpha1.PiTurn).Spec.SessionRef.Name }),
			builder.WithPredicates(predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }, UpdateFunc: demandChanged})).
		WatchesRawSource(options.Trigger).
		WithOptions(options.Lanes.Controller()).
		Complete(r))
}

func enqueue(sessionOf func(client.Object) string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []ctrl.Request {
		return requestFor(obj.GetNamespace(), sessionOf(obj))
	})
}

func requestFor(namespace, name string) []ctrl.Request {
	if name == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}}}
}

func demandChanged(update event.UpdateEvent) bool {
	before, after := update.ObjectOld.(*v1alpha1.PiTurn), update.ObjectNew.(*v1alpha1.PiTurn)
	return index.NeedsBridge(before) != index.NeedsBridge(after) || before.HoldsOffExpiry() != after.HoldsOffExpiry()
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	if r.holdsUpTurn(ctx, request.NamespacedName) {
		ctx = lanes.WithUrgency(ctx)
	}
	stored := &v1alpha1.PiSession{}
	err := r.kube.Get(ctx, request.NamespacedName, stored)
	gone := apierrors.IsNotFound(err)
	if err != nil && !gone {
		return ctrl.Result{}, err
	}
	if err := r.finishDeletion(ctx, request.NamespacedName); err != nil {
		return ctrl.Result{}, err
	}
	if gone || stored.DeletionTimestamp != nil {
		return retry(errors.Join(r.finalize(ctx, stored), r.release(ctx, request.NamespacedName)))
	}
	if err := r.syncFinalizer(ctx, stored); err != nil {
		return retry(err)
	}

	f, err := r.newFacts(ctx, stored)
	if err != nil {
		return retry(err)
	}
	if err := r.ensureChildren(ctx, f); err != nil {
		return retry(err)
	}
	if err := r.observe(ctx, f); err != nil {
		return retry(err)
	}
	if err := r.observeUse(ctx, &stored.Status, f); err != nil {
		return retry(err)
	}
	if err := r.prepareNextPod(ctx, f); err != nil {
		return retry(err)
	}
	next := decide(f)
	reportErr := r.reportActions(ctx, f)
	actErr := r.act(ctx, f, &next)
	if err := r.writeStatus(ctx, stored, f); err != nil {
		return retry(err)
	}
	// The status now holds all that the next pod must be told, such as the writer's generation.
	switch next.step {
	case deletePod:
		actErr = r.deletePod(ctx, f, next.cause)
	case expire:
		actErr = r.expire(ctx, stored, f)
	}
	if err := errors.Join(actErr, reportErr, r.adviseAutoscaler(ctx, f), f.retry); err != nil {
		return retry(err)
	}
	return ctrl.Result{RequeueAfter: f.requeueAfter(next.recheck)}, nil
}

// retry keeps quiet about a write from a stale cache: the event that refreshes it comes soon.
func retry(err error) (ctrl.Result, error) {
	if apierrors.IsConflict(err) {
		return ctrl.Result{RequeueAfter: time.Second}, nil
	}
	return ctrl.Result{}, err
}
