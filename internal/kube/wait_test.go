package kube

import (
	"context"
	"errors"
	"strconv"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// vanishing loses its object just before a watch begins. As with the API server, that watch never tells of it.
type vanishing struct {
	t    *testing.T
	gone bool
}

func (v *vanishing) Get(_ context.Context, name string, _ metav1.GetOptions) (*v1alpha1.PiTurn, error) {
	if v.gone {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "piturns"}, name)
	}
	return &v1alpha1.PiTurn{}, nil
}

func (v *vanishing) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	v.gone = true
	return v, nil
}

func (v *vanishing) Stop() {}

func (v *vanishing) ResultChan() <-chan watch.Event {
	v.t.Fatal("it waits for an event that will not come")
	return nil
}

func TestAWaitEndsIfItsObjectGoesBeforeTheWatchBegins(t *testing.T) {
	err := follow(t.Context(), &vanishing{t: t}, "t", func(*v1alpha1.PiTurn) bool { return false })
	if !apierrors.IsNotFound(err) {
		t.Fatalf("got %v, want NotFound", err)
	}
}

// replaced gives another object of the same name at each call, and ends each watch at once.
type replaced struct{ calls int }

func (r *replaced) Get(context.Context, string, metav1.GetOptions) (*v1alpha1.PiTurn, error) {
	r.calls++
	return &v1alpha1.PiTurn{ObjectMeta: metav1.ObjectMeta{UID: types.UID(strconv.Itoa(r.calls))}}, nil
}

func (r *replaced) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return watch.NewEmptyWatch(), nil
}

func TestAWaitDoesNotGoOnWithANamesake(t *testing.T) {
	t.Parallel()
	err := follow(t.Context(), &replaced{}, "t", func(turn *v1alpha1.PiTurn) bool { return turn.UID != "1" })
	if !errors.Is(err, ErrDeleted) {
		t.Fatalf("got %v, want ErrDeleted", err)
	}
}

// expiring refuses some calls after the first as unauthorized, and ends each watch at once.
type expiring struct {
	calls, refusals int
}

func (e *expiring) Get(context.Context, string, metav1.GetOptions) (*v1alpha1.PiTurn, error) {
	if e.calls++; e.calls > 1 && e.calls <= 1+e.refusals {
		return nil, apierrors.NewUnauthorized("the token has expired")
	}
	return &v1alpha1.PiTurn{}, nil
}

func (e *expiring) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return watch.NewEmptyWatch(), nil
}

func TestAWaitOutlastsATokenThatIsRenewedButNotOneThatStaysRefused(t *testing.T) {
	t.Parallel()
	wait := func(refusals int) error {
		from := &expiring{refusals: refusals}
		return follow(t.Context(), from, "t", func(*v1alpha1.PiTurn) bool { return from.calls > 1 })
	}
	must(t, wait(1))
	if err := wait(2); !apierrors.IsUnauthorized(err) {
		t.Fatalf("got %v, want Unauthorized", err)
	}
}
