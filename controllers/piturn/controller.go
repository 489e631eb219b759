// Package piturn runs PiTurns, and shows in each what its session's journal says of it.
//
// The unit of work is a session, not a PiTurn, since a session's turns are a queue. The controller
// keeps no record of its own of what it has submitted: the bridge runs a name at most once, so any
// step can be taken again after a crash.
package piturn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/bridges"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
	"github.com/pi-operator/pi-operator/controllers/internal/lanes"
)

// connectTimeout keeps a bridge that hangs from holding a worker twice over.
const connectTimeout = 250 * time.Millisecond

type reconciler struct {
	kube    client.Client
	live    client.Reader
	events  events.EventRecorder
	bridges *bridges.Pool
	voucher voucher
}

// Setup adds the controller to a manager. bridgeChanges names the sessions whose bridge has news.
func Setup(mgr ctrl.Manager, pool *bridges.Pool, vouching Vouching, bridgeChanges source.Source, queues lanes.Config) error {
	r := &reconciler{kube: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("pi-operator"), bridges: pool}
	r.voucher = voucher{vouching, r.live}
	options, hurried := queues.Hurried(r)
	return ctrl.NewControllerManagedBy(mgr).
		Named("piturn").
		Watches(&v1alpha1.PiTurn{}, handler.Funcs{
			CreateFunc: func(ctx context.Context, e event.CreateEvent, q lanes.Adder) {
				if turn := e.Object.(*v1alpha1.PiTurn); !e.IsInInitialList || !index.Settled(turn) {
					r.enqueue(ctx, q, turn, true)
				}
			},
			UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q lanes.Adder) {
				r.enqueue(ctx, q, e.ObjectNew.(*v1alpha1.PiTurn), e.ObjectNew.GetGeneration() != e.ObjectOld.GetGeneration())
			},
			DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q lanes.Adder) {
				r.enqueue(ctx, q, e.Object.(*v1alpha1.PiTurn), false)
			},
		}).
		Watches(&v1alpha1.PiSession{}, &handler.EnqueueRequestForObject{}, lanes.OnlyChanges).
		WatchesRawSource(bridgeChanges).
		WithOptions(options).
		Complete(hurried)
}

// enqueue asks for a pass over a PiTurn's own session, and over those of the PiTurns that come after it. A new spec
// is urgent, as it brings a prompt, an abort or an answer.
func (r *reconciler) enqueue(ctx context.Context, q lanes.Adder, turn *v1alpha1.PiTurn, newSpec bool) {
	priority := lanes.Ordinary
	if newSpec {
		priority = lanes.Urgent
	}
	lanes.Add(q, index.SessionOf(turn), priority)
	successors, err := index.Successors.Turns(ctx, r.kube, client.ObjectKeyFromObject(turn))
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Could not list a PiTurn's successors")
	}
	for i := range successors {
		lanes.Add(q, index.SessionOf(&successors[i]), lanes.Ordinary)
	}
}

// Reconcile implements reconcile.Reconciler. The request names a session.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	turns, err := r.queueOf(ctx, request)
	if err != nil || len(turns) == 0 {
		return ctrl.Result{}, err
	}
	q, err := r.observe(ctx, request.NamespacedName)
	if err != nil {
		return ctrl.Result{}, err
	}
	if q.session != nil && slices.ContainsFunc(turns, lacksSessionUID) {
		var connecting sync.WaitGroup
		connecting.Go(func() { q.connect(ctx) })
		// If the cache is behind, the event that refreshes it is on its way.
		current, err := r.isCurrent(ctx, q.session)
		connecting.Wait()
		if !current {
			return ctrl.Result{}, err
		}
	}

	var failures error
	for _, turn := range turns {
		next, err := r.advance(ctx, q, turn)
		if errors.Is(err, errProbed) || apierrors.IsConflict(err) {
			return ctrl.Result{}, failures
		} else if err != nil {
			// Later turns must not pass one whose fate is open.
			return ctrl.Result{}, errors.Join(failures, err)
		}
		next, err = r.addEviction(ctx, q, next)
		if err != nil {
			return ctrl.Result{}, errors.Join(failures, err)
		}
		next = addFiles(ctx, q, turn, next)
		if next.phase.Finished() {
			q.ended[turn.Name] = next.phase
		}
		if q.session != nil && lacksSessionUID(turn) {
			next.sessionUID = q.session.UID
		}
		// A conflict means that the cache is stale, and the event that refreshes it is on its way.
		err = r.writeStatus(ctx, turn, next)
		if apierrors.IsConflict(err) {
			return ctrl.Result{}, failures
		}
		failures = errors.Join(failures, client.IgnoreNotFound(err))
	}
	if failures != nil {
		return ctrl.Result{}, failures
	}
	return ctrl.Result{RequeueAfter: q.recheck}, nil
}

func (r *reconciler) observe(ctx context.Context, key client.ObjectKey) (*queue, error) {
	q := &queue{ended: map[string]v1alpha1.TurnPhase{}, voucher: r.voucher}
	session, bridge := &v1alpha1.PiSession{}, r.bridges.View(key)
	err := r.kube.Get(ctx, key, session, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if err == nil && session.DeletionTimestamp == nil {
		q.session = session
	}
	if q.session == nil || bridge.SessionUID == session.UID {
		q.bridge = bridge
	}
	return q, nil
}

// connect leaves a connection to an idle bridge ready for a prompt. The handshake takes about as long as isCurrent.
func (q *queue) connect(ctx context.Context) {
	if q.bridge.State == nil || q.bridge.State.Busy() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// The submission meets any error again, and reports it.
	_, _ = q.bridge.Client.State(ctx)
}

// lacksSessionUID is true of a PiTurn that has yet to learn which session its sessionRef means.
func lacksSessionUID(turn *v1alpha1.PiTurn) bool {
	return turn.Status.SessionUID == "" && turn.Spec.Mirror == nil && !turn.Status.Phase.Finished()
}

// isCurrent asks the API server, since the cache may show a new PiTurn beside a session that was
// deleted or changed just before it, as when a manifest is replaced or a budget is raised.
func (r *reconciler) isCurrent(ctx context.Context, session *v1alpha1.PiSession) (bool, error) {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("PiSession"))
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(session), live); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return live.UID == session.UID && live.Generation == session.Generation && live.DeletionTimestamp == nil, nil
}

func (r *reconciler) queueOf(ctx context.Context, request ctrl.Request) ([]*v1alpha1.PiTurn, error) {
	items, err := index.Unsettled.Turns(ctx, r.kube, request.NamespacedName)
	turns := make([]*v1alpha1.PiTurn, len(items))
	for i := range items {
		turns[i] = &items[i]
	}
	// Those that have started come first, so that the rest see their outcomes in the same pass.
	rank := func(turn *v1alpha1.PiTurn) int {
		if turn.Status.BridgeID != "" {
			return 0
		}
		return 1
	}
	slices.SortFunc(turns, func(a, b *v1alpha1.PiTurn) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), v1alpha1.CompareCreation(a, b))
	})
	return turns, err
}
