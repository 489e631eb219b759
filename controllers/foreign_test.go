package controllers_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// definition returns a CRD that takes any fields.
func definition(group, version, kind string, scope apiextensionsv1.ResourceScope) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.TrimSuffix(strings.ToLower(kind), "y") + "ies"
	schema := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group, Annotations: map[string]string{"api-approved.kubernetes.io": "unapproved, a test's own"}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: scope, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{
				{Name: version, Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: schema}},
			},
		},
	}
}

func foreignKinds() []*apiextensionsv1.CustomResourceDefinition {
	return []*apiextensionsv1.CustomResourceDefinition{
		definition("cilium.io", "v2", "CiliumNetworkPolicy", apiextensionsv1.NamespaceScoped),
		definition("cilium.io", "v2", "CiliumClusterwideNetworkPolicy", apiextensionsv1.ClusterScoped),
		definition("crd.projectcalico.org", "v1", "NetworkPolicy", apiextensionsv1.NamespaceScoped),
		definition("projectcalico.org", "v3", "GlobalNetworkPolicy", apiextensionsv1.ClusterScoped),
		definition("policy.networking.k8s.io", "v1alpha1", "BaselineAdminNetworkPolicy", apiextensionsv1.ClusterScoped),
	}
}

func createForeign(version, kind, spec string) (remove func()) {
	GinkgoHelper()
	policy := &unstructured.Unstructured{}
	text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: strict, namespace: %s}, spec: {%s}}", version, kind, namespace, spec)
	Expect(yaml.Unmarshal([]byte(text), policy)).To(Succeed())
	Eventually(func() error { return kube.Create(ctx, policy) }).Should(Succeed())
	remove = func() { Expect(client.IgnoreNotFound(kube.Delete(ctx, policy))).To(Succeed()) }
	DeferCleanup(remove)
	return remove
}

var _ = Describe("Beside another kind of policy, a session's egress", func() {
	const everyPod = "endpointSelector: {}, egress: [{}]"
	awaitPolicy := await[networkingv1.NetworkPolicy]
	opensNothing := And(HaveField("Spec.PolicyTypes", ContainElement(networkingv1.PolicyTypeEgress)), HaveField("Spec.Egress", BeEmpty()))

	It("gives way from the first moment, and for as long as one may select the pod", func() {
		remove := createForeign("cilium.io/v2", "CiliumNetworkPolicy", everyPod)
		restartManager()
		createSession("s", "state: Closed")
		Expect(awaitPolicy("s")).To(opensNothing)
		awaitSession("s", limitsEgress(v1alpha1.ReasonOtherPolicy, `CiliumNetworkPolicy.cilium.io "strict" limits`, "Unmanaged"))

		for _, policy := range []struct{ version, kind, spec, message string }{
			{"cilium.io/v2", "CiliumClusterwideNetworkPolicy", everyPod, "limits the pod's egress"},
			{"crd.projectcalico.org/v1", "NetworkPolicy", "types: [Egress], selector: has(pi-operator.dev/session)", "limits the pod's egress"},
			{"projectcalico.org/v3", "GlobalNetworkPolicy", "types: [Egress], namespaceSelector: has(team)", "can't tell"},
			{"policy.networking.k8s.io/v1alpha1", "BaselineAdminNetworkPolicy", "subject: {namespaces: {}}, egress: [{action: Deny}]", "limits the pod's egress"},
		} {
			remove()
			awaitSession("s", limitsEgress("Internet"))
			remove = createForeign(policy.version, policy.kind, policy.spec)
			awaitSession("s", limitsEgress(v1alpha1.ReasonOtherPolicy, policy.kind, policy.message))
			// The status comes first if the manager's cache still has the policy of the round before.
			awaitPolicy("s", opensNothing)
		}

		changeSession("s", "network: {egress: Unmanaged}")
		awaitPolicy("s", HaveField("Spec.PolicyTypes", ConsistOf(networkingv1.PolicyTypeIngress)))
	})

	It("gives way to a kind that is installed while the manager runs", func() {
		createSession("s", "state: Closed")
		awaitSession("s", limitsEgress("Internet"))
		Expect(kube.Create(ctx, definition("policy.networking.k8s.io", "v1alpha2", "ClusterNetworkPolicy", apiextensionsv1.ClusterScoped))).To(Succeed())
		createForeign("policy.networking.k8s.io/v1alpha2", "ClusterNetworkPolicy", "tier: Baseline, subject: {namespaces: {}}, egress: [{action: Deny}]")
		awaitPolicy("s", opensNothing)
	})

	It("gives way to a kind that the manager may not read", func() {
		create[rbacv1.RoleBinding]("tenant", "roleRef: {kind: ClusterRole, name: "+managerRole+"}, subjects: [{kind: User, name: tenant}]")
		usual := managerLogin
		managerLogin = tenantLogin
		DeferCleanup(func() { managerLogin = usual })
		restartManager()
		createSession("s", "state: Closed")
		Expect(awaitPolicy("s")).To(opensNothing)
		awaitSession("s", limitsEgress(v1alpha1.ReasonOtherPolicy, "no right to read", "ciliumclusterwidenetworkpolicies"))
	})
})
