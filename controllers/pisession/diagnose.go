package pisession

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

const (
	// bridgeStartTime is how long a running bridge may stay silent before that is news.
	bridgeStartTime = 30 * time.Second
	// linkTime is how long Pi's container may run with no link to the bridge before that is news.
	linkTime = 30 * time.Second
	// stopSlack is how long after the end of its grace period a pod should be gone.
	stopSlack = 30 * time.Second
)

// diagnose returns why an open session takes no prompt, or nil if it does. The first cause wins.
func diagnose(f *facts) *problem {
	bridge := f.bridge.State
	switch {
	case f.pod == nil:
		return cmp.Or(f.blocked, routinef(v1alpha1.ReasonPodStarting, "The pod is about to be created"))
	case f.terminating():
		return diagnoseTermination(f)
	case hasEnded(f.pod):
		return podEnded(f.pod)
	case bridge == nil:
		return cmp.Or(diagnosePod(f), diagnoseUnreachable(f))
	case f.awaitsHistory():
		return diagnoseFork(f)
	case bridge.Pi.Phase != protocol.PiRunning:
		return cmp.Or(diagnoseLateBridge(f.pod), diagnoseContainer(f.pod, v1alpha1.ContainerPi), diagnoseContainer(f.pod, v1alpha1.ContainerKeys),
			diagnoseServices(f), diagnoseLink(f), diagnoseJournal(bridge.Journal), diagnosePull(f.pod, bridge), diagnosePi(bridge))
	case bridge.Suspended || bridge.ShuttingDown || bridge.Lifecycle != protocol.LifecycleOpen:
		return routinef(v1alpha1.ReasonPiStopping, "Pi is stopping")
	default:
		return cmp.Or(diagnoseContainer(f.pod, v1alpha1.ContainerKeys), diagnoseLink(f), diagnoseJournal(bridge.Journal), diagnosePending(f.pod))
	}
}

// diagnosePending covers the time in which Pi answers and kubelet has yet to report so, since kubectl port-forward
// refuses a Pending pod. Another container that can't start keeps the pod Pending for good, and is not waited for.
func diagnosePending(pod *corev1.Pod) *problem {
	stuck := func(status corev1.ContainerStatus) bool { return diagnoseContainer(pod, status.Name) != nil }
	if pod.Status.Phase != corev1.PodPending || slices.ContainsFunc(pod.Status.ContainerStatuses, stuck) {
		return nil
	}
	return routinef(v1alpha1.ReasonPodStarting, "Pi is running, and kubelet has yet to report the pod as running")
}

func diagnoseTermination(f *facts) *problem {
	overdue := f.pod.DeletionTimestamp.Add(stopSlack)
	silentAndOverdue := f.bridge.State == nil && !f.now.Before(overdue) && len(f.pod.Finalizers) == 0
	if nodeLost(f.pod) || silentAndOverdue {
		return nodeUnreachable(f.pod)
	}
	if f.now.Before(overdue) {
		f.recheckAt(overdue)
	}
	if len(f.pod.Finalizers) > 0 {
		return routinef(v1alpha1.ReasonPodTerminating, "The pod is terminating and has the finalizers %v; no other starts until it has gone", f.pod.Finalizers)
	}
	if f.draining() {
		return routinef(v1alpha1.ReasonPodTerminating, "The pod is terminating and waits for the work in flight; no other starts until it has gone")
	}
	return routinef(v1alpha1.ReasonPodTerminating, "The pod is terminating; no other starts until it has gone")
}

// nodeLost recognises the node controller's work: it marks a pod unready without touching the
// conditions that kubelet derives that from.
func nodeLost(pod *corev1.Pod) bool {
	ready := podCondition(pod, corev1.PodReady)
	return ready.Status == corev1.ConditionFalse && ready.Reason != "ReadinessGatesNotReady" &&
		podCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue
}

func nodeUnreachable(pod *corev1.Pod) *problem {
	return problemf(v1alpha1.ReasonNodeUnreachable,
		"Node %q does not report on the pod, which may still be running, so it is not replaced. If the node is down for good, delete it or taint it node.kubernetes.io/out-of-service",
		pod.Spec.NodeName)
}

