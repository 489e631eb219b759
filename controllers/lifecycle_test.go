package controllers_test

import (
	"fmt"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	bridge "github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/config"
)

func briefWakes(_ *manager, c *config.Config) { c.WakeWindow.Duration = 6 * time.Second }

var _ = Describe("A session's lifecycle:", func() {
	It("closing by the spec aborts the turn and removes the pod, and opening resumes", func() {
		createSession("s", "")
		createTurn("t", "s", "hang", "")
		awaitTurn("t", isRunning)
		changeSession("s", "state: Closed")
		awaitTurn("t", hasEnded(v1alpha1.TurnAborted, protocol.ReasonClosed))
		awaitSession("s", rests(v1alpha1.PhaseClosed))
		awaitNoPod("s")

		createTurn("later", "s", "hello", "")
		awaitTurn("later", waits(v1alpha1.ReasonSessionClosed))
		awaitNoPod("s")
		changeSession("s", "state: Open")
		awaitTurn("later", hasEnded(v1alpha1.TurnSucceeded, protocol.ReasonCompleted))
		awaitSession("s", isReady, hasCondition(v1alpha1.ConditionResumed, metav1.ConditionTrue, v1alpha1.ReasonResumed))
	})

	It("a close by the writer beats Open in the spec, until the open-at annotation", func() {
		startSession("s", "")
		request("s", v1alpha1.AnnotationOpenAt)
		awaitSession("s", HaveField("Status.LastHandledOpenAt", Not(BeEmpty())))
		daemon := attachDaemon("s")
		daemon.Prompt("hang")
		awaitTurn("s.1", isRunning)
		daemon.Send(&protocol.Close{Key: "close"})
		awaitTurn("s.1", hasEnded(v1alpha1.TurnAborted, protocol.ReasonClosed))
		awaitNoPod("s")
		session := awaitSession("s", rests(v1alpha1.PhaseClosed), HaveField("Status.ClosedByWriter", true))
		Expect(session.Generation).To(BeEquivalentTo(1))

		request("s", v1alpha1.AnnotationOpenAt)
		awaitSession("s", isReady, HaveField("Status.ClosedByWriter", false))
		Expect(kubelet.starts("s")).To(Equal(2))
	})

	DescribeTable("an archive is sealed, can be woken to be read, and takes no turn", func(archive func()) {
		restartManager(briefWakes)
		createSession("s", "")
		createTurn("t", "s", "hang", "")
		awaitTurn("t", isRunning)
		archive()
		awaitTurn("t", hasEnded(v1alpha1.TurnAborted, protocol.ReasonArchived))
		awaitSession("s", rests(v1alpha1.PhaseArchived))
		awaitNoPod("s")

		request("s", v1alpha1.AnnotationWakeAt)
		awaitSession("s", isReachable, rests(v1alpha1.PhaseArchived))
		Expect(asWriter("s").State(ctx)).To(And(HaveField("Sealed", true), HaveField("Pi.Phase", protocol.PiStopped)))
		createTurn("later", "s", "hello", "")
		awaitTurn("later", hasEnded(v1alpha1.TurnFailed, v1alpha1.ReasonSessionArchived))
		awaitNoPod("s")
	},
		Entry("by the spec", func() { changeSession("s", "state: Archived") }),
		Entry("by the writer", func() { Expect(asWriter("s").ArchiveSession(ctx)).Error().NotTo(HaveOccurred()) }),
	)

	It("one that is created closed gets no pod until it has to be sealed", func() {
		createSession("s", "state: Closed")
		awaitSession("s", rests(v1alpha1.PhaseClosed))
		Expect(kubelet.starts("s")).To(BeZero())
		changeSession("s", "state: Archived")
		awaitSession("s", rests(v1alpha1.PhaseArchived))
		awaitNoPod("s")
		Expect(kubelet.starts("s")).To(Equal(1))
	})

	It("only a session with no turn, dialog or writer suspends, and a PiTurn or a wake brings it back", func() {
		for _, name := range []string{"silent", "asking", "attached"} {
			startSession(name, "")
		}
		createTurn("silent", "silent", "hang", "")
		createTurn("asking", "asking", "dialog", "")
		attachDaemon("attached")
		awaitTurn("silent", isRunning)
		awaitTurn("asking", waits(v1alpha1.ReasonDialogOpen))
		// Deleting the PiTurns leaves only the bridges' word to keep the pods.
		remove[v1alpha1.PiTurn]("silent")
		remove[v1alpha1.PiTurn]("asking")
		for _, name := range []string{"silent", "asking", "attached"} {
			changeSession(name, "idleTimeout: 1s")
		}

		createSession("idle", "idleTimeout: 1s")
		awaitSession("idle", rests(v1alpha1.PhaseSuspended))
		Expect(exists[corev1.Pod]("idle")).To(BeFalse())
		restartManager()
		ask("idle", "hello")
		awaitSession("idle", rests(v1alpha1.PhaseSuspended), HaveField("Status.LastTurnNumber", BeEquivalentTo(1)))
		request("idle", v1alpha1.AnnotationWakeAt)
		awaitSession("idle", rests(v1alpha1.PhaseSuspended), HaveField("Status.LastHandledWakeAt", Not(BeEmpty())))
		Expect(kubelet.starts("idle")).To(Equal(3))

		for name, phase := range map[string]v1alpha1.SessionPhase{"silent": v1alpha1.PhaseRunning, "asking": v1alpha1.PhaseWaitingForInput, "attached": v1alpha1.PhaseIdle} {
			Expect(awaitSession(name).Status.Phase).To(Equal(phase))
			Expect(kubelet.starts(name)).To(Equal(1))
		}
	})

	It("a prompt that comes between the bridge's consent and the pod's deletion is not lost", func() {
		startSession("s", "")
		operator.fatal.Store(new(func(write string) bool { return write == "DELETE /api/v1/namespaces/"+namespace+"/pods/s" }))
		changeSession("s", "idleTimeout: 1s")
		Eventually(operator.dead.Load).Should(BeTrue())
		Expect(asWriter("s").State(ctx)).To(HaveField("Suspended", true))
		changeSession("s", "idleTimeout: 1h")
		createTurn("t", "s", "hello", "")
		restartManager()
		awaitTurn("t", hasEnded(v1alpha1.TurnSucceeded, protocol.ReasonCompleted))
		awaitSession("s", isReady, HaveField("Status.SuspendTime", BeNil()))
		Expect(kubelet.starts("s")).To(Equal(1))
	})

	It("a restored volume does not let an old writer back in", func() {
		startSession("s", "")
		attachDaemon("s").Detach()
		volume := kubelet.volume(await[corev1.PersistentVolumeClaim]("s").UID)
		whileClosed := func(do func()) {
			changeSession("s", "state: Closed")
			awaitSession("s", rests(v1alpha1.PhaseClosed))
			awaitNoPod("s")
			do()
			changeSession("s", "state: Open")
			awaitSession("s", isReady)
		}
		whileClosed(func() { Expect(os.CopyFS(volume+"-snapshot", os.DirFS(volume))).To(Succeed()) })
		attachDaemon("s").Detach()
		attachDaemon("s").Detach()
		awaitSession("s", HaveField("Status.Writer.Generation", BeEquivalentTo(3)))
		awaitEvent("WriterSuperseded")
		whileClosed(func() {
			Expect(os.RemoveAll(volume)).To(Succeed())
			Expect(os.Rename(volume+"-snapshot", volume)).To(Succeed())
		})
		_, err := asWriter("s").Attach(ctx, bridge.AttachOptions{Role: protocol.RoleWriter, Generation: 2})
		Expect(protocol.CodeOf(err)).To(Equal(protocol.CodeFenced))
	})
})

