package controllers_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/config"
)

var _ = Describe("An upgrade", func() {
	It("stops once five new pods fail, holds up no user's work, and goes on when it is mended", func() {
		var names []string
		for i := range 7 {
			names = append(names, fmt.Sprint("s", i))
			createSession(names[i], "")
		}
		for _, name := range names {
			awaitSession(name, isReady)
		}
		// Neither a change that needed no new pod nor a pod of the last release gets a session past the limit.
		for _, name := range names {
			changeSession(name, "turnHistoryLimit: 5")
			awaitSession(name, isUpToDate)
		}
		operator.stop()
		for _, name := range names[:3] {
			patch[corev1.Pod](name, "metadata: {annotations: {pi-operator.dev/inputs: null}}")
		}

		broken := func(_ *manager, c *config.Config) { c.Session.Pi.Image = "absent" }
		restartManager(broken)
		stopped := hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonUpgradeStopped)
		failed := And(isNotReady("ImagePullBackOff"), HaveField("Status.Upgrading", true))
		var spared []string
		for _, name := range names {
			if !awaitSession(name, Or(failed, And(isReady, stopped))).Status.Upgrading {
				spared = append(spared, name)
			}
		}
		Expect(spared).To(HaveLen(2))

		By("staying stopped under a new manager, while turns run and a user's own change is made")
		restartManager(broken)
		ask(spared[0], "hello")
		changeSession(spared[1], "pi: {image: "+standInImage+", thinking: high}")
		awaitSession(spared[1], isReady, isUpToDate)
		awaitSession(spared[0], isReady, stopped)
		Expect(kubelet.starts(spared[0])).To(Equal(1))

		restartManager(func(_ *manager, c *config.Config) { c.Bridge.Image = "bridge:2" })
		for _, name := range names {
			awaitPod(name, HaveField("Spec.Containers", ContainElement(HaveField("Image", "bridge:2"))))
			awaitSession(name, isReady, isUpToDate, HaveField("Status.Upgrading", false))
		}
	})
})
