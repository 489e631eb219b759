package pisession

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/admission"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
)

// blockedRecheck is how often to look whether a cause that no event announces has gone: a foreign
// object, a LimitRange or a webhook that makes a child invalid, or another session that has a login.
const blockedRecheck = 10 * time.Second

// find reads an object that the manager would otherwise create. The cache may lag, and lacks what is
// somebody else's. Trying the create would tell too, but a ResourceQuota charges one that fails for
// its name, and takes minutes to give that back.
func (r *reconciler) find(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	if err := r.kube.Get(ctx, key, obj); !apierrors.IsNotFound(err) {
		return err
	}
	return r.live.Get(ctx, key, obj)
}

// ensure creates or updates the child of that name, leaving it in obj. mutate sets the fields that
// the manager owns, on an empty object or on the stored one.
func (r *reconciler) ensure(ctx context.Context, session *v1alpha1.PiSession, name string, obj client.Object, mutate func() error) error {
	key := client.ObjectKey{Namespace: session.Namespace, Name: name}
	err := r.find(ctx, key, obj)
	if apierrors.IsNotFound(err) {
		obj.SetNamespace(key.Namespace)
		obj.SetName(key.Name)
		setOwner(session, obj)
		if err := mutate(); err != nil {
			return err
		}
		return failedTo("create", obj, r.kube.Create(ctx, obj))
	}
	if err != nil {
		return err
	}
	if err := checkOwnership(session, obj); err != nil {
		return err
	}
	return r.update(ctx, session, obj, mutate)
}

// update patches a child that is ours, unless mutate changes nothing.
func (r *reconciler) update(ctx context.Context, session *v1alpha1.PiSession, obj client.Object, mutate func() error) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	before := obj.DeepCopyObject().(client.Object)
	setOwner(session, obj)
	if err := mutate(); err != nil {
		return err
	}
	// The plain comparison nearly always settles it, and the semantic one takes a Secret byte by byte.
	if reflect.DeepEqual(before, obj) || equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	if metav1.IsControlledBy(obj, session) && !metav1.IsControlledBy(before, session) {
		if err := r.checkAlive(ctx, session); err != nil {
			return err
		}
	}
	return failedTo("update", obj, r.kube.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

// remove deletes the child of obj's kind that has the session's name, if the session controls it. The preconditions
// spare one that the cache shows as ours and that no longer is.
func (r *reconciler) remove(ctx context.Context, session *v1alpha1.PiSession, obj client.Object) error {
	err := r.kube.Get(ctx, client.ObjectKeyFromObject(session), obj)
	if err == nil && metav1.IsControlledBy(obj, session) && obj.GetDeletionTimestamp() == nil {
		unchanged := client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())}
		err = failedTo("delete", obj, r.kube.Delete(ctx, obj, unchanged))
	}
	return client.IgnoreNotFound(err)
}

// checkAlive comes before an adoption. A deletion with --cascade=orphan frees the children, maybe
// before the cache shows it, and the garbage collector would delete those that were taken back.
func (r *reconciler) checkAlive(ctx context.Context, session *v1alpha1.PiSession) error {
	current := &v1alpha1.PiSession{}
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(session), current); client.IgnoreNotFound(err) != nil {
		return err
	}
	if current.UID != session.UID || current.DeletionTimestamp != nil {
		return apierrors.NewConflict(v1alpha1.GroupVersion.WithResource("pisessions").GroupResource(), session.Name, errors.New("it has been deleted"))
	}
	return nil
}

// checkOwnership accepts a child that the session controls, and one that has its labels and no
// controller: a volume, or what a restore from a backup left.
func checkOwnership(session *v1alpha1.PiSession, obj client.Object) error {
	controller := metav1.GetControllerOfNoCopy(obj)
	labelled := labels.SelectorFromValidatedSet(children.Labels(session)).Matches(labels.Set(obj.GetLabels()))
	switch {
	case controller != nil && controller.UID == session.UID, controller == nil && labelled:
		return nil
	case labelled && controller.Kind == "PiSession":
		return routinef(v1alpha1.ReasonPodTerminating, "Waiting for %s of an earlier session of this name to be removed", describe(obj))
	default:
		return problemf(v1alpha1.ReasonNameConflict, "%s exists and is not this session's; remove it, or give the session another name", describe(obj))
	}
}

func setOwner(session *v1alpha1.PiSession, obj client.Object) {
	obj.SetLabels(labels.Merge(obj.GetLabels(), children.Labels(session)))
	if metav1.GetControllerOfNoCopy(obj) == nil {
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), children.Owner(session)))
	}
}

func describe(obj client.Object) string {
	return fmt.Sprintf("%s %q", reflect.TypeOf(obj).Elem().Name(), obj.GetName())
}

func failedTo(verb string, obj client.Object, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("could not %s %s: %w", verb, describe(obj), err)
}

// problemOf turns an error into a cause for the status, or into nil if it is only the cache's lag. An
// expected one needs no retry.
func problemOf(err error) (cause *problem, expected bool) {
	if cause, ok := errors.AsType[*problem](err); ok {
		return cause, true
	}
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err):
		return nil, false
	case admission.Malformed(err):
		return problemf(v1alpha1.ReasonInvalidSpec, "%v", err), true
	default:
		return problemf(v1alpha1.ReasonRequestRefused, "%v", err), false
	}
}
