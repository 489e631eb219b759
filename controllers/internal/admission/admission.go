// Package admission tells apart the ways in which the API server says no to a write.
package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
)

// Refused reports whether the API server said no, as opposed to failing. By default a quota answers
// Forbidden, a ValidatingAdmissionPolicy Invalid, and a webhook BadRequest.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// Malformed reports whether the refusal names an invalid field, which that of a policy does not.
func Malformed(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" })
}

// TooLarge reports whether the object could not be stored for its size. The API server passes on the
// words of etcd or of its client, as an internal error.
func TooLarge(err error) bool {
	if err == nil || Refused(err) {
		return false
	}
	return apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "request is too large") || strings.Contains(err.Error(), "message larger than max")
}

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
	shared, own := pod.Spec.SecurityContext, children.Container(&pod.Spec, v1alpha1.ContainerPi).SecurityContext
	return shared.FSGroup != nil && (shared.RunAsUser != nil || own.RunAsUser != nil)
}
