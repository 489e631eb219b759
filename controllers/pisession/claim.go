package pisession

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/admission"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
)

// annotationSessionUID tells which session made or adopted a volume, since a claim has no owner.
const annotationSessionUID = "pi-operator.dev/session-uid"

// resizeRecheck is how often to ask again for a size that was refused.
const resizeRecheck = time.Minute

func (r *reconciler) ensureClaim(ctx context.Context, f *facts) error {
	session, claim := f.session, &corev1.PersistentVolumeClaim{}
	pod, err := r.cachedPod(ctx, session)
	if err != nil {
		return err
	}
	var adopted bool
	err = r.ensure(ctx, session, session.Name, claim, func() error {
		if claim.UID == "" {
			claim.Spec = r.Builder.ClaimSpec(session)
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, annotationLogins, "")
		}
		children.NoteUsers(claim, session, pod)
		adopted = claim.UID != "" && !isVolumeOf(session, claim) && f.volumeMatchesSpec()
		if claim.UID == "" || adopted {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, annotationSessionUID, string(session.UID))
		}
		// The garbage collector knows nothing of spec.storage.retention: see retention.go.
		claim.OwnerReferences = slices.DeleteFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == session.UID })
		return nil
	})
	if err != nil {
		f.unprovisioned = claim.UID == "" && admission.Refused(err)
		return err
	}
	f.claim = claim
	f.unprovisioned = claim.Status.Phase == corev1.ClaimPending && claim.Spec.VolumeName == "" && claim.Spec.DataSourceRef == nil
	if claim.DeletionTimestamp != nil {
		return problemf(v1alpha1.ReasonVolumePending, "%s is being deleted; once it has gone, the session starts anew on an empty one", describe(claim))
	}
	if adopted {
		r.events.Eventf(session, claim, corev1.EventTypeNormal, "VolumeAdopted", "Adopt", "Adopted %s, which an earlier session of this name left", describe(claim))
	}
	return r.growVolume(ctx, f)
}

func isVolumeOf(session *v1alpha1.PiSession, claim *corev1.PersistentVolumeClaim) bool {
	return claim.Annotations[annotationSessionUID] == string(session.UID)
}

// volumeMatchesSpec reports whether the volume is known to hold the history and the clone that the spec asks for. Until
// then a retained one is not the session's, and so not for it to delete.
func (f *facts) volumeMatchesSpec() bool {
	return !f.awaitsHistory() && (!f.asksForClone || f.session.Status.Pi.Version != "")
}

func (r *reconciler) growVolume(ctx context.Context, f *facts) error {
	size := f.session.Spec.Storage.Size
	if size == nil || f.claim.Status.Phase != corev1.ClaimBound {
		return nil
	}
	if size.Cmp(*f.claim.Spec.Resources.Requests.Storage()) > 0 {
		grown := f.claim.DeepCopy()
		grown.Spec.Resources.Requests[corev1.ResourceStorage] = *size
		err := r.kube.Patch(ctx, grown, client.MergeFrom(f.claim))
		if admission.Refused(err) {
			f.resize = problemf(v1alpha1.ReasonResizeRefused, "The volume can't grow to %s: %v", size, err)
			f.recheckAt(f.now.Add(resizeRecheck))
			return nil
		}
		if err != nil {
			return failedTo("grow", grown, err)
		}
		f.claim = grown
	}
	capacity := f.claim.Status.Capacity.Storage()
	if !capacity.IsZero() && size.Cmp(*capacity) > 0 {
		f.resize = routinef(v1alpha1.ReasonResizing, "The volume is growing from %s to %s", capacity, size)
		for _, condition := range f.claim.Status.Conditions {
			failure := condition.Type == corev1.PersistentVolumeClaimControllerResizeError || condition.Type == corev1.PersistentVolumeClaimNodeResizeError
			if failure && condition.Status == corev1.ConditionTrue {
				f.resize = problemf(v1alpha1.ReasonResizeRefused, "The volume can't grow to %s: %s", size, condition.Message)
			}
		}
	}
	return nil
}
