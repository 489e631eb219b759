package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

var _ = Describe("An archive", func() {
	It("is sealed though its spec names what is missing", func() {
		startSession("s", "")
		changeSession("s", "state: Closed")
		awaitNoPod("s")
		changeSession("s", "state: Archived, access: {tlsSecretName: absent}, pi: {envFrom: [{secretRef: {name: absent}}]}")
		awaitSession("s", rests(v1alpha1.PhaseArchived))
		Expect(kubelet.starts("s")).To(Equal(2))
	})

	It("that has never had a volume does not wait for one", func() {
		limit("requests.storage: 1Gi")
		createSession("s", "storage: {size: 1Ei}")
		awaitSession("s", isNotReady(v1alpha1.ReasonRequestRefused))
		changeSession("s", "state: Archived")
		awaitSession("s", rests(v1alpha1.PhaseArchived))
	})
})
