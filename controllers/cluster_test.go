package controllers_test

import (
	"fmt"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// setQuota sets a quota of which nothing is used. Only admission counts from then on, since envtest has no
// controller to correct it.
func setQuota(hard string) {
	GinkgoHelper()
	quota := create[corev1.ResourceQuota]("q", "spec: {hard: {configmaps: 0, "+hard+"}}")
	quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: corev1.ResourceList{}}
	for name := range quota.Spec.Hard {
		quota.Status.Used[name] = resource.Quantity{}
	}
	Expect(kube.Status().Update(ctx, quota)).To(Succeed())
	Eventually(func() error { return kube.Create(ctx, named[corev1.ConfigMap]("probe"), client.DryRunAll) }).Should(MatchError(ContainSubstring("exceeded quota")))
}

// forbid sets a ValidatingAdmissionPolicy on the namespace, and waits until it refuses the probe. Such a
// policy answers Invalid, not Forbidden.
func forbid(operation, resource string, probe func() error) (lift func()) {
	GinkgoHelper()
	create[admissionv1.ValidatingAdmissionPolicy](namespace, fmt.Sprintf(`spec: {
  matchConstraints: {resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [%s], resources: [%s]}]},
  validations: [{expression: 'false', message: not here}]}`, operation, resource))
	create[admissionv1.ValidatingAdmissionPolicyBinding](namespace, fmt.Sprintf(`spec: {policyName: %s, validationActions: [Deny],
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}}}`, namespace))
	Eventually(probe).Should(MatchError(ContainSubstring("not here")))
	return func() { remove[admissionv1.ValidatingAdmissionPolicyBinding](namespace) }
}

func holdEvents(lag *sync.RWMutex) {
	lag.Lock()
	DeferCleanup(lag.Unlock)
}

var _ = Describe("Under a quota,", func() {
	It("a lagging cache gets no child charged twice", func() {
		setQuota("pods: 1, secrets: 9, services: 9, requests.storage: 100Gi")
		createSession("warm-up", "pi: {envFrom: [{secretRef: {name: absent}}]}")
		awaitSession("warm-up", isNotReady(v1alpha1.ReasonReferenceNotFound))
		holdEvents(&operator.lag)
		createSession("s", "")
		awaitSession("s", isNotReady(v1alpha1.ReasonPodStarting))
		changeSession("s", "turnHistoryLimit: 5")
		Expect(awaitSession("s", HaveField("Status.ObservedGeneration", BeEquivalentTo(2)))).NotTo(isNotReady(v1alpha1.ReasonRequestRefused))

		used := await[corev1.ResourceQuota]("q").Status.Used
		for name, want := range map[corev1.ResourceName]string{"pods": "1", "secrets": "6", "services": "2", "requests.storage": "20Gi"} {
			Expect(used.Name(name, resource.DecimalSI).String()).To(Equal(want), string(name))
		}
	})

	It("a pod is replaced though there is no room for two", func() {
		setQuota("pods: 1")
		startSession("s", "")
		changeSession("s", "pi: {thinking: high}")
		awaitEvent("Updating")
		remove[corev1.ResourceQuota]("q")
		awaitSession("s", isReady, isUpToDate)
	})
})

var _ = Describe("An admission policy", func() {
	It("that refuses a child is named, and the session starts once it is lifted", func() {
		lift := forbid("CREATE", "secrets", func() error { return kube.Create(ctx, named[corev1.Secret]("probe"), client.DryRunAll) })
		createSession("s", "")
		session := awaitSession("s", HaveField("Status.Phase", v1alpha1.PhaseDegraded))
		Expect(session).To(isNotReady(v1alpha1.ReasonRequestRefused, "not here"))
		lift()
		awaitSession("s", isReady)
	})

	It("that refuses mirrors does not keep the pod from resting", func() {
		startSession("s", "")
		probe := named[v1alpha1.PiTurn]("probe")
		probe.Spec = v1alpha1.PiTurnSpec{SessionRef: v1alpha1.SessionReference{Name: "s"}, Prompt: "hello"}
		forbid("CREATE", "piturns", func() error { return kube.Create(ctx, probe.DeepCopy(), client.DryRunAll) })
		attachDaemon("s").Run("hello")
		awaitEvent("TurnNotMirrored")
		changeSession("s", "state: Closed")
		awaitNoPod("s")
	})

	It("that makes PiTurns immutable does not keep them from their status", func() {
		createTurn("probe", "absent", "hello", "")
		forbid("UPDATE", "piturns", func() error { return kube.Update(ctx, awaitTurn("probe"), client.DryRunAll) })
		createSession("s", "")
		ask("s", "hello")
	})
})

