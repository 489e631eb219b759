//go:build e2e

package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
	"github.com/pi-operator/pi-operator/test/transcript"
)

var _ = Describe("In the middle of a turn", func() {
	const half = 200
	var (
		session      *harness.Session
		writer       *harness.Attachment
		before       *protocol.State
		gate, prompt string
	)
	state := func(ctx SpecContext) *protocol.State {
		GinkgoHelper()
		return harness.Must(session.Bridge(ctx, protocol.RoleObserver).State(ctx))
	}

	BeforeEach(func(ctx SpecContext) {
		session, gate = harness.NewNamespace(ctx).StartSession(ctx, "victim"), harness.Tag()
		prompt = fmt.Sprint("gate ", gate, " ", half)
		writer = session.Attach(ctx, protocol.RoleWriter)
		writer.Prompt(ctx, prompt)
		writer.ReadDeltas(ctx, half)
		before = state(ctx)
	})

	It("killing the bridge's container loses nothing, and the same Pi finishes", func(ctx SpecContext) {
		session.Namespace.KillContainer(ctx, harness.Must(session.Pod(ctx)).Name, v1alpha1.ContainerBridge)
		harness.ReleaseGate(ctx, gate)

		Expect(harness.NextEvent[*protocol.TurnEnded](ctx, writer).Outcome).To(Equal(protocol.OutcomeSucceeded))
		Expect(writer.Records.Check(2 * half)).To(Succeed())
		Expect(harness.ModelRequests(ctx, gate)).To(HaveLen(1))
		after := state(ctx)
		Expect(after.Bridge).To(And(HaveField("ID", before.Bridge.ID), HaveField("Incarnation", before.Bridge.Incarnation+1)))
		Expect(after.Pi).To(And(HaveField("PID", before.Pi.PID), HaveField("Process", before.Pi.Process)))
	})

	// The same writer stays attached throughout.
	expectOneFailureThenResume := func(ctx SpecContext, reason protocol.Reason) {
		GinkgoHelper()
		failed := harness.NextEvent[*protocol.TurnEnded](ctx, writer)
		Expect(failed.Turn).To(And(HaveField("Outcome", protocol.OutcomeFailed), HaveField("Reason", reason)))
		Expect(transcript.Events[*protocol.PiStarted](writer.Records)).To(HaveLen(1), "the failure comes before Pi's next start")
		ready := harness.NextEvent[*protocol.PiReady](ctx, writer)
		Expect(ready).To(And(HaveField("Resumed", true), HaveField("Conversation.ID", before.Conversation.ID)))
		Expect(writer.Records.Check(half)).To(Succeed())

		writer.Prompt(ctx, "carry on")
		next := harness.NextEvent[*protocol.TurnEnded](ctx, writer)
		Expect(next.Turn).To(And(HaveField("Outcome", protocol.OutcomeSucceeded), HaveField("Number", failed.Number+1)))
		requests := harness.ModelRequests(ctx, gate)
		Expect(requests).To(HaveLen(2))
		Expect(requests[1].Texts("user")).To(Equal([]string{prompt, "carry on"}))
		Expect(state(ctx).Bridge.ID).To(Equal(before.Bridge.ID))
		Expect(session.Namespace.WaitForTurn(ctx, v1alpha1.MirroredTurnName(session.Name, 1))).To(HaveField("Phase", v1alpha1.TurnFailed))
		session.WaitReady(ctx)
	}

	It("killing Pi fails the turn once, and the conversation resumes", func(ctx SpecContext) {
		harness.Must(session.Exec(ctx, "bash", "-c", fmt.Sprint("kill -KILL ", before.Pi.PID)))
		expectOneFailureThenResume(ctx, protocol.ReasonPiExited)
	})

	It("killing the pod fails the turn once, and the conversation resumes in a new pod", func(ctx SpecContext) {
		pod := harness.Must(session.Pod(ctx))
		// Both die with no warning, as with a lost node. The bridge goes first, so that it records nothing.
		session.Namespace.KillContainer(ctx, pod.Name, v1alpha1.ContainerBridge)
		session.Namespace.KillContainer(ctx, pod.Name, v1alpha1.ContainerPi)
		Expect(harness.Client.Delete(ctx, pod)).To(Succeed())

		expectOneFailureThenResume(ctx, protocol.ReasonLauncherLost)
		Expect(session.Pod(ctx)).NotTo(HaveField("UID", pod.UID))
	})
})
