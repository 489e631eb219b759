//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// assignIDs does to a namespace what OpenShift's restricted-v2 does: each container that names no user gets the first
// of the namespace's range, as does fsGroup, and any other id is refused.
const assignIDs = `
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: NAMESPACE}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.securityContext.fsGroup) ? [] :
          [JSONPatch{op: "add", path: "/spec/securityContext/fsGroup", value: 1000680000}]
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.securityContext.runAsUser) ? [] :
          [0, 1].filter(i, i < size(object.spec.containers)).map(i,
            JSONPatch{op: "add", path: "/spec/containers/" + string(i) + "/securityContext/runAsUser", value: 1000680000})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: NAMESPACE}
spec: {policyName: NAMESPACE}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAMESPACE}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
    - expression: >-
        object.spec.securityContext.?fsGroup.orValue(0) == 1000680000 &&
        object.spec.securityContext.?runAsUser.orValue(1000680000) == 1000680000
      message: unable to validate against any security context constraint
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAMESPACE}
spec: {policyName: NAMESPACE, validationActions: [Deny]}
`

// editIntoNewPod changes the spec, and waits until Pi runs in the pod that follows.
func editIntoNewPod(ctx context.Context, session *harness.Session, edit func(*v1alpha1.PiSessionSpec)) {
	GinkgoHelper()
	old := harness.Must(session.Pod(ctx)).UID
	session.Edit(ctx, edit)
	Eventually(ctx, session.Pod).Should(HaveField("UID", Not(Equal(old))))
	Eventually(ctx, session.Status).Should(Satisfy(func(status v1alpha1.PiSessionStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) &&
			meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionUpToDate)
	}))
}

var _ = Describe("The user of a session's pod", func() {
	const logUser = "bash umask 077; for f in ~/log /workspace/log; do id -u >>$f; done; cat ~/log /workspace/log | xargs"

	It("can change, and keeps the history, the workspace and the home", func(ctx SpecContext) {
		session := harness.NewNamespace(ctx).StartSession(ctx, "users")
		Expect(session.Ask(ctx, logUser)).To(ContainSubstring("65532 65532"))
		before := harness.Must(session.Status(ctx))

		By("changing the user of both containers")
		editIntoNewPod(ctx, session, func(spec *v1alpha1.PiSessionSpec) {
			spec.Pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000)), RunAsGroup: new(int64(1000))}
		})
		Expect(session.Ask(ctx, logUser)).To(ContainSubstring("65532 1000 65532 1000"))

		By("changing Pi's alone")
		editIntoNewPod(ctx, session, func(spec *v1alpha1.PiSessionSpec) {
			spec.Pod.ContainerSecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(2000))}
		})
		Expect(session.Ask(ctx, logUser)).To(ContainSubstring("65532 1000 2000 65532 1000 2000"))
		Eventually(ctx, session.Status).Should(And(
			HaveField("Bridge.ID", before.Bridge.ID), HaveField("Conversation.ID", before.Conversation.ID), HaveField("LastTurnNumber", BeEquivalentTo(3)),
			HaveField("Conditions", ContainElement(And(HaveField("Type", v1alpha1.ConditionHistorySynced), HaveField("Status", BeEquivalentTo("True")))))))

		By("leaving a private file private in a new pod of the same users, whose /dev/shm follows its memory limit")
		harness.Must(session.Exec(ctx, "bash", "-c", "umask 077; touch ~/key"))
		editIntoNewPod(ctx, session, func(spec *v1alpha1.PiSessionSpec) {
			spec.Pi.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("768Mi")}
		})
		Expect(session.Exec(ctx, "stat", "-c", "%a", "/home/pi/key")).To(ContainSubstring("600"))
		Expect(session.Exec(ctx, "df", "-k", "/dev/shm")).To(ContainSubstring(fmt.Sprint(768 << 10)))
		harness.Must(session.Exec(ctx, "dd", "if=/dev/zero", "of=/dev/shm/large", "bs=1M", "count=100"))
	})

	It("can differ from the one that wrote a release's volume", func(ctx SpecContext) {
		namespace := newDaemonHost(ctx, "").namespace
		restoreClaim(ctx, namespace, "review", testenv.Root(GinkgoT(), "test", "e2e", "testdata", "stored", "v1", "review.tar.gz"))
		// Kubelet applies fsGroup to a local volume only if no other pod has it mounted.
		Eventually(ctx, namespace.Kubectl).WithArguments("get", "pods", "--output=name").Should(BeEmpty())
		session := namespace.StartSession(ctx, "review", func(spec *v1alpha1.PiSessionSpec) {
			Expect(yaml.UnmarshalStrict([]byte(clonedWorkspace), spec)).To(Succeed())
			spec.Pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000))}
		})
		Expect(earlierPrompts(ctx, session)).To(Equal([]string{"one", writeNotes, "four", "ask confirm"}))
		Expect(session.Ask(ctx, "bash id -u >>notes && git add notes && git commit -qm notes && git show HEAD:notes | xargs")).
			To(ContainSubstring("written 1000"))
	})

	It("is the cluster's choice where the cluster assigns ids", func(ctx SpecContext) {
		namespace := harness.NewNamespace(ctx)
		policies := strings.ReplaceAll(assignIDs, "NAMESPACE", namespace.Name)
		harness.Must(namespace.Apply(ctx, policies))
		DeferCleanup(func(ctx SpecContext) {
			harness.Must(harness.RunWithInput(ctx, policies, "kubectl", "delete", "--filename=-"))
		})

		By("waiting until the policies hold, and admit the manager's pod")
		template := harness.Must(harness.Run(ctx, "kubectl", "get", "deployment", harness.Release, "--namespace", harness.OperatorNamespace,
			"--output=jsonpath={.spec.template.spec}"))
		manager := `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "manager"}, "spec": ` + template + `}`
		harness.Must(namespace.Kubectl(ctx, "create", "serviceaccount", harness.Release))
		admit := func(ctx context.Context, pod string) (string, error) {
			return harness.RunWithInput(ctx, pod, "kubectl", "create", "--namespace", namespace.Name, "--dry-run=server", "--output=yaml", "--filename=-")
		}
		Eventually(ctx, admit).WithArguments(manager).Should(ContainSubstring("runAsUser: 1000680000"))
		Eventually(ctx, func(ctx context.Context) error {
			_, err := admit(ctx, strings.Replace(manager, `"runAsNonRoot"`, `"runAsUser": 65532, "runAsNonRoot"`, 1))
			return err
		}).Should(MatchError(ContainSubstring("security context constraint")))

		session := namespace.StartSession(ctx, "assigned")
		Expect(session.Ask(ctx, logUser)).To(ContainSubstring("1000680000 1000680000"))
		editIntoNewPod(ctx, session, func(spec *v1alpha1.PiSessionSpec) { spec.Workspace.Trusted = true })
		Expect(session.Ask(ctx, logUser)).To(ContainSubstring(strings.Repeat(" 1000680000", 4)))

		By("keeping that pod when the user asks for an id that the cluster refuses")
		session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) {
			spec.Pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000))}
		})
		Eventually(ctx, session.Status).Should(HaveField("Conditions", ContainElement(And(
			HaveField("Type", v1alpha1.ConditionUpToDate), HaveField("Message", ContainSubstring("security context constraint"))))))
		Expect(session.Ask(ctx, "hello")).To(Equal("echo: hello"))
	})
})
