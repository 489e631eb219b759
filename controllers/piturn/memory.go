package piturn

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// kubeletDelay is how long kubelet gets to report the end of a container.
const kubeletDelay = 10 * time.Second

// addKubeletsWord names memory as the cause where only kubelet can know it. Under cgroup v2 the kernel
// kills Pi's whole container, so all that the bridge sees is that the launcher has gone.
func (r *reconciler) addKubeletsWord(ctx context.Context, q *queue, next progress) (progress, error) {
	record := next.record
	if record == nil || record.Reason != protocol.ReasonLauncherLost || q.session == nil {
		return next, nil
	}
	pod := &corev1.Pod{}
	if err := r.kube.Get(ctx, client.ObjectKeyFromObject(q.session), pod); err != nil {
		return next, client.IgnoreNotFound(err)
	}
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name != v1alpha1.ContainerPi {
			continue
		}
		for _, ended := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if ended != nil && ended.Reason == "OOMKilled" && ended.FinishedAt.Sub(record.EndedAt) < kubeletDelay &&
				!ended.FinishedAt.Time.Before(record.StartedAt.Truncate(time.Second)) {
				next.message = "Pi's container ran out of memory; raise spec.pi.resources.limits.memory. " + next.message
				return next, nil
			}
		}
		if running := status.State.Running; running != nil && running.StartedAt.Time.Before(record.StartedAt) && time.Since(record.EndedAt).Abs() < kubeletDelay {
			q.recheck = kubeletDelay / 20
			return progress{}, nil
		}
	}
	return next, nil
}
