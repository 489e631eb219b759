package pisession

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// statusAfter returns the status that a reconcile makes of the facts.
func statusAfter(changes ...change) v1alpha1.PiSessionStatus {
	f := idleFacts(changes...)
	f.updateStatus(time.Minute)
	f.setConditions()
	return f.session.Status
}

func isFalse(kind, reason, message string) OmegaMatcher {
	return HaveField("Conditions", ContainElement(And(
		HaveField("Type", kind), HaveField("Status", metav1.ConditionFalse), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))))
}

func volume(usedMiB int64, space protocol.Space) change {
	return func(f *facts) {
		f.bridge.State.Volume = protocol.Volume{CapacityBytes: 1000 << 20, UsedBytes: usedMiB << 20, Space: space}
	}
}

var build = protocol.Job{PID: 7, Command: "make TOKEN=secret", Since: noon}

func building(f *facts) {
	busy(f)
	f.bridge.State.Background, f.bridge.State.BackgroundUntil = []protocol.Job{build}, noon.Add(time.Hour)
}

func unlinked(since, started time.Duration) change {
	return func(f *facts) {
		f.bridge.State.Pi = protocol.Pi{Phase: protocol.PiStopped, UnlinkedSince: noon.Add(-since)}
		f.pod.Status.ContainerStatuses[0].State.Running.StartedAt.Time = noon.Add(-started)
	}
}

// bridgeDown is a pod in which kubelet went on to Pi's container, and found no launcher for it.
func bridgeDown(reason string, last *corev1.ContainerStateTerminated) change {
	waiting := func(name, reason string, last *corev1.ContainerStateTerminated) corev1.ContainerStatus {
		return corev1.ContainerStatus{
			Name: name, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}},
			LastTerminationState: corev1.ContainerState{Terminated: last},
		}
	}
	return func(f *facts) {
		f.bridge.State = nil
		f.pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			waiting(v1alpha1.ContainerPi, "CrashLoopBackOff", &corev1.ContainerStateTerminated{Reason: "StartError"}),
			waiting(v1alpha1.ContainerBridge, reason, last),
		}
	}
}

// piFailedToStart is a pod whose bridge has run since noon.
func piFailedToStart(at time.Time) change {
	return func(f *facts) {
		f.bridge.State.Pi = protocol.Pi{Phase: protocol.PiStopped}
		f.pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: v1alpha1.ContainerBridge, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(noon)}}},
			{
				Name: v1alpha1.ContainerPi, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "StartError", FinishedAt: metav1.NewTime(at)}},
			},
		}
	}
}

func evicted(f *facts) {
	failedPod(f)
	f.pod.Status.Reason, f.pod.Status.Message = "Evicted", "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "
}

