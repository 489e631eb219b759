//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

var _ = Describe("A session's NetworkPolicy", func() {
	It("admits its namespace and access.from, but no other session", func(ctx SpecContext) {
		ns, elsewhere := harness.NewNamespace(ctx), harness.NewNamespace(ctx)
		target := ns.CreateSession(ctx, "target")
		// Otherwise its own egress would stop it, whatever the target admits.
		sibling := ns.CreateSession(ctx, "sibling", func(spec *v1alpha1.PiSessionSpec) { spec.Network.Egress = v1alpha1.EgressUnmanaged })
		for _, namespace := range []*harness.Namespace{ns, elsewhere} {
			pod := harness.NewPod("probe", harness.PiImage)
			pod.Spec.Containers[0].Command = []string{"sleep", "600"}
			namespace.Create(ctx, pod)
		}
		ns.WaitForPod(ctx, "probe", corev1.PodRunning)
		elsewhere.WaitForPod(ctx, "probe", corev1.PodRunning)
		target.WaitReady(ctx)
		sibling.WaitReady(ctx)

		bridge, model := fmt.Sprintf("target.%s.svc/%d", ns.Name, v1alpha1.BridgePort), "mock-model.mock-model.svc/8080"
		connect := func(ctx context.Context, from *harness.Namespace, pod, container, to string) (string, error) {
			result, err := from.Exec(ctx, pod, container, "bash", "-c", `timeout 2 bash -c ": </dev/tcp/$0" && echo open || echo shut`, to)
			return strings.TrimSpace(result), err
		}
		Eventually(ctx, connect).WithArguments(ns, "probe", harness.MainContainer, bridge).Should(Equal("open"))
		Eventually(ctx, connect).WithArguments(ns, sibling.Name, v1alpha1.ContainerPi, model).Should(Equal("open"))
		Eventually(ctx, connect).WithArguments(ns, sibling.Name, v1alpha1.ContainerPi, bridge).Should(Equal("shut"))
		Eventually(ctx, connect).WithArguments(elsewhere, "probe", harness.MainContainer, bridge).Should(Equal("shut"))

		pod := harness.Must(target.Pod(ctx))
		target.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) {
			spec.Access.From = []networkingv1.NetworkPolicyPeer{{
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: elsewhere.Name}},
			}}
		})
		Eventually(ctx, connect).WithArguments(elsewhere, "probe", harness.MainContainer, bridge).Should(Equal("open"))
		Expect(target.Pod(ctx)).To(HaveField("UID", pod.UID))
	})
})