var _ = Describe("A change that needs a new pod", func() {
	DescribeTable("waits for the active turn, and holds for the next one", func(change func()) {
		create[corev1.ConfigMap]("settings", "data: {A: '1'}")
		createSession("s", "pi: {envFrom: [{configMapRef: {name: settings}}]}")
		createTurn("a", "s", "hang", "")
		createTurn("b", "s", "hello", "")
		awaitTurn("a", isRunning)
		change()
		awaitSession("s", isReady, hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonWaitingForIdle))
		Expect(awaitPod("s").DeletionTimestamp).To(BeNil())

		kubelet.frozen.Store(true)
		patch[v1alpha1.PiTurn]("a", "spec: {abort: true}")
		awaitTurn("a", hasEnded(v1alpha1.TurnAborted, protocol.ReasonAborted))
		awaitSession("s", isNotReady(v1alpha1.ReasonPodTerminating, "no other starts"))
		awaitTurn("b", waits(v1alpha1.ReasonSessionNotReady))
		Expect(kubelet.starts("s")).To(Equal(1))

		kubelet.sandbox("s").terminate()
		awaitTurn("b", hasEnded(v1alpha1.TurnSucceeded, protocol.ReasonCompleted))
		awaitSession("s", isReady, isUpToDate)
		Expect(kubelet.starts("s")).To(Equal(2))
	},
		Entry("in the spec", func() { changeSession("s", "pi: {thinking: high}") }),
		Entry("in a ConfigMap", func() { patch[corev1.ConfigMap]("settings", "data: {A: '2'}") }),
		Entry("in the operator", func() { restartManager(func(_ *manager, c *config.Config) { c.Bridge.Image = "bridge:2" }) }),
	)

	It("does not wait for an attached writer to leave, nor take a working pod away for one that can't start", func() {
		startSession("s", "")
		attachDaemon("s")
		changeSession("s", "pi: {envFrom: [{secretRef: {name: later}}]}")
		awaitSession("s", isReady, hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonReferenceNotFound))
		create[corev1.Secret]("later", "stringData: {LATER: here}")
		awaitSession("s", isReady, isUpToDate)
		Expect(kubelet.starts("s")).To(Equal(2))
	})
})

var _ = Describe("The manager", func() {
	It("writes nothing for frames, for reads, or when it starts again", func() {
		startSession("s", "")
		ask("s", "hello")
		daemon := attachDaemon("s")
		daemon.Prompt("deltas 100000 5")
		awaitTurn("s.2", isRunning, HaveField("Status.Entries.First", Not(BeEmpty())))
		awaitSession("s", HaveField("Status.MirroredTurnNumber", BeEquivalentTo(2)), HaveField("Status.Phase", v1alpha1.PhaseRunning))

		restartManager()
		// Another session's whole start shows that the manager has been at work meanwhile.
		startSession("other", "")
		for i := range 20 {
			daemon.Call(&protocol.Command{Key: protocol.Key(fmt.Sprint("read-", i)), Frame: []byte(`{"type":"get_state"}`)})
			daemon.Ack()
		}
		ask("other", "hello")
		Expect(operator.written("")).NotTo(ContainElement(MatchRegexp(`/s([-./]|$)`)))
		Expect(operator.written("POST /api/v1/namespaces/" + namespace + "/pods")).NotTo(BeEmpty())
	})
})
