package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

var _ = Describe("A session that can't start says why, and mends by itself:", func() {
	It("a missing Secret, then a missing key", func() {
		createSession("s", "pi: {env: [{name: KEY, valueFrom: {secretKeyRef: {name: provider, key: key}}}]}")
		awaitSession("s", isNotReady(v1alpha1.ReasonReferenceNotFound, `Secret "provider"`), HaveField("Status.Phase", v1alpha1.PhaseDegraded))
		create[corev1.Secret]("provider", "stringData: {other: x}")
		awaitSession("s", isNotReady(v1alpha1.ReasonReferenceNotFound, `key "key"`))
		patch[corev1.Secret]("provider", "stringData: {key: x}")
		awaitSession("s", isReady)
	})

	It("a bad image, with a PiTurn waiting", func() {
		createSession("s", "pi: {image: absent}")
		createTurn("t", "s", "hello", "")
		awaitSession("s", isNotReady("ImagePullBackOff", "absent"))
		awaitTurn("t", waits(v1alpha1.ReasonSessionNotReady, "absent"))
		changeSession("s", "pi: {image: null}")
		awaitTurn("t", hasEnded(v1alpha1.TurnSucceeded, protocol.ReasonCompleted))
	})

	It("an unknown model", func() {
		createSession("s", "pi: {image: "+realImage+", model: nobody/nothing}")
		awaitSession("s", isNotReady(string(protocol.ReasonPiExited), "nobody"))
		changeSession("s", realPi)
		awaitSession("s", isReady)
	})

	It("a setup step that fails, then one that hangs", func() {
		createSession("s", "pi: {setup: [{name: patch, command: [sh, -c, 'echo no such file >&2; exit 3']}]}")
		awaitSession("s", isNotReady(string(protocol.ReasonSetupFailed), `"patch"`, "no such file"))
		changeSession("s", "pi: {setup: [{name: slow, command: [sleep, '600']}]}")
		awaitSession("s", isUpToDate)
		changeSession("s", "pi: {setup: null}")
		awaitSession("s", isReady)
	})

	It("a claim that is not bound, and a pod that no node takes", func() {
		kubelet.idle.Store(true)
		createSession("s", "storage: {storageClassName: absent}, pod: {nodeSelector: {gpu: 'yes'}}")
		awaitSession("s", isNotReady(v1alpha1.ReasonVolumePending, "absent"))
		patchStatus[corev1.PersistentVolumeClaim]("s", "phase: Bound")
		patchStatus[corev1.Pod]("s", `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: 0/1 nodes match}]`)
		awaitSession("s", isNotReady("Unschedulable", "0/1 nodes match"))

		kubelet.idle.Store(false)
		changeSession("s", "pod: null")
		awaitSession("s", isReady)
	})

	It("a quota that is used up", func() {
		setQuota("pods: 0")
		createSession("s", "")
		awaitSession("s", isNotReady(v1alpha1.ReasonRequestRefused, "exceeded quota"))
		remove[corev1.ResourceQuota]("q")
		awaitSession("s", isReady)
	})

	It("a pod that the API server finds invalid", func() {
		createSession("s", "pod: {volumeMounts: [{name: absent, mountPath: /x}]}")
		awaitSession("s", isNotReady(v1alpha1.ReasonInvalidSpec, "absent"), hasCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonInvalidSpec))
		changeSession("s", "pod: null")
		Expect(awaitSession("s", isReady).Status.Conditions).NotTo(ContainElement(HaveField("Type", v1alpha1.ConditionStalled)))
	})
})

var _ = Describe("In the middle of a turn,", func() {
	var before *v1alpha1.PiSession
	BeforeEach(func() {
		createSession("s", "")
		createTurn("t", "s", "hang", "")
		awaitTurn("t", isRunning)
		before = awaitSession("s", HaveField("Status.Phase", v1alpha1.PhaseRunning))
	})

	It("an evicted pod is replaced on the same volume, and the turn fails once", func() {
		kubelet.sandbox("s").evict()
		awaitTurn("t", hasCondition(v1alpha1.ConditionFailed, metav1.ConditionTrue, v1alpha1.ReasonEvicted, "low on memory"))
		after := awaitSession("s", isReady, isReachable, isUpToDate, HaveField("Status.Phase", v1alpha1.PhaseIdle),
			hasCondition(v1alpha1.ConditionResumed, metav1.ConditionTrue, v1alpha1.ReasonResumed))
		Expect(after.Status.Bridge.ID).To(Equal(before.Status.Bridge.ID))
		Expect(after.Status.Bridge.Incarnation).To(BeNumerically(">", before.Status.Bridge.Incarnation))
		Expect(after.Status.ActiveTurn).To(BeNil())
		Expect(asWriter("s").State(ctx)).To(HaveField("EndedTurns", BeEquivalentTo(1)))
		for _, reason := range []string{v1alpha1.ReasonPodFailed, "PiLost", v1alpha1.ReasonResumed, v1alpha1.ReasonEvicted} {
			awaitEvent(reason)
		}
	})

	It("a container that is killed whole for its memory fails the turn with that cause", func() {
		Expect(kubelet.sandbox("s").launcher.Load().Process.Kill()).To(Succeed())
		pod := awaitPod("s")
		killed := client.MergeFrom(pod.DeepCopy())
		pod.Status.ContainerStatuses[1].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137, FinishedAt: metav1.Now()}}
		Expect(kube.Status().Patch(ctx, pod, killed)).To(Succeed())
		awaitTurn("t", hasCondition(v1alpha1.ConditionFailed, metav1.ConditionTrue, string(protocol.ReasonOutOfMemory), "out of memory"))
	})

	It("a bridge out of reach is reported, and nothing is guessed or replaced", func() {
		kubelet.partition(true)
		changeSession("s", "pi: {args: [--approve]}")
		patch[v1alpha1.PiTurn]("t", "spec: {abort: true}")
		awaitSession("s", isNotReady(v1alpha1.ReasonBridgeUnreachable))
		awaitTurn("t", waits(v1alpha1.ReasonBridgeUnreachable), HaveField("Status.Phase", v1alpha1.TurnRunning))

		awaitPod("s", HaveField("DeletionTimestamp", BeNil()))
		patchStatus[corev1.Pod]("s", `conditions: [{type: Ready, status: "False"}, {type: ContainersReady, status: "True"}]`)
		awaitSession("s", isNotReady(v1alpha1.ReasonNodeUnreachable, "out-of-service"))
		Expect(operator.written("DELETE")).To(BeEmpty())

		kubelet.partition(false)
		awaitTurn("t", hasEnded(v1alpha1.TurnAborted, protocol.ReasonAborted))
		awaitSession("s", isReady, isUpToDate)
	})

	It("a volume that is replaced fails the turn, which is not run again", func() {
		operator.stop()
		kubelet.sandbox("s").evict()
		awaitPod("s", HaveField("Status.Phase", corev1.PodFailed))
		remove[corev1.Pod]("s")
		remove[corev1.PersistentVolumeClaim]("s")
		patch[corev1.PersistentVolumeClaim]("s", "metadata: {finalizers: null}")
		restartManager()
		awaitTurn("t", hasEnded(v1alpha1.TurnFailed, v1alpha1.ReasonTurnLost))
		awaitEvent("VolumeReplaced")
		Expect(asWriter("s").State(ctx)).To(HaveField("LastTurn", BeZero()))
	})
})
