// Package manifests_test gives the chart, the kustomize manifests and the samples to a real API server.
package manifests_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pi-operator/pi-operator/test/testenv"
)

var kubeconfig string

func TestManifests(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Manifests")
}

var _ = BeforeSuite(func() {
	log.SetLogger(GinkgoLogr)
	env := &envtest.Environment{
		BinaryAssetsDirectory:    filepath.Dir(testenv.Tool(GinkgoT(), "kube-apiserver")),
		ControlPlaneStartTimeout: 2 * time.Minute,
	}
	_, err := env.Start()
	DeferCleanup(env.Stop)
	Expect(err).NotTo(HaveOccurred())
	kubeconfig = filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(kubeconfig, env.KubeConfig, 0o600)).To(Succeed())

	// A warning fails too, as Pod Security gives no more than that for a Deployment.
	must(kubectl("", "create", "namespace", "pi-operator-system"))
	must(kubectl("", "label", "namespace", "pi-operator-system", "pod-security.kubernetes.io/warn=restricted"))
	must(kubectl("", "apply", "--warnings-as-errors", "--kustomize", "config/default", "--server-side"))
	must(kubectl("", "wait", "crd", "--all", "--for=condition=Established", "--timeout=1m"))
})

// run runs a tool in the repository's root and returns its output.
func run(tool, stdin string, args ...string) (string, error) {
	cmd := exec.Command(testenv.Tool(GinkgoT(), tool), args...)
	cmd.Dir = testenv.Root(GinkgoT())
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+filepath.Dir(kubeconfig))
	cmd.Stdin = strings.NewReader(stdin)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", tool, strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

func kubectl(stdin string, args ...string) (string, error) { return run("kubectl", stdin, args...) }

func render(release, namespace, values string) (string, error) {
	return run("helm", values, "template", release, "charts/pi-operator", "--namespace", namespace, "--values", "-")
}

func must(out string, err error) string {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return out
}

// objects indexes a stream of manifests by "Kind/name" or "Kind/namespace/name".
func objects(manifests string) map[string]*unstructured.Unstructured {
	GinkgoHelper()
	found := map[string]*unstructured.Unstructured{}
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096)
	for {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return found
		}
		Expect(err).NotTo(HaveOccurred())
		if object.Object != nil {
			found[filepath.Join(object.GetKind(), object.GetNamespace(), object.GetName())] = &object
		}
	}
}
