package admission

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/controllers/internal/children"
)

// CreatePod creates a session's pod. A cluster that refuses the default user and groups, and assigns its own
// as OpenShift does, gets the pod without them.
func CreatePod(ctx context.Context, kube client.Writer, pod *corev1.Pod, options ...client.CreateOption) error {
	refusal := kube.Create(ctx, pod, options...)
	if !Refused(refusal) || Malformed(refusal) {
		return refusal
	}
	trial := children.WithoutDefaultIDs(pod)
	err := kube.Create(ctx, trial, client.DryRunAll)
	switch {
	case Refused(err) && err.Error() != refusal.Error():
		return fmt.Errorf("%w; and with the user and groups left to the cluster: %w", refusal, err)
	case err != nil:
		return err
	case !hasIDs(trial):
		return refusal
	}
	*pod = *children.WithoutDefaultIDs(pod)
	return kube.Create(ctx, pod, options...)
}

// hasIDs reports whether the pod has what it needs to write to its volume. OpenShift gives the user to each container.
func hasIDs(pod *corev1.Pod) bool {
	shared, own := pod.Spec.SecurityContext, pod.Spec.Containers[0].SecurityContext
	return shared.FSGroup != nil && (shared.RunAsUser != nil || own.RunAsUser != nil)
}
