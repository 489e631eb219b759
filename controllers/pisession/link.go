package pisession

import (
	"context"
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/credentials"
	"github.com/pi-operator/pi-operator/internal/reach"
)

// link points the session's link at its pod, or drops it.
func (r *reconciler) link(f *facts) error {
	key := client.ObjectKeyFromObject(f.session)
	switch {
	case f.earlierPod:
	case f.pod == nil || !canServe(f.pod):
		r.Bridges.Drop(key)
	case f.access.Token != "":
		return r.Bridges.Follow(key, target(f.session.UID, f.pod, f.access))
	}
	return nil
}

func canServe(pod *corev1.Pod) bool { return pod.Status.PodIP != "" && !hasEnded(pod) }

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func target(session types.UID, pod *corev1.Pod, access credentials.Access) reach.Target {
	return reach.Target{
		SessionUID: session, PodUID: pod.UID,
		Address:    net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(v1alpha1.BridgePort)),
		ServerName: access.ServerName, CA: string(access.CA), Token: access.Token,
	}
}

// release lets go of a deleted session. The garbage collector removes the children, so that works
// while the bridge is away.
func (r *reconciler) release(ctx context.Context, key types.NamespacedName) error {
	r.references.Forget(key)
	r.gauges.forget(key)
	pod := &corev1.Pod{}
	if err := r.kube.Get(ctx, key, pod); err != nil {
		r.Bridges.Drop(key)
		return client.IgnoreNotFound(err)
	}
	return r.abortDeletedTurn(ctx, pod)
}

// abortDeletedTurn aborts the turn in the terminating pod of a deleted session. It would otherwise have the
// whole grace period, which is meant for drains.
func (r *reconciler) abortDeletedTurn(ctx context.Context, pod *corev1.Pod) error {
	bridge := r.Bridges.View(client.ObjectKeyFromObject(pod))
	if pod.DeletionTimestamp != nil && bridge.Client == nil {
		return r.followDeleted(ctx, pod)
	}
	if pod.DeletionTimestamp == nil || bridge.State == nil || bridge.State.Lifecycle != protocol.LifecycleOpen || bridge.State.SafeToStop() {
		return nil
	}
	settings := bridge.State.Settings
	settings.State = protocol.LifecycleClosed
	return bridge.Change(ctx, func(ctx context.Context) (*protocol.State, error) { return bridge.Client.SetSettings(ctx, settings) })
}

// followDeleted links to the bridge of a session that was deleted before this manager saw it. The link will call back.
func (r *reconciler) followDeleted(ctx context.Context, pod *corev1.Pod) error {
	owner, secret := metav1.GetControllerOfNoCopy(pod), &corev1.Secret{}
	if owner == nil || owner.Kind != "PiSession" || pod.Labels[v1alpha1.LabelManagedBy] != v1alpha1.ManagedBy || !canServe(pod) {
		return nil
	}
	if err := r.kube.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: v1alpha1.BridgeSecretName(pod.Name)}, secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	access, err := credentials.AccessFromSecret(secret.Data, "localhost")
	if err != nil {
		return fmt.Errorf("read %s: %w", describe(secret), err)
	}
	return r.Bridges.Follow(client.ObjectKeyFromObject(pod), target(owner.UID, pod, access))
}
