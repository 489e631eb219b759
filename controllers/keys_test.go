package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/controllers/internal/isolation"
)

var _ = Describe("A provider's key", func() {
	const spec = "pi: {envFrom: [{secretRef: {name: s-keys}}]}"
	holds := func(key string) OmegaMatcher {
		return HaveField("Data", HaveKeyWithValue(isolation.ConfigKey, ContainSubstring(key)))
	}
	isolated := func(status metav1.ConditionStatus, reason string, message ...string) OmegaMatcher {
		return hasCondition(v1alpha1.ConditionKeysIsolated, status, reason, message...)
	}
	BeforeEach(func() { create[corev1.Secret]("s-keys", "stringData: {ANTHROPIC_API_KEY: fake-first}") })

	It("is changed in the running pod, and withdrawn only with that pod", func() {
		startSession("s", spec)
		awaitSession("s", isolated(metav1.ConditionTrue, v1alpha1.ReasonIsolated, "ANTHROPIC_API_KEY"))
		before := awaitPod("s").Annotations[children.AnnotationCredentials]
		createTurn("t", "s", "hang", "")
		awaitTurn("t", isRunning)

		remove[corev1.Secret]("s-keys")
		awaitSession("s", hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonReferenceNotFound))
		create[corev1.Secret]("s-keys", "stringData: {ANTHROPIC_API_KEY: fake-second}")
		await[corev1.Secret]("s.keys", holds("fake-second"))
		awaitPod("s", HaveField("Annotations", Not(HaveKeyWithValue(children.AnnotationCredentials, before))))
		awaitSession("s", isUpToDate)

		changeSession("s", "pi: null")
		awaitSession("s", hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonWaitingForIdle))
		Expect(await[corev1.Secret]("s.keys")).To(holds("fake-second"))
		Expect(kubelet.starts("s")).To(Equal(1))
		patch[v1alpha1.PiTurn]("t", "spec: {abort: true}")
		awaitGone[corev1.Secret]("s.keys")
	})

	It("counts as readable for as long as the pod that has it", func() {
		kubelet.idle.Store(true)
		createSession("s", "pi: {envFrom: [{secretRef: {name: s-keys}}], exposeKeys: [ANTHROPIC_API_KEY]}")
		awaitSession("s", isolated(metav1.ConditionFalse, v1alpha1.ReasonKeysExposed, "ANTHROPIC_API_KEY"))
		awaitPod("s")
		patch[corev1.Pod]("s", "metadata: {finalizers: [example.com/hold]}")
		changeSession("s", "pi: {exposeKeys: null}")
		Expect(awaitSession("s", isNotReady(v1alpha1.ReasonPodTerminating))).To(isolated(metav1.ConditionFalse, v1alpha1.ReasonKeysExposed))

		patch[corev1.Pod]("s", "metadata: {annotations: {pi-operator.dev/keys: null}}")
		awaitSession("s", isolated(metav1.ConditionFalse, v1alpha1.ReasonKeysReadable, "ANTHROPIC_API_KEY", "earlier release"))
		patch[corev1.Pod]("s", "metadata: {finalizers: null}")
		awaitSession("s", isolated(metav1.ConditionTrue, v1alpha1.ReasonIsolated))
	})

	It("in a file that is not valid keeps the pod from being made", func() {
		kubelet.idle.Store(true)
		patch[corev1.Secret]("s-keys", "stringData: {auth.json: '{'}")
		createSession("s", "pi: {config: [{secretName: s-keys}]}")
		awaitSession("s", isNotReady(v1alpha1.ReasonReferenceInvalid, "auth.json"))
		Expect(exists[corev1.Pod]("s")).To(BeFalse())
		patch[corev1.Secret]("s-keys", "stringData: {auth.json: ''}")
		awaitPod("s")
	})
})