func podEnded(pod *corev1.Pod) *problem {
	if pod.Status.Reason == v1alpha1.ReasonEvicted {
		return problemf(v1alpha1.ReasonPodFailed, "%s The pod is replaced on the same volume", explainEviction(pod))
	}
	return problemf(v1alpha1.ReasonPodFailed, "The pod ended (%s) and is replaced on the same volume. %s", cmp.Or(pod.Status.Reason, string(pod.Status.Phase)), pod.Status.Message)
}

// explainEviction reads kubelet's message, since nothing else names the resource.
func explainEviction(pod *corev1.Pod) string {
	message := "Kubelet evicted the pod: " + strings.TrimRight(pod.Status.Message, ". ") + "."
	if strings.Contains(message, "ephemeral") {
		message += " Keep large files in the workspace, not in /tmp, or raise ephemeral-storage in spec.pi.resources."
	}
	return message
}

func diagnosePod(f *facts) *problem {
	scheduled := podCondition(f.pod, corev1.PodScheduled)
	switch {
	case nodeLost(f.pod):
		return nodeUnreachable(f.pod)
	case f.claim != nil && f.claim.Status.Phase != corev1.ClaimBound && f.pod.Spec.NodeName == "" && waitsForVolume(scheduled):
		class := "with no storage class"
		if name := f.claim.Spec.StorageClassName; name != nil && *name != "" {
			class = "of storage class " + *name
		}
		return routinef(v1alpha1.ReasonVolumePending, "%s, %s, is not bound yet. %s", describe(f.claim), class, scheduled.Message)
	case scheduled.Status == corev1.ConditionFalse:
		return routinef(cmp.Or(scheduled.Reason, corev1.PodReasonUnschedulable), "The pod has no node yet: %s", scheduled.Message)
	default:
		return cmp.Or(diagnoseContainer(f.pod, v1alpha1.ContainerBridge), diagnoseContainer(f.pod, v1alpha1.ContainerKeys))
	}
}

// waitsForVolume reads the scheduler's message. Most classes bind a claim only once its pod has a node,
// so an unbound claim is as often the effect of an unschedulable pod as its cause.
func waitsForVolume(scheduled corev1.PodCondition) bool {
	return scheduled.Status != corev1.ConditionFalse || volumeTrouble.MatchString(scheduled.Message)
}

var volumeTrouble = regexp.MustCompile(`unbound immediate|volumes to bind|free storage|VolumeBinding`)

// afterAnEnd are the reasons for which a container's last words say more than kubelet's. A bridge that ends as it
// starts takes its hook with it.
var afterAnEnd = []string{"CrashLoopBackOff", "PostStartHookError"}

// diagnoseContainer passes on kubelet's reason for not running a container.
func diagnoseContainer(pod *corev1.Pod, name string) *problem {
	status := containerStatus(pod, name)
	waiting := status.State.Waiting
	if waiting == nil || slices.Contains([]string{"", "PodInitializing", "ContainerCreating"}, waiting.Reason) {
		return nil
	}
	if last := status.LastTerminationState.Terminated; last != nil && slices.Contains(afterAnEnd, waiting.Reason) {
		return problemf(waiting.Reason, "Container %s keeps ending, last with status %d (%s). %s", name, last.ExitCode, last.Reason, last.Message)
	}
	return problemf(waiting.Reason, "Container %s can't start: %s", name, waiting.Message)
}

// diagnoseLateBridge covers kubelet's back-off from Pi's container, which had no launcher while the bridge could not start.
func diagnoseLateBridge(pod *corev1.Pod) *problem {
	bridge, last := containerStatus(pod, v1alpha1.ContainerBridge).State.Running, lastPiExit(pod)
	if bridge == nil || last == nil || containerStatus(pod, v1alpha1.ContainerPi).State.Running != nil {
		return nil
	}
	if last.Reason != "StartError" || !last.FinishedAt.Before(&bridge.StartedAt) {
		return nil
	}
	return routinef(v1alpha1.ReasonPodStarting, "The bridge has started late, and kubelet tries Pi's container again within five minutes")
}

// diagnosePull covers the time in which the bridge is up and kubelet has yet to start Pi's container.
func diagnosePull(pod *corev1.Pod, bridge *protocol.State) *problem {
	if bridge.Pi.Phase != protocol.PiStopped || containerStatus(pod, v1alpha1.ContainerPi).State.Waiting == nil {
		return nil
	}
	return routinef(v1alpha1.ReasonPodStarting, "Kubelet is pulling Pi's image or creating its container")
}

