package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	bridge "github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

var _ = Describe("Who acted", func() {
	It("is one Event for each action, as a claim where no policy checks it, however often the manager looks", func() {
		createSession("s", "")
		createTurn("first", "s", "hello", "promptedBy: ada")
		awaitTurn("first", isFinished)
		ask("s", "hello")
		Expect(asWriter("s").Revert(bridge.OnBehalfOf(ctx, "bob"), protocol.Revert{Turn: 1})).Error().NotTo(HaveOccurred())
		awaitSession("s", HaveField("Status.ReportedActions", int64(3)))

		operator.stop()
		patchStatus[v1alpha1.PiSession]("s", "reportedActions: null")
		restartManager()
		awaitSession("s", HaveField("Status.ReportedActions", int64(3)))

		all, err := events()
		Expect(err).NotTo(HaveOccurred())
		var notes []string
		for _, event := range all {
			if event.Regarding.Kind == "PiSession" && (event.Reason == "Prompted" || event.Reason == "Reverted") {
				notes = append(notes, event.Reason+": "+event.Note)
			}
		}
		Expect(notes).To(ConsistOf(
			"Prompted: Turn 1, by a client that claims to be ada",
			"Prompted: Turn 2, by a client that gave no name",
			"Reverted: To turn 1, by a client that claims to be bob",
		))
	})
})
