package pisession

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/controllers/internal/egress"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type change func(*facts)

// idleFacts describes an open session whose Pi has been idle for an hour, after the changes.
func idleFacts(changes ...change) *facts {
	f := &facts{now: noon, session: &v1alpha1.PiSession{}, pod: &corev1.Pod{}, wanted: &corev1.Pod{}}
	f.session.Spec.State = v1alpha1.SessionOpen
	egress.Annotate(f.pod, nil)
	f.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: v1alpha1.ContainerPi, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	f.bridge.State = &protocol.State{
		Lifecycle: protocol.LifecycleOpen, Settings: f.settings(), Pi: protocol.Pi{Phase: protocol.PiRunning}, IdleSince: noon.Add(-time.Hour),
	}
	for _, change := range changes {
		change(f)
	}
	return f
}

func idleTimeout(d time.Duration) change {
	return func(f *facts) { f.session.Spec.IdleTimeout = &metav1.Duration{Duration: d} }
}

func outdated(f *facts) {
	metav1.SetMetaDataAnnotation(&f.wanted.ObjectMeta, children.AnnotationRevision, "new")
}
func unreachable(f *facts)  { f.bridge.State = nil }
func noPod(f *facts)        { f.pod, f.bridge.State = nil, nil }
func needed(f *facts)       { f.needed = true }
func attached(f *facts)     { f.bridge.State.Writer.Connected = true }
func busy(f *facts)         { f.bridge.State.IdleSince = time.Time{} }
func consented(f *facts)    { f.bridge.State.Suspended = true }
func suspended(f *facts)    { f.session.Status.SuspendTime = &metav1.Time{Time: noon} }
func piNotRunning(f *facts) { f.pod.Status.ContainerStatuses = nil }
func failedPod(f *facts)    { f.pod.Status.Phase, f.bridge.State = corev1.PodFailed, nil }

func TestDecide(t *testing.T) {
	expired, waiting := idleTimeout(time.Minute), plan{step: wait}
	for name, test := range map[string]struct {
		changes []change
		want    plan
	}{
		"a steady session is left alone":              {nil, waiting},
		"an idle one is looked at when its time ends": {[]change{idleTimeout(3 * time.Hour)}, plan{step: wait, recheck: noon.Add(2 * time.Hour)}},
		"and then retired":                            {[]change{expired}, plan{step: retirePod, cause: causeIdle}},
		"unless a writer is attached":                 {[]change{expired, attached}, waiting},
		"or it compacts":                              {[]change{expired, busy}, waiting},
		"or a PiTurn waits":                           {[]change{expired, needed}, waiting},
		"or its Pi can't start":                       {[]change{expired, func(f *facts) { f.bridge.State.Pi.Phase = protocol.PiCrashLoop }}, waiting},
		"idleness counts from when the writer left": {
			[]change{expired, func(f *facts) { f.bridge.State.Writer.Since = noon }}, plan{step: wait, recheck: noon.Add(time.Minute)}},
		"a suspension that was cut short is finished": {[]change{expired, consented, busy}, plan{step: retirePod, cause: causeIdle}},
		"or cancelled if the pod is needed":           {[]change{expired, consented, needed}, plan{step: cancelSuspend}},

		"a suspended session stays so":             {[]change{expired, noPod, suspended}, waiting},
		"until it is needed":                       {[]change{expired, noPod, suspended, needed}, plan{step: createPod}},
		"or has no idle timeout any more":          {[]change{noPod, suspended}, plan{step: createPod}},
		"no pod is made while something blocks it": {[]change{noPod, func(f *facts) { f.wanted = nil }}, waiting},
		"a sealed volume beats Open":               {[]change{noPod, func(f *facts) { f.session.Status.State = v1alpha1.SessionArchived }}, waiting},

		"an outdated pod goes though a writer and a PiTurn wait": {[]change{outdated, attached, needed}, plan{step: retirePod, cause: causeOutdated}},
		"but not during work":                 {[]change{outdated, busy}, waiting},
		"nor while Pi may be at work unseen":  {[]change{outdated, unreachable}, waiting},
		"it goes at once if Pi never started": {[]change{outdated, unreachable, piNotRunning}, plan{step: deletePod, cause: causeOutdated}},
		"a failed pod is replaced":            {[]change{failedPod}, plan{step: deletePod, cause: causeFailed}},
		"but not in a tight loop": {
			[]change{failedPod, func(f *facts) { f.pod.CreationTimestamp.Time = noon }}, plan{step: wait, recheck: noon.Add(failedPodAge)}},

		"a bridge below the known generation is told": {[]change{func(f *facts) { f.session.Status.Writer.Generation = 3 }}, plan{step: sendSettings}},
		"one that has reached it is not": {
			[]change{func(f *facts) { f.session.Status.Writer.Generation, f.bridge.State.Writer.Generation = 3, 3 }}, waiting},
		"a close reaches a pod that is draining": {
			[]change{func(f *facts) { f.session.Spec.State, f.pod.DeletionTimestamp = v1alpha1.SessionClosed, &metav1.Time{} }}, plan{step: sendSettings}},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(decide(idleFacts(test.changes...))).To(Equal(test.want)) })
	}
}

