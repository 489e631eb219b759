package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

const (
	// degradedTimeout is how long a session may be Degraded before a wait gives up. A failed pull or a Secret
	// that is applied a moment later mends itself sooner.
	degradedTimeout = 10 * time.Second
	// rewatchDelay keeps a watch that ends at once from being renewed in a tight loop.
	rewatchDelay = time.Second
)

// ErrDeleted ends a watch of an object that is gone.
var ErrDeleted = errors.New("it was deleted")

var errStuck = errors.New("stuck")

// Ready reports whether the session is as its latest spec asks.
func Ready(session *v1alpha1.PiSession) bool {
	return session.Status.ObservedGeneration == session.Generation &&
		meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionReady)
}

// Reachable reports whether the session's bridge answers the manager.
func Reachable(session *v1alpha1.PiSession) bool {
	return meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionReachable)
}

// WaitFor waits until done holds for a session; goal says what that means, for the error. It gives
// up, with the cause, when ctx ends or the session stays Degraded.
func (c *Cluster) WaitFor(ctx context.Context, name, goal string, done func(*v1alpha1.PiSession) bool) (*v1alpha1.PiSession, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stuck := time.AfterFunc(time.Hour, func() { cancel(errStuck) })
	stuck.Stop()
	defer stuck.Stop()

	var last *v1alpha1.PiSession
	var reason, message string
	err := follow(ctx, c.Sessions(), name, func(session *v1alpha1.PiSession) bool {
		wasDegraded := last != nil && degraded(last)
		last = session
		if done(session) {
			return true
		}
		switch {
		case !degraded(session):
			stuck.Stop()
		case meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionStalled):
			cancel(errStuck)
		case !wasDegraded:
			stuck.Reset(degradedTimeout)
		}
		oldReason, oldMessage := reason, message
		reason, message = Obstacle(session)
		if c.Progress != nil && (reason != oldReason || message != oldMessage) {
			c.Progress(reason, message)
		}
		return false
	})
	switch cause := context.Cause(ctx); {
	case err == nil:
		return last, nil
	case errors.Is(cause, errStuck):
		return nil, fmt.Errorf("session %q is not %s (%s): %s", name, goal, reason, message)
	case errors.Is(cause, context.DeadlineExceeded) && last != nil:
		return nil, fmt.Errorf("session %q was not %s in time (%s): %s", name, goal, reason, message)
	default:
		return nil, fmt.Errorf("waiting for session %q: %w", name, c.Explain(err))
	}
}

func degraded(session *v1alpha1.PiSession) bool {
	return session.Status.Phase == v1alpha1.PhaseDegraded && session.Status.ObservedGeneration == session.Generation
}

// The reasons that Obstacle adds to those of the Ready condition.
const (
	ReasonWaitingForManager = "WaitingForManager"
	ReasonWaking            = "Waking"
)

// Obstacle says what a session waits for.
func Obstacle(session *v1alpha1.PiSession) (reason, message string) {
	ready := meta.FindStatusCondition(session.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil || session.Status.ObservedGeneration != session.Generation:
		return ReasonWaitingForManager, "Waiting for the manager; if that takes long, see: kubectl pi doctor"
	case ready.Status == metav1.ConditionTrue && session.WakeRequested():
		return ReasonWaking, "Waking the session"
	default:
		return ready.Reason, ready.Message
	}
}

// WatchTurn gives visit a PiTurn as it is and after each change, until visit returns true.
func (c *Cluster) WatchTurn(ctx context.Context, name string, visit func(*v1alpha1.PiTurn) bool) error {
	return c.Explain(follow(ctx, c.Turns(), name, visit))
}

type object interface {
	metav1.Object
	runtime.Object
}

type source[T object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// follow keeps to the object that it first finds. A later one of that name is not visited.
func follow[T object](ctx context.Context, from source[T], name string, visit func(T) bool) error {
	var first, latest types.UID
	err := followName(ctx, from, name, func(current T) bool {
		latest = current.GetUID()
		first = cmp.Or(first, latest)
		return latest != first || visit(current)
	})
	if latest != first {
		return ErrDeleted
	}
	return err
}

// followName outlasts an API server that goes away, but not one that refuses or was never reached.
func followName[T object](ctx context.Context, from source[T], name string, visit func(T) bool) error {
	var previous error
	for first := true; ; first = false {
		current, err := from.Get(ctx, name, metav1.GetOptions{})
		if err != nil && first {
			return err
		}
		if err == nil {
			done := visit(current)
			if !done {
				done, err = followOnce(ctx, from, name, visit)
			}
			if done {
				return nil
			}
		}
		// client-go renews a credential plugin's token when it is refused, but does not repeat the call.
		lockedOut := apierrors.IsUnauthorized(err) && apierrors.IsUnauthorized(previous)
		if errors.Is(err, ErrDeleted) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || lockedOut {
			return err
		}
		previous = err
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rewatchDelay):
		}
	}
}

// followOnce names no resource version, since that of an object long unchanged is too old to watch from.
func followOnce[T object](ctx context.Context, from source[T], name string, visit func(T) bool) (bool, error) {
	watcher, err := from.Watch(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	if err != nil {
		return false, err
	}
	defer watcher.Stop()
	// A watch says nothing of an object that went before it began.
	if _, err := from.Get(ctx, name, metav1.GetOptions{}); err != nil {
		return false, err
	}
	for event := range watcher.ResultChan() {
		changed, ok := event.Object.(T)
		switch {
		case !ok:
			return false, nil
		case visit(changed):
			return true, nil
		case event.Type == watch.Deleted:
			return false, ErrDeleted
		}
	}
	return false, nil
}
