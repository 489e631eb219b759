//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
	"github.com/pi-operator/pi-operator/test/testenv"
)

const chart = "charts/pi-operator"

func helm(ctx context.Context, stdin string, args ...string) string {
	GinkgoHelper()
	return harness.Must(harness.RunWithInput(ctx, stdin, "helm", append(args, "--namespace", harness.OperatorNamespace)...))
}

// uninstallChart returns once the managers have gone. Helm's own --wait now and then gives up at once.
func uninstallChart(ctx context.Context) {
	GinkgoHelper()
	helm(ctx, "", "uninstall", harness.Release, "--cascade=foreground")
	Eventually(ctx, operatorNamespace.Kubectl).WithArguments("get", "deployments", "--output=name").Should(BeEmpty())
}

// nextChart returns a copy of the chart whose PiSession has one more field, spec.novelty.
func nextChart() string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(os.CopyFS(dir, os.DirFS(testenv.Root(GinkgoT(), chart)))).To(Succeed())
	path := filepath.Join(dir, "generated/crds/pi-operator.dev_pisessions.yaml")
	const field = "\n              turnTimeout:\n"
	crd := strings.Replace(string(harness.Must(os.ReadFile(path))), field, "\n              novelty: {type: string}"+field, 1)
	Expect(os.WriteFile(path, []byte(crd), 0o600)).To(Succeed())
	return dir
}

// leader returns the name of the pod that holds the Lease.
func leader(ctx context.Context) (string, error) {
	var lease coordinationv1.Lease
	if err := operatorNamespace.Get(ctx, "pi-operator-manager", &lease); err != nil || lease.Spec.HolderIdentity == nil {
		return "", err
	}
	pod, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	return pod, nil
}

var operatorNamespace = &harness.Namespace{Name: harness.OperatorNamespace}

var _ = Describe("During a turn,", Serial, Ordered, func() {
	var (
		ns      *harness.Namespace
		session *harness.Session
		values  string
	)
	install := func(ctx context.Context, chart string, flags ...string) {
		GinkgoHelper()
		helm(ctx, values, append([]string{"upgrade", "--install", harness.Release, chart, "--values=-", "--force-conflicts", "--wait"}, flags...)...)
	}
	finish := func(ctx context.Context, turn string) {
		GinkgoHelper()
		Expect(ns.WaitForTurn(ctx, turn)).To(HaveField("Phase", v1alpha1.TurnSucceeded))
		Expect(harness.ModelRequests(ctx, turn)).To(HaveLen(1))
	}

	BeforeAll(func(ctx SpecContext) {
		values = helm(ctx, "", "get", "values", harness.Release, "--output=yaml")
		DeferCleanup(func(ctx SpecContext) { install(ctx, chart) })
		ns = harness.NewNamespace(ctx)
		session = ns.StartSession(ctx, "steady")
	})

	It("the leading manager is killed, and another takes the PiTurn to its end", func(ctx SpecContext) {
		turn := holdTurn(ctx, session)
		old := harness.Must(leader(ctx))
		operatorNamespace.KillContainer(ctx, old, "manager")
		// Otherwise kubelet starts it again, in time to win the Lease back.
		harness.Must(operatorNamespace.Kubectl(ctx, "delete", "pod", old, "--wait=false"))
		harness.ReleaseGate(ctx, turn)

		finish(ctx, turn)
		Expect(leader(ctx)).NotTo(Equal(old))
	})

	It("an upgrade brings a new bridge and a new field, and the pod waits for the turn", func(ctx SpecContext) {
		repository, _, _ := strings.Cut(harness.BridgeImage, ":")
		harness.TagImage(ctx, harness.BridgeImage, repository+":next")
		pod, observer := harness.Must(session.Pod(ctx)), session.Attach(ctx, protocol.RoleObserver)
		turn := holdTurn(ctx, session)

		install(ctx, nextChart(), "--set=bridge.image.tag=next")
		Eventually(ctx, session.Status).Should(And(beWaitingForIdle(), HaveField("Phase", v1alpha1.PhaseRunning)))
		Expect(session.Pod(ctx)).To(And(HaveField("UID", pod.UID), HaveField("DeletionTimestamp", BeNil())))
		Eventually(ctx, ns.Kubectl).
			WithArguments("patch", "pisession", session.Name, "--type=merge", `--patch={"spec": {"novelty": "stored"}}`, "--output=jsonpath={.spec.novelty}").
			Should(Equal("stored"))

		harness.ReleaseGate(ctx, turn)
		finish(ctx, turn)
		harness.NextEvent[*protocol.TurnEnded](ctx, observer)
		observer.Records = nil
		harness.NextEvent[*protocol.TurnEnded](ctx, observer)
		Expect(observer.Records.Deltas()).To(HaveLen(2 * heldDeltas))
		waitForNewPod(ctx, session, pod)
		Expect(session.Pod(ctx)).To(HaveField("Spec.Containers", ContainElement(HaveField("Image", repository+":next"))))
	})

	It("the chart is uninstalled, an eviction still waits for the turn, and an operator with Roles picks it up", func(ctx SpecContext) {
		turn := holdTurn(ctx, session)
		uninstallChart(ctx)
		evict(ctx, harness.Must(session.Pod(ctx)))
		Eventually(ctx, session.Bridge(ctx, protocol.RoleObserver).State).Should(HaveField("ShuttingDown", true))
		harness.ReleaseGate(ctx, turn)
		waitForNoPod(ctx, session)
		Expect(session.Get(ctx)).To(HaveField("DeletionTimestamp", BeNil()))
		Expect(ns.Get(ctx, session.Name, &corev1.PersistentVolumeClaim{})).To(Succeed())

		// A gateway would need a cluster-wide right, to review tokens.
		install(ctx, chart, "--set=bridge.image.tag=next,replicas=1,gateway.enabled=false,watchNamespaces={"+ns.Name+"}")
		finish(ctx, turn)
		Expect(earlierPrompts(ctx, session)).To(HaveLen(3))
		bindings := strings.Fields(harness.Must(harness.Run(ctx, "kubectl", "get", "clusterrolebindings", "--output=name")))
		Expect(bindings).NotTo(ContainElement(And(ContainSubstring("pi-operator"), Not(ContainSubstring("-nodes-")))))
	})
})
