package pisession

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/controllers/internal/isolation"
)

// splitKeys leaves f.keys the zero value if the configuration can't be split. No pod is made then.
func (f *facts) splitKeys() error {
	var err error
	f.keys, err = isolation.Split(f.session, f.references.Objects)
	if err != nil {
		return problemf(v1alpha1.ReasonReferenceInvalid, "The manager %v", err)
	}
	return nil
}

// ensureKeysSecret keeps up the derived Secret, and returns its version. A new key reaches a running pod through
// it. Any other change waits until the pod has gone, since its turn may need what the change takes away.
func (r *reconciler) ensureKeysSecret(ctx context.Context, f *facts) (version string, err error) {
	pod, err := r.cachedPod(ctx, f.session)
	if err != nil {
		return "", err
	}
	frozen := pod != nil && pod.Annotations[children.AnnotationKeys] != f.keys.Shape
	name := v1alpha1.KeysSecretName(f.session.Name)
	if len(f.keys.Secret) > 0 {
		secret, err := r.ensureSecret(ctx, f.session, name, func(secret *corev1.Secret) error {
			if !frozen || secret.UID == "" {
				secret.Data = f.keys.Secret
			}
			return nil
		})
		return secret.ResourceVersion, err
	}
	secret := &corev1.Secret{}
	err = r.kube.Get(ctx, client.ObjectKey{Namespace: f.session.Namespace, Name: name}, secret)
	if err == nil && !frozen && metav1.IsControlledBy(secret, f.session) {
		return "", client.IgnoreNotFound(r.kube.Delete(ctx, secret))
	}
	return secret.ResourceVersion, client.IgnoreNotFound(err)
}

// setKeysIsolated speaks of the pod that runs, which may expose more than the spec now asks for.
func (f *facts) setKeysIsolated() {
	if f.keys.Shape == "" {
		return
	}
	report := f.keys.Report
	if f.pod != nil {
		shape, isolates := f.pod.Annotations[children.AnnotationKeys]
		wasFalse := meta.IsStatusConditionFalse(f.session.Status.Conditions, v1alpha1.ConditionKeysIsolated)
		switch {
		case !isolates:
			report = report.WithoutProxy()
		case wasFalse && (shape != f.keys.Shape || f.outdated()):
			return
		}
	}
	if bridge := f.bridge.State; bridge != nil {
		report = report.WithLaunch(bridge.Pi.ExposedKeys, f.session.Spec.Pi.ExposeKeys)
	}
	reason, message := report.Condition()
	f.set(v1alpha1.ConditionKeysIsolated, conditionStatus(reason == v1alpha1.ReasonIsolated), reason, message)
}
