package controllers_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// createAsWritten keeps the spelling of each value, which the Go types would change.
func createAsWritten(name, spec string) {
	GinkgoHelper()
	fields, err := yaml.YAMLToJSON([]byte("{" + spec + "}"))
	Expect(err).NotTo(HaveOccurred())
	session := &unstructured.Unstructured{Object: map[string]any{"spec": json.RawMessage(fields)}}
	session.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("PiSession"))
	session.SetNamespace(namespace)
	session.SetName(name)
	Expect(kube.Create(ctx, session)).To(Succeed())
}

var _ = Describe("A session with extreme settings", func() {
	DescribeTable("runs a turn, closes and archives", func(spec string, journalBytes int) {
		createAsWritten("s", spec)
		awaitSession("s", isReady)
		ask("s", "hello")
		Expect(asWriter("s").State(ctx)).To(HaveField("Settings.JournalMaxBytes", BeEquivalentTo(journalBytes)))

		changeSession("s", "state: Closed")
		awaitSession("s", rests(v1alpha1.PhaseClosed))
		changeSession("s", "state: Archived")
		awaitSession("s", rests(v1alpha1.PhaseArchived))
	},
		Entry("the least", "storage: {size: 16Mi}, journal: {maxSize: 1Mi}, pod: {terminationGracePeriodSeconds: 15}", 1<<20),
		Entry("the most", `turnTimeout: 2562047h, idleTimeout: 2562047h, journal: {maxSize: '9e99'}, storage: {size: 1000E},
			pod: {terminationGracePeriodSeconds: 604800}`, 4<<50),
		Entry("a volume beyond an int64", "storage: {size: '1e30'}", 1<<30),
	)

	It("takes them while it runs, and is archived in the same pod", func() {
		startSession("s", "pi: {env: [{name: A, value: b}]}")
		changeSession("s", "turnTimeout: 999999h, journal: {maxSize: 99Ei}")
		ask("s", "hello")
		changeSession("s", "state: Archived")
		awaitSession("s", rests(v1alpha1.PhaseArchived))
		awaitNoPod("s")
		Expect(kubelet.starts("s")).To(Equal(1))
	})

	DescribeTable("is archived though Pi can't have a pod", func(spec, reason string) {
		createSession("s", spec)
		awaitSession("s", isNotReady(reason))
		Expect(exists[corev1.Pod]("s")).To(BeFalse())
		changeSession("s", "state: Archived")
		awaitSession("s", rests(v1alpha1.PhaseArchived))
	},
		Entry("a negative quantity", "pi: {resources: {limits: {memory: '-1'}}}", v1alpha1.ReasonInvalidSpec),
		Entry("a Secret that is gone", "pi: {envFrom: [{secretRef: {name: gone}}]}", v1alpha1.ReasonReferenceNotFound),
	)
})
