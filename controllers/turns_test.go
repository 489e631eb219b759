package controllers_test

import (
	"fmt"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/mockmodel"
	"github.com/pi-operator/pi-operator/test/testenv"
)

var hasSucceeded = hasEnded(v1alpha1.TurnSucceeded, protocol.ReasonCompleted)

func realPiWith(extensions ...string) string {
	var args []string
	for _, name := range extensions {
		args = append(args, "--extension", testenv.Extension(GinkgoT(), name))
	}
	return fmt.Sprintf("pi: {image: %s, model: %s, args: [%s]}", realImage, mockmodel.Name, strings.Join(args, ", "))
}

var _ = Describe("A PiTurn", func() {
	It("waits for its session, runs once, and shows its old outcome when it is created again", func() {
		createTurn("t", "s", "hello", "")
		awaitTurn("t", waits(v1alpha1.ReasonSessionNotFound))
		createSession("s", realPi)
		first := awaitTurn("t", hasSucceeded)
		Expect(first.Labels).To(HaveKeyWithValue(v1alpha1.LabelSession, "s"))
		Expect(first.Status).To(And(
			HaveField("Reply", "echo: hello"), HaveField("Number", BeEquivalentTo(1)), HaveField("Origin", "PiTurn"),
			HaveField("Cursors.End", Not(BeEmpty())), HaveField("Entries.Last", Not(BeEmpty())), HaveField("Usage.TotalTokens", Not(BeZero()))))
		awaitSession("s", HaveField("Status.Usage", first.Status.Usage), HaveField("Status.Conversation.Model", mockmodel.Name),
			HaveField("Status.Conversation.HistoryCursor", first.Status.Entries.Last),
			hasCondition(v1alpha1.ConditionHistorySynced, metav1.ConditionTrue, string(protocol.HistoryInSync)))

		By("editing it after its end")
		patch[v1alpha1.PiTurn]("t", "spec: {abort: true}")
		Expect(awaitTurn("t", hasSucceeded).Status.Reply).To(Equal("echo: hello"))

		for _, state := range []string{"Open", "Archived"} {
			By("creating it again in a session that is " + state)
			changeSession("s", "state: "+state)
			remove[v1alpha1.PiTurn]("t")
			createTurn("t", "s", "another prompt", "")
			awaitTurn("t", hasEnded(v1alpha1.TurnFailed, v1alpha1.ReasonNameReused))
			remove[v1alpha1.PiTurn]("t")
			createTurn("t", "s", "hello", "after: long-gone")
			again := awaitTurn("t", hasSucceeded)
			again.Status.Conditions = first.Status.Conditions
			Expect(again.Status).To(Equal(first.Status))
		}
		Expect(model.Requests()).To(HaveLen(1))
	})

	It("calls the model once, whichever write the manager dies at", func() {
		startSession("s", realPi)
		// The first write follows the submission, and each has a moment before it and one after.
		const moments = 8
		for moment := range moments {
			name := fmt.Sprint("t", moment)
			var seen atomic.Int32
			operator.fatal.Store(new(func(write string) bool { return strings.Contains(write, "/piturns/") && int(seen.Add(1)) > moment }))
			createTurn(name, "s", "gate "+name+" 1", "")
			Eventually(func() bool { return operator.dead.Load() || awaitTurn(name).Status.Phase == v1alpha1.TurnRunning }).Should(BeTrue())
			model.Release(name)
			Eventually(func() bool { return operator.dead.Load() || awaitTurn(name).Status.Phase.Finished() }).Should(BeTrue())
			restartManager()
			Expect(awaitTurn(name, hasSucceeded).Status.Number).To(BeEquivalentTo(moment + 1))
		}
		Expect(model.Requests()).To(HaveLen(moments))
	})

	It("runs after its predecessor, and otherwise by age", func() {
		createTurn("a", "s", "hello", "after: c")
		createTurn("b", "s", "hello", "")
		createTurn("c", "s", "hello", "")
		createTurn("d", "s", "hello", "")
		createSession("s", "")
		for number, name := range []string{"b", "c", "a", "d"} {
			Expect(awaitTurn(name, hasSucceeded).Status.Number).To(BeEquivalentTo(number+1), name)
		}
	})

	It("fails with its predecessor, in any session, and in a cycle", func() {
		createSession("one", "")
		createSession("two", "idleTimeout: 1s")
		createTurn("second", "two", "hello", "after: first")
		awaitTurn("second", waits(v1alpha1.ReasonWaitingForPredecessor, "does not exist"))
		awaitSession("two", rests(v1alpha1.PhaseSuspended))
		createTurn("first", "one", "fail", "")
		awaitTurn("first", hasEnded(v1alpha1.TurnFailed, protocol.ReasonModelError))
		awaitTurn("second", hasEnded(v1alpha1.TurnFailed, v1alpha1.ReasonPredecessorFailed))

		createTurn("hen", "one", "hello", "after: egg")
		awaitTurn("hen", waits(v1alpha1.ReasonWaitingForPredecessor))
		createTurn("egg", "one", "hello", "after: hen")
		awaitTurn("egg", hasEnded(v1alpha1.TurnFailed, v1alpha1.ReasonDependencyCycle))
		awaitTurn("hen", hasEnded(v1alpha1.TurnFailed, v1alpha1.ReasonPredecessorFailed))
	})

	It("can be aborted in the queue or on its way, and times out", func() {
		createSession("s", "")
		createTurn("a", "s", "hang", "")
		createTurn("b", "s", "hang", "")
		awaitTurn("a", isRunning)
		awaitTurn("b", waits(v1alpha1.ReasonQueued))
		for _, name := range []string{"b", "a"} {
			patch[v1alpha1.PiTurn](name, "spec: {abort: true}")
			awaitTurn(name, hasEnded(v1alpha1.TurnAborted, protocol.ReasonAborted))
		}
		createTurn("own", "s", "hang", "timeout: 1s")
		Expect(awaitTurn("own", hasEnded(v1alpha1.TurnAborted, protocol.ReasonTimedOut)).Status.Number).To(BeEquivalentTo(2))

		changeSession("s", "turnTimeout: 1s")
		awaitSession("s", isReady)
		createTurn("inherited", "s", "hang", "")
		awaitTurn("inherited", hasEnded(v1alpha1.TurnAborted, protocol.ReasonTimedOut))
		Expect(kubelet.starts("s")).To(Equal(1))
	})

	It("shows dialogs and takes answers, and ends when its prompt starts no run", func() {
		createSession("s", realPiWith("ask", "misc"))
		answer := func(name, fields string) {
			GinkgoHelper()
			dialog := awaitTurn(name, HaveField("Status.Phase", v1alpha1.TurnWaitingForInput)).Status.Dialogs[0]
			patch[v1alpha1.PiTurn](name, fmt.Sprintf("spec: {answers: [{dialogID: %q, %s}]}", dialog.ID, fields))
		}
		createTurn("guarded", "s", "bash echo guarded", "")
		awaitSession("s", HaveField("Status.Phase", v1alpha1.PhaseWaitingForInput), HaveField("Status.Dialogs", ConsistOf(HaveField("Title", "Run it?"))))
		answer("guarded", "confirmed: true")
		Expect(awaitTurn("guarded", hasSucceeded).Status).To(And(HaveField("Reply", ContainSubstring("tool said: guarded")), HaveField("Dialogs", BeEmpty())))

		createTurn("command", "s", "/ask select", "")
		answer("command", "value: blue")
		awaitTurn("command", waits(v1alpha1.ReasonBadAnswer), HaveField("Status.Dialogs", ConsistOf(HaveField("Options", []string{"red", "green"}))))
		answer("command", "value: green")
		Expect(awaitTurn("command", hasEnded(v1alpha1.TurnSucceeded, protocol.ReasonHandled)).Status.Reply).To(ContainSubstring("green"))
	})

	It("waits for an attached writer unless it names that writer's generation", func() {
		startSession("s", "")
		attachDaemon("s").Detach()
		daemon := attachDaemon("s")
		awaitSession("s", hasCondition(v1alpha1.ConditionAttached, metav1.ConditionTrue, v1alpha1.ReasonWriterAttached),
			HaveField("Status.Writer", v1alpha1.WriterStatus{Generation: 2, Client: "daemon", Connected: true}))
		createTurn("polite", "s", "hello", "")
		awaitTurn("polite", waits(v1alpha1.ReasonWriterAttached, "generation 2"))

		createTurn("stale", "s", "hello", "writerGeneration: 1")
		awaitTurn("stale", hasEnded(v1alpha1.TurnFailed, v1alpha1.ReasonStaleWriterGeneration))
		createTurn("writers-own", "s", "hello", "writerGeneration: 2")
		awaitTurn("writers-own", hasSucceeded)

		daemon.Detach()
		Expect(awaitTurn("polite", hasSucceeded).Status.Number).To(BeEquivalentTo(2))
		awaitEvent("WriterDisconnected")
	})
})

