package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

var _ = Describe("A turn that a daemon submits over HTTP", func() {
	It("is mirrored, even under the name of another session's PiTurn, while a PiTurn's own is not", func() {
		createTurn("elsewhere", "absent", "hello", "")
		createSession("s", "")
		ask("s", "hello")
		for i, name := range []string{"daemons", "elsewhere"} {
			Expect(asWriter("s").Submit(ctx, protocol.SubmitRequest{Name: name, Prompt: "hello"})).Error().NotTo(HaveOccurred())
			awaitTurn(v1alpha1.MirroredTurnName("s", int64(i+2)), hasEnded(v1alpha1.TurnSucceeded, protocol.ReasonCompleted))
		}
		Expect(exists[v1alpha1.PiTurn]("s.1")).To(BeFalse())

		By("knowing the turns of PiTurns that have finished")
		last := ask("s", "hello")
		operator.stop()
		patchStatus[v1alpha1.PiSession]("s", "mirroredTurnNumber: null")
		restartManager()
		awaitSession("s", HaveField("Status.MirroredTurnNumber", last.Status.Number))
		Expect(exists[v1alpha1.PiTurn]("s.1")).To(BeFalse())
		Expect(exists[v1alpha1.PiTurn]("s.4")).To(BeFalse())
	})
})
