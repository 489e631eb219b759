// Package fork copies a source's history to each fork that waits for one. A workspace can take minutes, so this
// is not the work of the session's controller. That one says in the status when a fork is ready for its copy.
package fork

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/bridges"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
	"github.com/pi-operator/pi-operator/controllers/internal/lanes"
	"github.com/pi-operator/pi-operator/controllers/internal/summary"
	"github.com/pi-operator/pi-operator/controllers/internal/trigger"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
	"github.com/pi-operator/pi-operator/internal/effective"
	"github.com/pi-operator/pi-operator/internal/gitremote"
)

const (
	maxParallelCopies = 8
	copyTimeout       = 2 * time.Hour
	minRetry          = time.Second
	// maxRetry is long because each attempt wakes the source.
	maxRetry = 24 * time.Hour
)

// Copier is the controller.
type Copier struct {
	kube    client.Reader
	bridges *bridges.Pool
	// ended is told when an attempt ends.
	ended   func(fork types.NamespacedName)
	trigger trigger.Trigger
	backoff workqueue.TypedRateLimiter[types.NamespacedName]
	// attempts holds the last attempt of each fork, by its key.
	attempts sync.Map
}

// Outcome is how the last attempt at a copy ended, and when the next may start.
type Outcome struct {
	Failure error
	RetryAt time.Time
}

type attempt struct {
	Outcome
	// With another bridge or another spec, a failure says nothing about the next attempt.
	destination bridges.View
	generation  int64
	cancel      context.CancelFunc
}

// NewCopier returns a Copier that calls ended after each attempt.
func NewCopier(kube client.Reader, pool *bridges.Pool, ended func(fork types.NamespacedName)) *Copier {
	return &Copier{
		kube: kube, bridges: pool, ended: ended,
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](minRetry, maxRetry),
	}
}

// Setup adds the controller to a manager.
func (c *Copier) Setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		Named("fork").
		For(&v1alpha1.PiSession{}, builder.WithPredicates(predicate.Funcs{CreateFunc: awaitsHistory})).
		Watches(&v1alpha1.PiSession{}, handler.EnqueueRequestsFromMapFunc(index.ForkRequests(c.kube)), lanes.OnlyChanges).
		WatchesRawSource(&c.trigger).
		WithOptions(controller.Options{MaxConcurrentReconciles: maxParallelCopies}).
		Complete(c)
}

func awaitsHistory(e event.CreateEvent) bool {
	return index.AwaitedSource(e.Object.(*v1alpha1.PiSession)) != ""
}

// BridgeChanged must be called when a session's View changes. It ends a copy to a pod that has gone.
func (c *Copier) BridgeChanged(session types.NamespacedName) {
	last, found := c.lastAttempt(session)
	if found && last.destination.Client != c.bridges.View(session).Client {
		last.cancel()
	}
	c.trigger.Fire(session)
}

// LastOutcome is the zero value if no attempt has ended for the fork's present pod and spec.
func (c *Copier) LastOutcome(fork *v1alpha1.PiSession) Outcome {
	key := client.ObjectKeyFromObject(fork)
	last, _ := c.lastAttempt(key)
	if last.generation != fork.Generation || last.destination.Client != c.bridges.View(key).Client {
		return Outcome{}
	}
	return last.Outcome
}

func (c *Copier) lastAttempt(fork types.NamespacedName) (attempt, bool) {
	stored, _ := c.attempts.Load(fork)
	last, found := stored.(attempt)
	return last, found
}

