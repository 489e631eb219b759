package controllers_test

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

var _ = Describe("Work in the background", func() {
	const job = "bash (until [ -e finish ]; do sleep 0.1; done; touch finished) >/dev/null 2>&1 &"
	atWork := HaveField("Status.Background", Not(BeEmpty()))

	It("holds off a suspension and a new pod, but no PiTurn, and a close says that it ended it", func() {
		createSession("s", realPi)
		ask("s", job)
		awaitSession("s", atWork)
		changeSession("s", "idleTimeout: 1s, pi: {thinking: low}")
		awaitSession("s", isReady, hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonWaitingForBackground))
		ask("s", "hello")
		Expect(kubelet.starts("s")).To(Equal(1))

		workspace := filepath.Join(kubelet.volume(awaitClaim("s").UID), "workspace")
		Expect(os.WriteFile(workspace+"/finish", nil, 0o600)).To(Succeed())
		awaitSession("s", rests(v1alpha1.PhaseSuspended), HaveField("Status.Background", BeEmpty()))
		Expect(workspace + "/finished").To(BeARegularFile())
		Expect(events()).NotTo(ContainElement(HaveField("Reason", "BackgroundEnded")))

		Expect(os.Remove(workspace + "/finish")).To(Succeed())
		ask("s", job)
		awaitSession("s", atWork)
		changeSession("s", "state: Closed")
		awaitEvent("BackgroundEnded")
		awaitNoPod("s")
	})
})
