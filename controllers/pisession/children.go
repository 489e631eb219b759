package pisession

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/controllers/internal/credentials"
)

// ensureChildren keeps up all that needs no decision: every child but the pod, and the link to the bridge. Trouble with
// a child becomes a fact, since a running bridge must be followed in spite of it.
func (r *reconciler) ensureChildren(ctx context.Context, f *facts) error {
	var err error
	f.references, err = r.references.Resolve(ctx, f.session)
	if err != nil {
		return err
	}
	if f.references.Missing != "" {
		f.recordBadReference(problemf(v1alpha1.ReasonReferenceNotFound, "%s", f.references.Missing))
	}
	f.recordProblem(f.splitKeys())
	f.addresses = r.openedAddresses(f)

	// The template may name the volume's class, which can't be changed afterwards.
	if !f.awaitsTemplate() {
		f.recordProblem(r.ensureClaim(ctx, f))
	}
	f.recordProblem(r.ensureSecrets(ctx, f))
	f.recordProblem(r.ensureService(ctx, f.session))
	f.recordProblem(r.findPod(ctx, f))
	f.recordProblem(r.ensureNetworkPolicy(ctx, f))
	if f.stale == nil {
		f.recordProblem(r.link(f))
	}
	return f.stale
}

func (r *reconciler) ensureSecrets(ctx context.Context, f *facts) error {
	session := f.session
	custom := f.references.Secrets[session.Spec.Access.TLSSecretName].Values
	badCertificate := func(err error) *problem {
		return problemf(v1alpha1.ReasonReferenceInvalid, "spec.access.tlsSecretName names Secret %q, but %v", session.Spec.Access.TLSSecretName, err)
	}
	if session.Spec.Access.TLSSecretName != "" {
		if err := credentials.CheckCertificate(custom); err != nil {
			// The bridge stays within reach meanwhile, under a certificate of the manager's.
			f.recordBadReference(badCertificate(err))
			custom = nil
		}
	}

	var access credentials.Access
	secret, err := r.ensureSecret(ctx, session, v1alpha1.BridgeSecretName(session.Name), func(secret *corev1.Secret) (err error) {
		access, err = credentials.FillBridgeSecret(secret.Data, custom, children.Hosts(session), f.now)
		secret.Data[credentials.KeyGatewayDigests] = r.GatewayKey.Digests(session.UID)
		return errors.Join(err, r.shareWithPod(ctx, session, secret))
	})
	if err != nil {
		return err
	}
	f.access = access
	f.recheckAt(access.RenewAt)
	if access.CertificateError != nil {
		f.certificate = badCertificate(access.CertificateError)
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%x", secret.Data)
	for _, name := range []string{v1alpha1.WriterSecretName(session.Name), v1alpha1.ObserverSecretName(session.Name)} {
		secret, err := r.ensureSecret(ctx, session, name, func(secret *corev1.Secret) error {
			credentials.FillRoleSecret(secret.Data, children.Endpoint(session), access)
			return nil
		})
		if err != nil {
			return err
		}
		fmt.Fprintf(hash, "%x", secret.Data)
	}
	version, err := r.ensureKeysSecret(ctx, f)
	if err != nil {
		return err
	}
	fmt.Fprint(hash, version)
	f.secretsDigest = hex.EncodeToString(hash.Sum(nil)[:10])
	return nil
}

func (r *reconciler) ensureSecret(ctx context.Context, session *v1alpha1.PiSession, name string, fill func(*corev1.Secret) error) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := r.ensure(ctx, session, name, secret, func() error {
		if secret.Data == nil {
			secret.Data = credentials.Data{}
		}
		return fill(secret)
	})
	if err == nil && secret.DeletionTimestamp != nil {
		err = routinef(v1alpha1.ReasonPodTerminating, "%s is being deleted and has the finalizers %v; it is made anew once it has gone", describe(secret), secret.Finalizers)
	}
	return secret, err
}

// shareWithPod makes the pod a second owner of a child, which the garbage collector then leaves until the pod has gone.
// A deleted session's pod must keep its NetworkPolicy, and abortDeletedTurn may need the bridge's Secret.
func (r *reconciler) shareWithPod(ctx context.Context, session *v1alpha1.PiSession, child client.Object) error {
	pod, err := r.cachedPod(ctx, session)
	if pod == nil {
		return err
	}
	return controllerutil.SetOwnerReference(pod, child, r.kube.Scheme())
}

// cachedPod returns the session's own pod, or nil.
func (r *reconciler) cachedPod(ctx context.Context, session *v1alpha1.PiSession) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	err := r.kube.Get(ctx, client.ObjectKeyFromObject(session), pod)
	if err != nil || !metav1.IsControlledBy(pod, session) {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

func (r *reconciler) ensureService(ctx context.Context, session *v1alpha1.PiSession) error {
	service := &corev1.Service{}
	if !children.HasService(session) {
		return r.remove(ctx, session, service)
	}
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
