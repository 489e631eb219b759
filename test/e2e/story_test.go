//go:build e2e

package e2e

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
	"github.com/pi-operator/pi-operator/test/transcript"
)

var _ = Describe("A daemon in a pod", func() {
	It("is killed mid-turn, and the next one gets the rest of the turn", func(ctx SpecContext) {
		const half = 300
		ns, gate := harness.NewNamespace(ctx), harness.Tag()
		session := ns.StartSession(ctx, "story")

		By("streaming half a turn through the Service")
		session.StartDaemon(ctx, "first", "-prompt", fmt.Sprint("gate ", gate, " ", half))
		Eventually(ctx, ns.DaemonRecords).WithArguments("first").Should(WithTransform(transcript.Transcript.Deltas, HaveLen(half)))
		Eventually(ctx, session.Status).Should(HaveField("Writer.Connected", true))

		By("killing the daemon")
		ns.KillContainer(ctx, "first", harness.MainContainer)
		ns.WaitForPod(ctx, "first", corev1.PodFailed)
		Eventually(ctx, session.Status).Should(And(HaveField("Writer.Connected", false), HaveField("Phase", v1alpha1.PhaseRunning)))
		first := harness.Must(ns.DaemonRecords(ctx, "first"))

		By("letting the model say the other half to nobody")
		harness.ReleaseGate(ctx, gate)
		Eventually(ctx, session.Status).Should(HaveField("Phase", v1alpha1.PhaseIdle))

		By("attaching another daemon at the first one's cursor")
		session.StartDaemon(ctx, "second", "-after", string(first.Last().Cursor))
		ns.WaitForPod(ctx, "second", corev1.PodSucceeded)
		all := slices.Concat(first, harness.Must(ns.DaemonRecords(ctx, "second")))

		Expect(all.Check(2 * half)).To(Succeed())
		Expect(transcript.Events[*protocol.TurnEnded](all)).To(ConsistOf(HaveField("Outcome", protocol.OutcomeSucceeded)))
		Expect(harness.ModelRequests(ctx, gate)).To(HaveLen(1))
		Eventually(ctx, session.Status).Should(And(HaveField("Writer.Generation", int64(2)), HaveField("Pi.Process", int64(1))))
	})
})
