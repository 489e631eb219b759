package pisession

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/admission"
	"github.com/pi-operator/pi-operator/internal/effective"
)

// finalizerDeleteVolume keeps a deleted session until the manager has read its last spec. Only a session with
// retention Delete has it, so deleting any other needs no manager.
const finalizerDeleteVolume = "pi-operator.dev/delete-volume"

// syncFinalizer gives the session the finalizer for as long as its volume is to go with it.
func (r *reconciler) syncFinalizer(ctx context.Context, session *v1alpha1.PiSession) error {
	wanted := effective.Spec(session).Storage.Retention == v1alpha1.RetentionDelete && session.DeletionTimestamp == nil
	if wanted == controllerutil.ContainsFinalizer(session, finalizerDeleteVolume) {
		return nil
	}
	next := session.DeepCopy()
	if wanted {
		controllerutil.AddFinalizer(next, finalizerDeleteVolume)
	} else {
		controllerutil.RemoveFinalizer(next, finalizerDeleteVolume)
	}
	err := r.kube.Patch(ctx, next, client.MergeFromWithOptions(session, client.MergeFromWithOptimisticLock{}))
	switch {
	case err == nil:
		*session = *next
		return nil
	case session.DeletionTimestamp == nil && (admission.Refused(err) || admission.TooLarge(err)):
		// The session works without it, and a manager that is present sees the deletion anyway.
		return nil
	default:
		return client.IgnoreNotFound(failedTo("update the finalizers of", session, err))
	}
}

// applyRetention deletes the claim of a deleted session, if its last spec says so.
func (r *reconciler) applyRetention(ctx context.Context, session *v1alpha1.PiSession) error {
	if effective.Spec(session).Storage.Retention != v1alpha1.RetentionDelete || slices.Contains(session.Finalizers, metav1.FinalizerOrphanDependents) {
		return nil
	}
	key := client.ObjectKeyFromObject(session)
	// The garbage collector may have finished a deletion with --cascade=orphan, and then only the children show it.
	secret := &corev1.Secret{}
	err := r.live.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: v1alpha1.ObserverSecretName(key.Name)}, secret)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err == nil && metav1.GetControllerOfNoCopy(secret) == nil && checkOwnership(session, secret) == nil {
		return nil
	}
	claim := &corev1.PersistentVolumeClaim{}
	err = r.live.Get(ctx, key, claim)
	if err != nil || !isVolumeOf(session, claim) {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(failedTo("delete", claim, r.kube.Delete(ctx, claim, client.Preconditions{UID: &claim.UID})))
}

// rememberDeletion is a predicate that passes every deletion.
func (r *reconciler) rememberDeletion(deletion event.DeleteEvent) bool {
	session := deletion.Object.(*v1alpha1.PiSession)
	// A finalizer that arrives while the API server is deleting the object holds nothing up.
	finalized := session.DeletionTimestamp != nil && controllerutil.ContainsFinalizer(session, finalizerDeleteVolume)
	// After a gap in the watch, the spec may not be the last.
	if !deletion.DeleteStateUnknown && effective.Spec(session).Storage.Retention == v1alpha1.RetentionDelete && !finalized {
		r.deletions.Store(client.ObjectKeyFromObject(session), session)
	}
	return true
}

// finishDeletion applies the retention of a session of this name that has gone, before another can adopt its volume.
func (r *reconciler) finishDeletion(ctx context.Context, key types.NamespacedName) error {
	session, found := r.deletions.Load(key)
	if !found {
		return nil
	}
	if err := r.applyRetention(ctx, session.(*v1alpha1.PiSession)); err != nil {
		return err
	}
	r.deletions.CompareAndDelete(key, session)
	return nil
}

// finalize lets a session go whose deletion waits for the manager.
func (r *reconciler) finalize(ctx context.Context, session *v1alpha1.PiSession) error {
	if !controllerutil.ContainsFinalizer(session, finalizerDeleteVolume) {
		return nil
	}
	if err := r.applyRetention(ctx, session); err != nil {
		return err
	}
	return r.syncFinalizer(ctx, session)
}
