package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

var (
	awaitClaim = await[corev1.PersistentVolumeClaim]
	// A deleted claim stays in envtest, where nothing lifts its protection.
	isDeleted = HaveField("DeletionTimestamp", Not(BeNil()))
	isKept    = And(HaveField("DeletionTimestamp", BeNil()), HaveField("OwnerReferences", BeEmpty()))
)

var _ = Describe("A deleted session's volume", func() {
	createClosed := func(retention string) {
		GinkgoHelper()
		createSession("s", "state: Closed, storage: {retention: "+retention+"}")
		awaitSession("s", rests(v1alpha1.PhaseClosed))
	}
	awaitRelease := func() {
		GinkgoHelper()
		Eventually(func() ([]v1alpha1.PiSession, error) {
			list := &v1alpha1.PiSessionList{}
			err := kube.List(ctx, list, client.InNamespace(namespace))
			return list.Items, err
		}).ShouldNot(ContainElement(HaveField("Finalizers", ContainElement(HavePrefix("pi-operator.dev/")))))
	}

	DescribeTable("follows the last spec, though the manager was away", func(last string, cascade metav1.DeletionPropagation, outcome OmegaMatcher) {
		createClosed("Delete")
		Expect(awaitClaim("s")).To(isKept)
		operator.stop()
		changeSession("s", "storage: {retention: "+last+"}")
		remove[v1alpha1.PiSession]("s", client.PropagationPolicy(cascade))
		restartManager()
		awaitRelease()
		Expect(awaitClaim("s")).To(outcome)
	},
		Entry("changed to Retain", "Retain", metav1.DeletePropagationBackground, isKept),
		Entry("changed to Retain, in the foreground", "Retain", metav1.DeletePropagationForeground, isKept),
		Entry("left at Delete", "Delete", metav1.DeletePropagationBackground, isDeleted),
		Entry("left at Delete, but orphaned", "Delete", metav1.DeletePropagationOrphan, isKept),
	)

	It("stays if the garbage collector had orphaned the children before the manager looked", func() {
		createSession("s", "state: Closed, storage: {retention: Delete}, access: {service: false}")
		awaitSession("s", rests(v1alpha1.PhaseClosed))
		operator.stop()
		remove[v1alpha1.PiSession]("s")
		patch[corev1.Secret]("s-observer", "metadata: {ownerReferences: null}")
		restartManager()
		awaitRelease()
		Expect(awaitClaim("s")).To(isKept)
	})

	It("goes if the change to Delete came just before the deletion", func() {
		createClosed("Retain")
		Expect(awaitSession("s").Finalizers).To(BeEmpty())
		operator.sessionLag.Lock()
		changeSession("s", "storage: {retention: Delete}")
		remove[v1alpha1.PiSession]("s")
		operator.sessionLag.Unlock()
		awaitClaim("s", isDeleted)
	})

	It("stays if a later session, whose clone it may not hold, is archived and deleted", func() {
		kubelet.idle.Store(true)
		createClosed("Retain")
		deleteSession("s")
		createSession("s", "state: Archived, workspace: {git: {url: /other}}, storage: {retention: Delete}")
		awaitPod("s")
		deleteSession("s")
		Expect(awaitClaim("s")).To(isKept)
	})

	It("is taken from the garbage collector, if the session owned it", func() {
		createClosed("Delete")
		operator.stop()
		owners := await[corev1.Service]("s").OwnerReferences
		update("s", func(claim *corev1.PersistentVolumeClaim) { claim.OwnerReferences = owners })
		restartManager()
		awaitClaim("s", isKept)
	})
})
