//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

type fault struct {
	name   string
	inject func(context.Context, *harness.Session)
}

// faults remembers which bridge image the chart names. Each upgrade swaps it for the other tag of the same image.
type faults struct {
	tags     [2]string
	upgrades int
}

func newFaults(ctx context.Context) *faults {
	repository, tag, _ := strings.Cut(harness.BridgeImage, ":")
	f := &faults{tags: [2]string{tag, "chaos"}}
	harness.TagImage(ctx, harness.BridgeImage, repository+":"+f.tags[1])
	DeferCleanup(func(ctx SpecContext) {
		if f.upgrades%2 == 1 {
			f.upgrade(ctx)
		}
	})
	return f
}

func (f *faults) kinds() []fault {
	return []fault{
		{"Pi killed", killPi},
		{"bridge container killed", func(ctx context.Context, s *harness.Session) { killInPod(ctx, s, v1alpha1.ContainerBridge) }},
		{"Pi container killed", func(ctx context.Context, s *harness.Session) { killInPod(ctx, s, v1alpha1.ContainerPi) }},
		{"pod deleted", replacePod},
		{"pod killed", killPod},
		{"managers killed", killManagers},
		{"gateway killed", func(ctx context.Context, _ *harness.Session) { harness.KillGateway(ctx) }},
		{"chart upgraded", func(ctx context.Context, s *harness.Session) {
			f.upgrade(ctx)
			waitForBridgeTag(ctx, s.Namespace, f.tags[f.upgrades%2])
		}},
	}
}

func killPi(ctx context.Context, session *harness.Session) {
	state := harness.Must(session.Bridge(ctx, protocol.RoleObserver).State(ctx))
	Expect(state.Pi.PID).To(BeNumerically(">", 1))
	harness.Must(session.Exec(ctx, "bash", "-c", fmt.Sprint("kill -KILL ", state.Pi.PID)))
}

// Kubelet doubles its wait at each restart of a container, up to minutes. A new pod starts that afresh.
func killInPod(ctx context.Context, session *harness.Session, container string) {
	if harness.ContainerStatus(harness.Must(session.Pod(ctx)), container).RestartCount > 0 {
		replacePod(ctx, session)
	}
	session.Namespace.KillContainer(ctx, session.Name, container)
}

func replacePod(ctx context.Context, session *harness.Session) {
	old := harness.Must(session.Pod(ctx))
	Expect(harness.Client.Delete(ctx, old)).To(Succeed())
	Eventually(ctx, session.Pod).Should(And(Not(HaveField("UID", old.UID)), HaveField("Status.Phase", corev1.PodRunning)))
}

func killPod(ctx context.Context, session *harness.Session) {
	session.Namespace.KillContainer(ctx, session.Name, v1alpha1.ContainerBridge)
	session.Namespace.KillContainer(ctx, session.Name, v1alpha1.ContainerPi)
	replacePod(ctx, session)
}

func managerPods(ctx context.Context) (running []corev1.Pod) {
	var pods corev1.PodList
	Expect(harness.Client.List(ctx, &pods, client.InNamespace(harness.OperatorNamespace), client.HasLabels{"pi-operator.dev/manager"})).To(Succeed())
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			running = append(running, pod)
		}
	}
	return running
}

// The leader gets no chance to give up its Lease.
func killManagers(ctx context.Context, _ *harness.Session) {
	ns := &harness.Namespace{Name: harness.OperatorNamespace}
	for _, pod := range managerPods(ctx) {
		ns.KillContainer(ctx, pod.Name, "manager")
		Expect(harness.Client.Delete(ctx, &pod)).To(Succeed())
	}
}

func (f *faults) upgrade(ctx context.Context) {
	f.upgrades++
	harness.Must(harness.Run(ctx, "helm", "upgrade", harness.Release, "charts/pi-operator", "--namespace", harness.OperatorNamespace,
		"--reuse-values", "--set-string", "bridge.image.tag="+f.tags[f.upgrades%2], "--wait"))
}

// Constant turns must not keep a session from its new pod.
func waitForBridgeTag(ctx context.Context, ns *harness.Namespace, tag string) {
	Eventually(ctx, func() ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := harness.Client.List(ctx, &pods, client.InNamespace(ns.Name))
		return pods.Items, err
	}).Should(HaveEach(HaveField("Spec.Containers", ContainElement(HaveField("Image", HaveSuffix(":"+tag))))))
}
