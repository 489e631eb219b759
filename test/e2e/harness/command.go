//go:build e2e

package harness

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/test/testenv"
)

// Run runs a program, such as kubectl, helm or one in bin/, from the repository's root. It returns the standard
// output; the error holds the standard error.
func Run(ctx context.Context, program string, args ...string) (string, error) {
	return RunWithInput(ctx, "", program, args...)
}

// RunWithInput is Run with standard input.
func RunWithInput(ctx context.Context, input, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = testenv.Root(GinkgoT()), strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return stdout.String(), nil
}

// Must returns value, or fails the spec: Must(Run(ctx, "helm", "list")).
func Must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func onNode(ctx context.Context, command ...string) string {
	GinkgoHelper()
	return Must(Run(ctx, "hack/cluster/cluster", append([]string{"node"}, command...)...))
}

func ctr(ctx context.Context, args ...string) string {
	GinkgoHelper()
	return onNode(ctx, append([]string{"ctr", "--namespace", "k8s.io"}, args...)...)
}

// OpenFiles counts the descriptors of a container's first process.
func OpenFiles(ctx context.Context, pod *corev1.Pod, container string) int {
	GinkgoHelper()
	id := strings.TrimPrefix(ContainerStatus(pod, container).ContainerID, "containerd://")
	task := regexp.MustCompile(`(?m)^` + id + ` +(\d+) +RUNNING`).FindStringSubmatch(ctr(ctx, "tasks", "list"))
	Expect(task).NotTo(BeEmpty(), "container %s of pod %s must be running", container, pod.Name)
	return len(strings.Fields(onNode(ctx, "ls", "/proc/"+task[1]+"/fd")))
}

// TagImage gives an image in the cluster another name.
func TagImage(ctx context.Context, image, name string) {
	GinkgoHelper()
	ctr(ctx, "images", "tag", "--force", image, name)
}