var _ = Describe("A turn that no PiTurn started", func() {
	It("is mirrored without its text, also after the manager's absence, and the oldest mirrors are pruned", func() {
		startSession("s", "turnHistoryLimit: 2")
		mine := ask("s", "hello")
		daemon := attachDaemon("s")
		daemon.Run("secret")
		mirror := awaitTurn("s.2", hasSucceeded)
		Expect(mirror).To(And(HaveField("Spec.Prompt", ""), HaveField("Status.Reply", ""), HaveField("Status.Origin", "Writer")))

		operator.stop()
		for range 3 {
			daemon.Run("secret")
		}
		restartManager()
		awaitTurn("s.4", hasSucceeded)
		awaitTurn("s.5", hasSucceeded)
		awaitGone[v1alpha1.PiTurn]("s.2")
		Expect(exists[v1alpha1.PiTurn]("s.3")).To(BeFalse())

		By("aborting one through its mirror")
		daemon.Prompt("hang")
		awaitTurn("s.6", isRunning)
		patch[v1alpha1.PiTurn]("s.6", "spec: {abort: true}")
		awaitTurn("s.6", hasEnded(v1alpha1.TurnAborted, protocol.ReasonAborted))

		changeSession("s", "turnHistoryLimit: 0")
		awaitGone[v1alpha1.PiTurn]("s.5")
		awaitGone[v1alpha1.PiTurn]("s.6")
		Expect(exists[v1alpha1.PiTurn](mine.Name)).To(BeTrue())
	})

	It("is mirrored with its origin when an extension starts it", func() {
		createSession("s", realPiWith("wake"))
		createTurn("t", "s", "/wake custom 200", "")
		awaitTurn("s.1", hasSucceeded, HaveField("Status.Origin", "Extension"))
	})
})
