//go:build e2e

package harness

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/test/mockmodel"
)

// ModelConfigMap is in each Namespace, and holds the models.json for the mock model.
const ModelConfigMap = "mock-model"

// Namespace is one spec's own.
type Namespace struct{ Name string }

// NewNamespace makes a namespace that enforces Pod Security "restricted". If the spec fails, what is in it is printed.
func NewNamespace(ctx context.Context) *Namespace {
	GinkgoHelper()
	n := &Namespace{Name: "e2e-" + Tag()}
	object := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: n.Name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
	Expect(Client.Create(ctx, object)).To(Succeed())
	DeferCleanup(func(ctx SpecContext) {
		if CurrentSpecReport().Failed() {
			n.dump(ctx)
		}
		Expect(client.IgnoreNotFound(Client.Delete(ctx, object))).To(Succeed())
	})
	n.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: ModelConfigMap},
		Data:       map[string]string{"models.json": mockmodel.ModelsJSON(ModelURL)},
	})
	// No pod is admitted before this exists.
	Eventually(ctx, n.Get).WithArguments("default", &corev1.ServiceAccount{}).Should(Succeed())
	return n
}

// Create puts the object in the namespace.
func (n *Namespace) Create(ctx context.Context, object client.Object) {
	GinkgoHelper()
	object.SetNamespace(n.Name)
	Expect(Client.Create(ctx, object)).To(Succeed())
}

// Get reads the named object.
func (n *Namespace) Get(ctx context.Context, name string, into client.Object) error {
	return Client.Get(ctx, client.ObjectKey{Namespace: n.Name, Name: name}, into)
}

// Kubectl runs kubectl in the namespace.
func (n *Namespace) Kubectl(ctx context.Context, args ...string) (string, error) {
	return Run(ctx, "kubectl", append([]string{"--namespace", n.Name}, args...)...)
}

// Apply gives YAML to kubectl apply.
func (n *Namespace) Apply(ctx context.Context, yaml string) (string, error) {
	return RunWithInput(ctx, yaml, "kubectl", "--namespace", n.Name, "apply", "--filename", "-")
}

// Exec runs a command in a container.
func (n *Namespace) Exec(ctx context.Context, pod, container string, command ...string) (string, error) {
	return n.Kubectl(ctx, append([]string{"exec", pod, "--container", container, "--"}, command...)...)
}

func (n *Namespace) dump(ctx context.Context) {
	show := func(title string) func(string, error) {
		return func(output string, err error) {
			GinkgoWriter.Printf("--- %s\n%s\n", title, output)
			if err != nil {
				GinkgoWriter.Println(err)
			}
		}
	}
	show("sessions and turns")(n.Kubectl(ctx, "get", "pisessions,piturns", "--output", "yaml"))
	show("pods and claims")(n.Kubectl(ctx, "get", "pods,pvc", "--output", "wide"))
	show("events")(n.Kubectl(ctx, "events"))
	pods, _ := n.Kubectl(ctx, "get", "pods", "--output", "name")
	for pod := range strings.FieldsSeq(pods) {
		show(pod)(n.Kubectl(ctx, "logs", pod, "--all-containers", "--prefix", "--ignore-errors", "--tail", "40"))
	}
	logs, err := Run(ctx, "kubectl", "--namespace", OperatorNamespace, "logs", "--selector", "app.kubernetes.io/name=pi-operator", "--tail", "2000")
	var ours strings.Builder
	for line := range strings.Lines(logs) {
		if strings.Contains(line, n.Name) {
			ours.WriteString(line)
		}
	}
	show("the manager, on this namespace")(ours.String(), err)
}
