//go:build e2e

package e2e

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

var _ = Describe("A session's egress", func() {
	It("is closed to private addresses until the spec lists one, and never opens what another policy closes", func(ctx SpecContext) {
		ns, elsewhere := harness.NewNamespace(ctx), harness.NewNamespace(ctx)
		session := ns.CreateSession(ctx, "confined")
		for _, namespace := range []*harness.Namespace{ns, elsewhere} {
			pod := harness.NewPod("server", harness.PiImage)
			pod.Spec.Containers[0].Command = []string{"sh", "-c", "httpd -p 8081 -h /tmp && exec httpd -f -p 8080 -h /tmp"}
			namespace.Create(ctx, pod)
		}
		addressIn := func(namespace *harness.Namespace) string {
			namespace.WaitForPod(ctx, "server", corev1.PodRunning)
			return harness.Must(namespace.Pod(ctx, "server")).Status.PodIP
		}
		neighbour, private := addressIn(ns), addressIn(elsewhere)
		const model = "mock-model.mock-model.svc"
		connect := func(ctx context.Context, host, port string) (string, error) {
			result, err := session.Exec(ctx, "bash", "-c", `timeout 2 bash -c ": </dev/tcp/$0/$1" && echo open || echo shut`, host, port)
			return strings.TrimSpace(result), err
		}
		expect := func(host, port, state string) {
			GinkgoHelper()
			Eventually(ctx, connect).WithArguments(host, port).Should(Equal(state), "%s:%s", host, port)
		}
		session.WaitReady(ctx)

		By("default")
		expect(neighbour, "8080", "open")
		expect(model, "8080", "open")
		expect(private, "8080", "shut")
		Expect(session.Status(ctx)).To(haveCondition(v1alpha1.ConditionEgressLimited, metav1.ConditionTrue, "Internet", ContainSubstring(model+":8080")))

		By("reading the rule for link-local addresses, to which nothing is ever sent")
		var policy networkingv1.NetworkPolicy
		Expect(ns.Get(ctx, session.Name, &policy)).To(Succeed())
		Expect(policy.Spec.Egress).To(ContainElement(HaveField("To", ContainElement(
			HaveField("IPBlock", HaveValue(And(HaveField("CIDR", "0.0.0.0/0"), HaveField("Except", ContainElement("169.254.0.0/16")))))))))

		By("listing one port of the private address")
		pod := harness.Must(session.Pod(ctx))
		session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) {
			spec.Network = v1alpha1.NetworkSpec{Egress: v1alpha1.EgressListed, To: []v1alpha1.Destination{{
				NetworkPolicyPeer: networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: private + "/32"}},
				Ports:             []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(8080))}},
			}}}
		})
		expect(private, "8080", "open")
		expect(private, "8081", "shut")
		Expect(session.Ask(ctx, "hello")).To(Equal("echo: hello"))

		By("closing the namespace with a policy of the administrator's")
		ns.Create(ctx, &networkingv1.NetworkPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: "deny-all"},
			Spec:       networkingv1.NetworkPolicySpec{PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}},
		})
		expect(neighbour, "8080", "shut")
		expect(private, "8080", "open")
		Expect(session.Pod(ctx)).To(HaveField("UID", pod.UID))
	})
})