// Reconcile implements reconcile.Reconciler. It returns when the copy has ended.
func (c *Copier) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	key, fork := request.NamespacedName, &v1alpha1.PiSession{}
	err := c.kube.Get(ctx, key, fork, client.UnsafeDisableDeepCopy)
	if err != nil || fork.DeletionTimestamp != nil || index.AwaitedSource(fork) == "" {
		c.backoff.Forget(key)
		c.attempts.Delete(key)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	destination := c.bridges.View(key)
	empty := destination.State != nil && destination.SessionUID == fork.UID && destination.State.AwaitingSeed && !destination.State.Suspended
	if !empty || !NeedsSource(*fork) || fork.Status.ObservedGeneration != fork.Generation {
		return ctrl.Result{}, nil
	}
	last := c.LastOutcome(fork)
	if delay := time.Until(last.RetryAt); delay > 0 {
		return ctrl.Result{RequeueAfter: delay}, nil
	}
	source := &v1alpha1.PiSession{}
	if err := c.kube.Get(ctx, client.ObjectKey{Namespace: fork.Namespace, Name: index.AwaitedSource(fork)}, source); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	origin := SourceBridge(c.bridges, fork, source)
	if origin.State == nil {
		// The source's status need not change when a manager that has just started reaches its bridge.
		return ctrl.Result{RequeueAfter: minRetry}, nil
	}

	if last.RetryAt.IsZero() {
		c.backoff.Forget(key)
	}
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	current := attempt{Outcome: last, destination: destination, generation: fork.Generation, cancel: cancel}
	c.attempts.Store(key, current)
	current.Failure = transfer(ctx, fork.Spec.ForkFrom, wantsSnapshots(fork, source), origin, destination)
	// Also after a success, since the bridge's state may take a moment to show it.
	delay := c.backoff.When(key)
	current.RetryAt = time.Now().Add(delay)
	c.attempts.Store(key, current)
	c.ended(key)
	return ctrl.Result{RequeueAfter: delay}, nil
}

func transfer(ctx context.Context, from *v1alpha1.ForkSource, snapshots bool, source, destination bridges.View) error {
	wanted := Origin(from, source.State.Bridge.ID)
	bundle, err := source.Client.Fork(ctx, managerclient.ForkQuery{Turn: wanted.Turn, Workspace: wanted.Workspace, Snapshots: snapshots})
	if err != nil {
		return err
	}
	defer bundle.Close()
	// The bundle says which turn it ends with.
	wanted.Turn = 0
	_, err = destination.Client.SeedFrom(ctx, wanted, bundle)
	return err
}

// wantsSnapshots is false of a fork that asks for a workspace of its own, in so many words or by naming one.
func wantsSnapshots(fork, source *v1alpha1.PiSession) bool {
	if asked := fork.Spec.ForkFrom.Workspace; asked != "" {
		return asked != v1alpha1.ForkWorkspaceFresh
	}
	own, sources := effective.Spec(fork).Workspace, effective.Spec(source).Workspace
	if own.Git == nil {
		return own.ClaimName == ""
	}
	if sources.Git == nil {
		// A template's repository is only a default, and the source did without it.
		return fork.Spec.Workspace.Git == nil
	}
	return gitremote.SameRepository(own.Git.URL, sources.Git.URL) && own.Git.Ref == sources.Git.Ref
}

// Origin returns what spec.forkFrom asks for, of the source whose bridge has that id.
func Origin(from *v1alpha1.ForkSource, bridgeID string) protocol.ForkOrigin {
	origin := protocol.ForkOrigin{Session: from.SessionRef.Name, BridgeID: bridgeID}
	origin.Workspace, origin.TurnFiles = from.Workspace == v1alpha1.ForkWorkspaceCopy, from.Workspace == v1alpha1.ForkWorkspaceTurn
	if from.TurnNumber != nil {
		origin.Turn = protocol.TurnNumber(*from.TurnNumber)
	}
	return origin
}

// NeedsSource reports whether a fork lacks nothing but its copy, and so keeps its source's pod or brings it back. One
// that is in any other trouble does not, since that may never end. Nothing is written to the source.
func NeedsSource(fork v1alpha1.PiSession) bool {
	return summary.ReasonOf(fork.Status.Conditions, v1alpha1.ConditionReady) == v1alpha1.ReasonForking
}

// SourceBridge returns the source's bridge, or the zero value unless that can give the fork its history now.
func SourceBridge(pool *bridges.Pool, fork, source *v1alpha1.PiSession) bridges.View {
	bridge := pool.View(client.ObjectKeyFromObject(source))
	state := bridge.State
	if state == nil || state.Suspended || state.ShuttingDown || index.AwaitedSource(source) != "" {
		return bridges.View{}
	}
	if bridge.SessionUID != source.UID || state.Bridge.ID != fork.Status.ForkSourceID {
		return bridges.View{}
	}
	return bridge
}
