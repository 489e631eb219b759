//go:build e2e

package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
	"github.com/pi-operator/pi-operator/test/transcript"
)

var _ = Describe("Five sessions, each with a turn in flight,", Ordered, ContinueOnFailure, func() {
	var (
		ns                                                 *harness.Namespace
		disconnected, suspended, closed, archived, deleted *harness.Session
		writer                                             *harness.Attachment
		turn                                               = map[*harness.Session]string{}
		before                                             = map[*harness.Session]v1alpha1.PiSessionStatus{}
	)
	const leaveNote = "bash printf kept >note"

	BeforeAll(func(ctx SpecContext) {
		ns = harness.NewNamespace(ctx)
		disconnected, suspended = ns.CreateSession(ctx, "disconnected"), ns.CreateSession(ctx, "suspended")
		closed, archived, deleted = ns.CreateSession(ctx, "closed"), ns.CreateSession(ctx, "archived"), ns.CreateSession(ctx, "deleted")
		archived.Ask(ctx, leaveNote)
		deleted.Ask(ctx, leaveNote)
		for _, session := range []*harness.Session{suspended, closed, archived, deleted} {
			turn[session] = holdTurn(ctx, session)
		}
		turn[disconnected], writer = harness.Tag(), disconnected.Attach(ctx, protocol.RoleWriter)
		writer.Prompt(ctx, heldPrompt(turn[disconnected]))
		writer.ReadDeltas(ctx, heldDeltas)
		for session := range turn {
			Eventually(ctx, session.Status).Should(HaveField("Phase", v1alpha1.PhaseRunning))
			before[session] = harness.Must(session.Status(ctx))
		}

		Expect(writer.Close()).To(Succeed())
		suspended.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.IdleTimeout = &metav1.Duration{Duration: time.Second} })
		closed.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.State = v1alpha1.SessionClosed })
		archived.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.State = v1alpha1.SessionArchived })
		harness.Must(ns.Kubectl(ctx, "delete", "pisession", deleted.Name))
	})

	It("closed: the turn is aborted and the pod goes, and once opened Pi resumes", func(ctx SpecContext) {
		Expect(ns.WaitForTurn(ctx, turn[closed])).To(haveEnded(v1alpha1.TurnAborted, "Closed"))
		waitForNoPod(ctx, closed)
		Eventually(ctx, closed.Status).Should(HaveField("Phase", v1alpha1.PhaseClosed))

		closed.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.State = v1alpha1.SessionOpen })
		closed.WaitReady(ctx)
		Expect(earlierPrompts(ctx, closed)).To(Equal([]string{heldPrompt(turn[closed])}))
	})

	It("archived: the turn is aborted and the pod goes, and the session can be forked and read", func(ctx SpecContext) {
		Expect(ns.WaitForTurn(ctx, turn[archived])).To(haveEnded(v1alpha1.TurnAborted, "Archived"))
		waitForNoPod(ctx, archived)
		Eventually(ctx, archived.Status).Should(HaveField("Phase", v1alpha1.PhaseArchived))

		fork := ns.StartSession(ctx, "fork", func(spec *v1alpha1.PiSessionSpec) {
			spec.ForkFrom = &v1alpha1.ForkSource{
				SessionRef: v1alpha1.SessionReference{Name: archived.Name}, TurnNumber: new(int64(1)), Workspace: v1alpha1.ForkWorkspaceCopy,
			}
		})
		Expect(earlierPrompts(ctx, fork)).To(Equal([]string{leaveNote}))
		Expect(shell(ctx, fork, "cat note")).To(Equal("kept"))

		wake(ctx, archived)
		reader := archived.Attach(ctx, protocol.RoleObserver)
		Expect(harness.NextEvent[*protocol.TurnEnded](ctx, reader).Outcome).To(Equal(protocol.OutcomeSucceeded))
		Expect(harness.NextEvent[*protocol.TurnEnded](ctx, reader).Outcome).To(Equal(protocol.OutcomeAborted))
		Expect(archived.Bridge(ctx, protocol.RoleObserver).State(ctx)).To(And(
			HaveField("Sealed", true), HaveField("EndedTurns", int64(2)), HaveField("Pi.Phase", protocol.PiStopped)))
	})

	It("deleted: the turn ends and the volume stays, and a session of that name carries on", func(ctx SpecContext) {
		Expect(ns.WaitForTurn(ctx, turn[deleted])).NotTo(HaveField("Phase", v1alpha1.TurnSucceeded))
		waitForNoPod(ctx, deleted)
		Eventually(ctx, ns.Get).WithArguments(v1alpha1.WriterSecretName(deleted.Name), &corev1.Secret{}).Should(beNotFound())

		again := ns.StartSession(ctx, deleted.Name)
		Expect(again.Status(ctx)).To(HaveField("Bridge.ID", before[deleted].Bridge.ID))
		Expect(earlierPrompts(ctx, again)).To(Equal([]string{leaveNote, heldPrompt(turn[deleted])}))
		Expect(shell(ctx, again, "cat note")).To(Equal("kept"))
		Expect(ns.Kubectl(ctx, "events", "--for=pisession/"+again.Name)).To(ContainSubstring("Adopted"))
	})

	It("past its idle timeout: the turn ends first, then the pod goes, and a PiTurn brings it back", func(ctx SpecContext) {
		Expect(suspended.Status(ctx)).To(HaveField("Phase", v1alpha1.PhaseRunning))
		harness.ReleaseGate(ctx, turn[suspended])
		Expect(ns.WaitForTurn(ctx, turn[suspended])).To(HaveField("Phase", v1alpha1.TurnSucceeded))
		waitForNoPod(ctx, suspended)
		Eventually(ctx, suspended.Status).Should(HaveField("Phase", v1alpha1.PhaseSuspended))

		Expect(earlierPrompts(ctx, suspended)).To(Equal([]string{heldPrompt(turn[suspended])}))
	})

	It("disconnected: the same Pi finishes the turn", func(ctx SpecContext) {
		Eventually(ctx, disconnected.Status).Should(And(HaveField("Writer.Connected", false), HaveField("Phase", v1alpha1.PhaseRunning)))
		harness.ReleaseGate(ctx, turn[disconnected])

		back := disconnected.Attach(ctx, protocol.RoleWriter)
		Expect(harness.NextEvent[*protocol.TurnEnded](ctx, back).Outcome).To(Equal(protocol.OutcomeSucceeded))
		Expect(back.Records.Check(2 * heldDeltas)).To(Succeed())
		Expect(transcript.Events[*protocol.PiStarted](back.Records)).To(HaveLen(1))
	})
})
