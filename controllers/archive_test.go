package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

var _ = Describe("An archive", func() {
	It("is sealed though its spec names what is missing, and a pod that would be refused", func() {
		startSession("s", "")
		changeSession("s", "state: Closed")
		awaitNoPod("s")
		changeSession("s", "state: Archived, access: {tlsSecretName: absent}, pi: {envFrom: [{secretRef: {name: absent}}]}, pod: {tolerations: [{operator: Sometimes}]}")
		awaitSession("s", rests(v1alpha1.PhaseArchived))
		Expect(kubelet.starts("s")).To(Equal(2))
	})

	It("gets a pod that no selector of the session's keeps from a node", func() {
		kubelet.idle.Store(true)
		createSession("s", "pod: {nodeSelector: {pool: none}, tolerations: [{operator: Exists}]}")
		awaitPod("s")
		changeSession("s", "state: Archived")
		awaitPod("s", HaveField("Spec.NodeSelector", BeEmpty()), HaveField("Spec.Tolerations", ContainElement(corev1.Toleration{Operator: "Exists"})))
	})

	It("that has never had a volume does not wait for one", func() {
		setQuota("requests.storage: 1Gi")
		createSession("s", "storage: {size: 1Ei}")
		awaitSession("s", isNotReady(v1alpha1.ReasonRequestRefused))
		changeSession("s", "state: Archived")
		awaitSession("s", rests(v1alpha1.PhaseArchived))
	})
})