func TestAPodThatOutstaysItsGracePeriodInSilenceIsPutDownToItsNode(t *testing.T) {
	g := NewWithT(t)
	f := idleFacts(unreachable, func(f *facts) { f.pod.DeletionTimestamp = &metav1.Time{Time: noon} })
	g.Expect(diagnose(f).reason).To(Equal(v1alpha1.ReasonPodTerminating))
	f.now = f.recheck
	g.Expect(diagnose(f).reason).To(Equal(v1alpha1.ReasonNodeUnreachable))
	g.Expect(decide(f).step).To(Equal(wait))
}

func TestTroubleWithHistoryLeavesReadyAlone(t *testing.T) {
	f := idleFacts(func(f *facts) {
		f.bridge.State.History.Status, f.bridge.State.Pi.Resumed = protocol.HistoryFailed, true
	})
	f.setConditions()
	has := func(kind string, status metav1.ConditionStatus) OmegaMatcher {
		return ContainElement(And(HaveField("Type", kind), HaveField("Status", status)))
	}
	NewWithT(t).Expect(f.session.Status.Conditions).To(And(has(v1alpha1.ConditionHistorySynced, metav1.ConditionFalse),
		has(v1alpha1.ConditionReady, metav1.ConditionTrue), has(v1alpha1.ConditionResumed, metav1.ConditionTrue)))
}

func TestAFullJournalSaysHowToMakeRoom(t *testing.T) {
	for cause, advice := range map[protocol.FullCause]string{protocol.FullMaxSize: "spec.journal.maxSize", protocol.FullVolume: "spec.storage.size"} {
		f := idleFacts(func(f *facts) { f.bridge.State.Journal.Full = cause })
		f.setConditions()
		NewWithT(t).Expect(f.session.Status).To(And(HaveField("Phase", v1alpha1.PhaseDegraded),
			HaveField("Conditions", ContainElement(And(HaveField("Type", v1alpha1.ConditionJournalHealthy), HaveField("Message", ContainSubstring(advice)))))))
	}
}

func TestThePullOfPisImageIsNotTakenForPisStart(t *testing.T) {
	f := idleFacts()
	f.bridge.State.Pi.Phase = protocol.PiStopped
	NewWithT(t).Expect(diagnose(f).reason).To(Equal(v1alpha1.ReasonPiStarting))

	f.pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}
	NewWithT(t).Expect(diagnose(f).reason).To(Equal(v1alpha1.ReasonPodStarting))
}

func pendingOn(container, reason string) change {
	return func(f *facts) {
		f.pod.Status.Phase = corev1.PodPending
		waiting := corev1.ContainerStatus{Name: container, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}
		f.pod.Status.ContainerStatuses = append([]corev1.ContainerStatus{waiting}, f.pod.Status.ContainerStatuses...)
	}
}

func TestReadyWaitsForAPendingPodUnlessItIsStuck(t *testing.T) {
	for name, c := range map[string]struct {
		pod    change
		phase  v1alpha1.SessionPhase
		reason string
	}{
		"Pi's container is not reported yet": {pendingOn(v1alpha1.ContainerPi, "PodInitializing"), v1alpha1.PhaseStarting, v1alpha1.ReasonPodStarting},
		"another is being created":           {pendingOn("proxy", "ContainerCreating"), v1alpha1.PhaseStarting, v1alpha1.ReasonPodStarting},
		"another can't start":                {pendingOn("proxy", "ImagePullBackOff"), v1alpha1.PhaseIdle, v1alpha1.ReasonPiRunning},
	} {
		f := idleFacts(c.pod)
		f.setConditions()
		NewWithT(t).Expect(f.session.Status).To(And(HaveField("Phase", c.phase),
			HaveField("Conditions", ContainElement(And(HaveField("Type", v1alpha1.ConditionReady), HaveField("Reason", c.reason))))), name)
	}
}

func TestAResumeInAPendingPodIsToldOnce(t *testing.T) {
	var before v1alpha1.PiSessionStatus
	var reasons []string
	for _, f := range []*facts{idleFacts(pendingOn(v1alpha1.ContainerPi, "PodInitializing")), idleFacts()} {
		f.bridge.State.Pi.Resumed, f.session.Status.Pi.Process = true, 2
		f.setConditions()
		for _, event := range eventsFor(&before, &f.session.Status, f.bridge.State) {
			reasons = append(reasons, event.reason)
		}
		before = f.session.Status
	}
	NewWithT(t).Expect(reasons).To(Equal([]string{v1alpha1.ReasonResumed}))
}

func TestAnUnboundClaimIsBlamedOnlyIfNothingElseKeepsThePodFromANode(t *testing.T) {
	for message, reason := range map[string]string{
		"": v1alpha1.ReasonVolumePending,
		"0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.":           v1alpha1.ReasonVolumePending,
		"0/3 nodes are available: 3 node(s) didn't find available persistent volumes to bind.": v1alpha1.ReasonVolumePending,
		"0/3 nodes are available: 3 node(s) did not have enough free storage.":                 v1alpha1.ReasonVolumePending,
		`running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded`:   v1alpha1.ReasonVolumePending,
		"0/3 nodes are available: 3 Insufficient memory.":                                      corev1.PodReasonUnschedulable,
		`0/3 nodes are available: persistentvolumeclaim "workspace" not found.`:                corev1.PodReasonUnschedulable,
	} {
		f := idleFacts(unreachable, piNotRunning)
		f.claim = &corev1.PersistentVolumeClaim{}
		if message != "" {
			f.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: message}}
		}
		NewWithT(t).Expect(diagnose(f).reason).To(Equal(reason), message)
	}
}