func TestEachConditionNamesThePresentCause(t *testing.T) {
	const ready = v1alpha1.ConditionReady
	takesPrompts := HaveField("Phase", v1alpha1.PhaseIdle)
	starting := func(f *facts) { f.bridge.State.Pi.Phase = protocol.PiStarting }
	crashing := func(f *facts) {
		f.bridge.State.Pi = protocol.Pi{Phase: protocol.PiCrashLoop, LastExit: &protocol.Exit{Reason: protocol.ReasonPiExited, Message: "ENOSPC"}}
	}
	omitting := func(f *facts) {
		f.bridge.State.Pi.Omissions = []protocol.Omission{{Reason: "LFSFilesMissing", Message: "No LFS"}, {Reason: v1alpha1.ReasonProjectNotTrusted, Message: "No trust"}}
	}
	for name, test := range map[string]struct {
		changes []change
		want    OmegaMatcher
	}{
		"a full journal that holds up Pi's start": {
			[]change{starting, func(f *facts) { f.bridge.State.Journal.Full = protocol.FullMaxSize }}, isFalse(ready, v1alpha1.ReasonJournalFull, "maxSize")},
		"a volume that is nearly full": {
			[]change{volume(950, protocol.SpaceLow)}, And(takesPrompts, isFalse(v1alpha1.ConditionVolumeHealthy, v1alpha1.ReasonVolumeLow, "storage.size"))},
		"a full one": {
			[]change{volume(1000, protocol.SpaceFull)}, And(takesPrompts, isFalse(v1alpha1.ConditionVolumeHealthy, v1alpha1.ReasonVolumeFull, "storage.size"))},
		"a full one on which Pi can't start": {[]change{volume(1000, protocol.SpaceFull), crashing}, isFalse(ready, v1alpha1.ReasonVolumeFull, "ENOSPC")},
		"a bridge that does not measure it": {
			nil, And(HaveField("Volume", BeNil()), HaveField("Conditions", Not(ContainElement(HaveField("Type", v1alpha1.ConditionVolumeHealthy)))))},
		"omissions": {
			[]change{omitting}, And(takesPrompts, isFalse(v1alpha1.ConditionFullyPrepared, v1alpha1.ReasonProjectNotTrusted, "No trust. No LFS"))},
		"a launcher that never links":       {[]change{unlinked(time.Hour, time.Minute)}, isFalse(ready, v1alpha1.ReasonLauncherUnlinked, "socket")},
		"one that starts after a long pull": {[]change{unlinked(time.Hour, time.Second)}, isFalse(ready, v1alpha1.ReasonPiStarting, "")},
		"a change that waits for a job":     {[]change{outdated, building}, isFalse(v1alpha1.ConditionUpToDate, v1alpha1.ReasonWaitingForBackground, "close and open")},
		"a bridge with no image":            {[]change{bridgeDown("ImagePullBackOff", nil)}, isFalse(ready, "ImagePullBackOff", "Container bridge")},
		"one that ends before its hook": {
			[]change{bridgeDown("PostStartHookError", &corev1.ContainerStateTerminated{Message: "no journal"})}, isFalse(ready, "PostStartHookError", "no journal")},
		"one that came late":               {[]change{piFailedToStart(noon.Add(-time.Second))}, isFalse(ready, v1alpha1.ReasonPodStarting, "late")},
		"a container that fails beside it": {[]change{piFailedToStart(noon.Add(time.Second))}, isFalse(ready, "CrashLoopBackOff", "StartError")},
		"an eviction": {
			[]change{evicted}, And(isFalse(ready, v1alpha1.ReasonPodFailed, "raise ephemeral-storage"), HaveField("LastEviction.Message", ContainSubstring("1Gi")))},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(statusAfter(test.changes...)).To(test.want) })
	}
}

func TestOnlyAMarkedChangeOfTheVolumeIsNews(t *testing.T) {
	g := NewWithT(t)
	before := statusAfter(volume(880, ""))
	again := func(next change) v1alpha1.PiSessionStatus {
		return statusAfter(func(f *facts) { f.session.Status = *before.DeepCopy() }, next)
	}
	g.Expect(before.Volume.Used.String()).To(Equal("880Mi"))
	g.Expect(worthWriting(before, again(volume(899, "")))).To(BeFalse())
	g.Expect(worthWriting(before, again(volume(901, protocol.SpaceLow)))).To(BeTrue())
	g.Expect(worthWriting(before, again(volume(100, "")))).To(BeTrue())
}

func TestAJobIsToldOfOnlyIfSomethingEndedIt(t *testing.T) {
	g := NewWithT(t)
	before := statusAfter(building)
	g.Expect(before.Background).To(ConsistOf(HaveField("Command", "make")))
	after, lost := statusAfter(), &protocol.State{Pi: protocol.Pi{LastExit: &protocol.Exit{Reason: protocol.ReasonClosed, EndedJobs: []protocol.Job{build}}}}

	g.Expect(eventsFor(&before, &after, &protocol.State{})).To(BeEmpty())
	g.Expect(eventsFor(&before, &after, lost)).To(ConsistOf(sessionEvent{corev1.EventTypeWarning, "BackgroundEnded", "Work in the background was ended with Pi (Closed): make (pid 7)"}))
	g.Expect(eventsFor(&after, &after, lost)).To(BeEmpty())
	g.Expect(eventsFor(&before, &after, nil)).To(HaveLen(1))
	g.Expect(eventsFor(&before, &before, nil)).To(BeEmpty())
}

func TestAModelsSilenceIsShownAndToldOnce(t *testing.T) {
	g := NewWithT(t)
	before, silent := statusAfter(), statusAfter(func(f *facts) { f.bridge.State.ModelSilentSince = noon })
	g.Expect(silent.ModelSilentSince.Time).To(BeTemporally("==", noon))
	g.Expect(eventsFor(&before, &silent, nil)).To(ConsistOf(sessionEvent{corev1.EventTypeWarning, "ModelSilent", "The model has sent nothing since 2030-01-01T12:00:00Z"}))
	g.Expect(eventsFor(&silent, &silent, nil)).To(BeEmpty())
}