func diagnoseUnreachable(f *facts) *problem {
	running := containerStatus(f.pod, v1alpha1.ContainerBridge).State.Running
	if running != nil && f.bridge.Failure != "" {
		due := running.StartedAt.Add(bridgeStartTime)
		if f.bridge.Lost || !f.now.Before(due) {
			return problemf(v1alpha1.ReasonBridgeUnreachable, "The manager can't reach the bridge, so this status may be out of date: %s", f.bridge.Failure)
		}
		f.recheckAt(due)
	}
	return cmp.Or(f.blocked, routinef(v1alpha1.ReasonPodStarting, "The pod is starting, or its images are being pulled; if that takes long, see: kubectl describe pod %s", f.pod.Name))
}

// diagnoseLink covers a launcher that runs and does not reach the bridge's socket.
func diagnoseLink(f *facts) *problem {
	running, since := containerStatus(f.pod, v1alpha1.ContainerPi).State.Running, f.bridge.State.Pi.UnlinkedSince
	if running == nil || since.IsZero() {
		return nil
	}
	if running.StartedAt.After(since) {
		since = running.StartedAt.Time
	}
	if due := since.Add(linkTime); f.now.Before(due) {
		f.recheckAt(due)
		return nil
	}
	return problemf(v1alpha1.ReasonLauncherUnlinked,
		"Pi's container runs, but has not connected to the bridge. The pod's runtime must let its two containers share a unix socket and file locks; see: kubectl logs %s", f.pod.Name)
}

func diagnosePi(bridge *protocol.State) *problem {
	pi := bridge.Pi
	switch exit := pi.LastExit; {
	// The cause stands through later attempts, so that the condition does not flap.
	case exit != nil && !exit.Expected && (pi.Phase == protocol.PiCrashLoop || pi.Failures > 1):
		if bridge.Volume.Space == protocol.SpaceFull {
			return problemf(v1alpha1.ReasonVolumeFull, "The volume is full, and Pi can't start; raise spec.storage.size. Pi's last start ended with: %s", exit.Message)
		}
		if exit.Step != "" {
			return problemf(string(exit.Reason), "Pi can't start because step %q failed: %s", exit.Step, exit.Message)
		}
		return problemf(string(exit.Reason), "Pi can't start: %s", exit.Message)
	case pi.Phase == protocol.PiStopping:
		return routinef(v1alpha1.ReasonPiStopping, "Pi is stopping")
	case pi.Step != "":
		return routinef(v1alpha1.ReasonPiStarting, "Running step %q before Pi starts", pi.Step)
	default:
		return routinef(v1alpha1.ReasonPiStarting, "Pi is starting")
	}
}

func diagnoseJournal(journal protocol.Journal) *problem {
	switch journal.Full {
	case "":
		return nil
	case protocol.FullVolume:
		return problemf(v1alpha1.ReasonJournalFull, "The volume is full, so Pi waits; raise spec.storage.size or free some of the workspace")
	default:
		return problemf(v1alpha1.ReasonJournalFull, "The journal is full, so Pi waits; let the writer acknowledge, disconnect it with kubectl pi fence, or raise spec.journal.maxSize")
	}
}

// diagnoseVolume gives no figures, which would make each of their changes a change of the condition.
func diagnoseVolume(volume protocol.Volume) *problem {
	const advice = "have Pi delete files, or raise spec.storage.size"
	switch volume.Space {
	case protocol.SpaceLow:
		return problemf(v1alpha1.ReasonVolumeLow, "The volume is nearly full; %s", advice)
	case protocol.SpaceFull:
		return problemf(v1alpha1.ReasonVolumeFull, "The volume is full; %s", advice)
	default:
		return nil
	}
}

// diagnoseOmissions puts trust first, since that one waits for the user's decision.
func diagnoseOmissions(omissions []protocol.Omission) *problem {
	if len(omissions) == 0 {
		return nil
	}
	var reason string
	var messages []string
	for _, omission := range omissions {
		if omission.Reason == v1alpha1.ReasonProjectNotTrusted {
			reason, messages = omission.Reason, slices.Insert(messages, 0, omission.Message)
		} else {
			reason, messages = cmp.Or(reason, omission.Reason), append(messages, omission.Message)
		}
	}
	return problemf(reason, "%s", strings.Join(messages, ". "))
}

// containerStatus goes by name, since webhooks add containers in any place.
func containerStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}
