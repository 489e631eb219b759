package pisession

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/admission"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/controllers/internal/credentials"
)

// annotationSessionUID tells which session last had a volume, since a retained one has no owner.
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
			claim.Spec = r.builder.ClaimSpec(session)
		}
		children.NoteUsers(claim, session, pod)
		adopted = claim.UID != "" && claim.Annotations[annotationSessionUID] != string(session.UID)
		annotate(claim, annotationSessionUID, string(session.UID))
		if session.Spec.Storage.Retention != v1alpha1.RetentionDelete {
			claim.OwnerReferences = slices.DeleteFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == session.UID })
		}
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
	return r.grow(ctx, f)
}

func (r *reconciler) grow(ctx context.Context, f *facts) error {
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
	if capacity := f.claim.Status.Capacity.Storage(); !capacity.IsZero() && size.Cmp(*capacity) > 0 {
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

type secrets struct {
	manager credentials.Access
	// digest changes with anything that the pod mounts. It is empty unless all three are in order.
	digest string
}

func (r *reconciler) ensureSecrets(ctx context.Context, f *facts, custom credentials.Data) (secrets, error) {
	session := f.session
	unfit := func(err error) *problem {
		return problemf(v1alpha1.ReasonReferenceInvalid, "spec.access.tlsSecretName names Secret %q, but %v", session.Spec.Access.TLSSecretName, err)
	}
	if session.Spec.Access.TLSSecretName != "" {
		if err := credentials.Check(custom); err != nil {
			// The bridge stays within reach meanwhile, under a certificate of the manager's.
			f.noteReference(unfit(err))
			custom = nil
		}
	}
	hash := sha256.New()
	ensure := func(name string, fill func(*corev1.Secret) error) error {
		secret := &corev1.Secret{}
		err := r.ensure(ctx, session, name, secret, func() error {
			if secret.Data == nil {
				secret.Data = credentials.Data{}
			}
			return fill(secret)
		})
		if err == nil && secret.DeletionTimestamp != nil {
			return routinef(v1alpha1.ReasonPodTerminating, "%s is being deleted and has the finalizers %v; it is made anew once it has gone", describe(secret), secret.Finalizers)
		}
		fmt.Fprintf(hash, "%x", secret.Data)
		return err
	}

	var access credentials.Access
	err := ensure(v1alpha1.BridgeSecretName(session.Name), func(secret *corev1.Secret) (err error) {
		access, err = credentials.Bridge(secret.Data, custom, children.Hosts(session), f.now)
		return errors.Join(err, r.shareWithPod(ctx, session, secret))
	})
	if err != nil {
		return secrets{}, err
	}
	f.recheckAt(access.RenewAt)
	if access.Unfit != nil {
		f.certificate = unfit(access.Unfit)
	}
	for _, name := range []string{v1alpha1.WriterSecretName(session.Name), v1alpha1.ObserverSecretName(session.Name)} {
		err := ensure(name, func(secret *corev1.Secret) error {
			credentials.Role(secret.Data, children.Endpoint(session), access)
			return nil
		})
		if err != nil {
			return secrets{manager: access}, err
		}
	}
	return secrets{manager: access, digest: hex.EncodeToString(hash.Sum(nil)[:10])}, nil
}

// shareWithPod makes the pod a second owner of the bridge's Secret. The garbage collector then leaves
// it until the pod has gone, for a manager that starts after the session was deleted: see endTurn.
func (r *reconciler) shareWithPod(ctx context.Context, session *v1alpha1.PiSession, secret *corev1.Secret) error {
	pod, err := r.cachedPod(ctx, session)
	if pod == nil {
		return err
	}
	return controllerutil.SetOwnerReference(pod, secret, r.kube.Scheme())
}

// cachedPod returns the session's own pod, or nil.
func (r *reconciler) cachedPod(ctx context.Context, session *v1alpha1.PiSession) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := r.kube.Get(ctx, client.ObjectKeyFromObject(session), pod); err != nil || !metav1.IsControlledBy(pod, session) {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

func (r *reconciler) ensureService(ctx context.Context, session *v1alpha1.PiSession) error {
	service := &corev1.Service{}
	return r.ensure(ctx, session, session.Name, service, func() error {
		wanted := children.ServiceSpec(session)
		service.Spec.Selector, service.Spec.PublishNotReadyAddresses = wanted.Selector, wanted.PublishNotReadyAddresses
		// The rest may be the user's doing, such as a type and its node port.
		if !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
			return port.Port == wanted.Ports[0].Port && port.TargetPort == wanted.Ports[0].TargetPort
		}) {
			service.Spec.Ports = wanted.Ports
		}
		return nil
	})
}

func (r *reconciler) ensureNetworkPolicy(ctx context.Context, session *v1alpha1.PiSession) error {
	policy := &networkingv1.NetworkPolicy{}
	if r.builder.Config.NetworkPolicy.Enabled {
		return r.ensure(ctx, session, session.Name, policy, func() error {
			policy.Spec = r.builder.NetworkPolicySpec(session)
			return nil
		})
	}
	err := r.kube.Get(ctx, client.ObjectKeyFromObject(session), policy)
	if err == nil && metav1.IsControlledBy(policy, session) {
		err = r.kube.Delete(ctx, policy)
	}
	return client.IgnoreNotFound(err)
}
