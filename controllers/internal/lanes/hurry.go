package lanes

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Hurried is for a controller whose urgent work needs no write. Its Urgent reconciles never wait for the write limit,
// so their lane moves at any backlog. One that meets the limit is repeated as an Ordinary one.
func (c Config) Hurried(next reconcile.Reconciler) (controller.Options, reconcile.Reconciler) {
	var queue *Queue
	options := c.Controller()
	options.NewQueue = func(name string, backoff workqueue.TypedRateLimiter[reconcile.Request]) Adder {
		queue = newQueue(name, backoff, c)
		return queue
	}
	return options, reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if queue.runsAsUrgent(request) {
			ctx = withoutWaiting(ctx)
		}
		result, err := next.Reconcile(ctx, request)
		if errors.Is(err, errWouldWait) {
			return reconcile.Result{RequeueAfter: time.Nanosecond}, nil
		}
		return result, err
	})
}

func (q *Queue) runsAsUrgent(request reconcile.Request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running[request].key.priority == Urgent
}