var _ = Describe("A PiTurn that is being deleted", func() {
	It("does not start, nor hold up the next", func() {
		createSession("s", "")
		createTurn("a", "s", "hang", "")
		awaitTurn("a", isRunning)
		createTurn("b", "s", "hang", "")
		remove[v1alpha1.PiTurn]("b", client.PropagationPolicy(metav1.DeletePropagationForeground))
		awaitTurn("b", waits(v1alpha1.ReasonDeleting))
		remove[v1alpha1.PiTurn]("a", client.PropagationPolicy(metav1.DeletePropagationForeground))
		patch[v1alpha1.PiTurn]("a", "spec: {abort: true}")
		awaitTurn("a", hasEnded(v1alpha1.TurnAborted, v1alpha1.ReasonAborted))
		Expect(ask("s", "hello").Status.Number).To(BeEquivalentTo(2))
	})
})

var _ = Describe("A session", func() {
	It("whose pod a LimitRange makes invalid starts once that is raised", func() {
		create[corev1.LimitRange]("small", "spec: {limits: [{type: Container, default: {cpu: 100m}}]}")
		createSession("s", "pi: {resources: {requests: {cpu: 1}}}")
		awaitSession("s", isNotReady(v1alpha1.ReasonInvalidSpec, "cpu"))
		// A new manager has no events left over from the children's creation.
		restartManager()
		Eventually(operator.written).WithArguments("/pods").ShouldNot(BeEmpty())
		startSession("other", "")
		patch[corev1.LimitRange]("small", "spec: {limits: [{type: Container, default: {cpu: 2}}]}")
		awaitSession("s", isReady)
	})

	DescribeTable("keeps a working pod when the API server would refuse the next", func(spec, reason, message string) {
		startSession("s", "")
		changeSession("s", spec)
		Expect(awaitSession("s", hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, reason, message))).To(isReady)
		ask("s", "hello")
		changeSession("s", "pod: null")
		awaitSession("s", isReady, isUpToDate)
		Expect(kubelet.starts("s")).To(Equal(1))
	},
		Entry("as invalid", "pod: {tolerations: [{operator: Sometimes}]}", v1alpha1.ReasonInvalidSpec, "Sometimes"),
		Entry("for Pod Security", "pod: {securityContext: {runAsNonRoot: false}}", v1alpha1.ReasonRequestRefused, "PodSecurity"),
	)

	DescribeTable("says which reference is missing, where kubelet would wait in silence", func(spec, message string) {
		create[corev1.ConfigMap]("files", "data: {a: b}")
		createSession("s", spec)
		awaitSession("s", isNotReady(v1alpha1.ReasonReferenceNotFound, message))
	},
		Entry("a name that no request can carry", "pi: {envFrom: [{secretRef: {name: team/provider}}]}", `"team/provider"`),
		Entry("a projected Secret", "pod: {volumes: [{name: v, projected: {sources: [{secret: {name: absent}}]}}]}", `Secret "absent"`),
		Entry("a volume's item", "pod: {volumes: [{name: v, configMap: {name: files, items: [{key: c, path: c}]}}]}", `key "c"`),
	)

	It("does not take back a child that was orphaned to save it", func() {
		startSession("s", "")
		holdEvents(&operator.sessionLag)
		remove[v1alpha1.PiSession]("s", client.PropagationPolicy(metav1.DeletePropagationOrphan))
		patch[corev1.Secret]("s-writer", "metadata: {ownerReferences: null}")
		// The Service is mended after the Secrets, by a manager that still sees the session as alive.
		for range 2 {
			remove[corev1.Service]("s")
			await[corev1.Service]("s")
		}
		Expect(await[corev1.Secret]("s-writer").OwnerReferences).To(BeEmpty())
	})

	It("says that it waits for a Secret of its own that a finalizer holds", func() {
		createSession("s", "state: Closed")
		awaitSession("s", rests(v1alpha1.PhaseClosed))
		patch[corev1.Secret]("s-bridge", "metadata: {finalizers: [example.com/backup]}")
		remove[corev1.Secret]("s-bridge")
		awaitSession("s", hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonPodTerminating, "s-bridge"))
		changeSession("s", "state: Open")
		awaitSession("s", isNotReady(v1alpha1.ReasonPodTerminating, "s-bridge"))
		patch[corev1.Secret]("s-bridge", "metadata: {finalizers: null}")
		awaitSession("s", isReady)
	})

	It("says why the storage driver could not grow its volume", func() {
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Provisioner: "none", AllowVolumeExpansion: new(true)}
		Expect(kube.Create(ctx, class)).To(Succeed())
		startSession("s", "storage: {size: 2Gi, storageClassName: "+class.Name+"}")
		patchStatus[corev1.PersistentVolumeClaim]("s", `phase: Bound, capacity: {storage: 1Gi},
  conditions: [{type: ControllerResizeError, status: "True", message: the pool is full}]`)
		awaitSession("s", isReady, hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonResizeRefused, "the pool is full"))
	})
})
