//go:build e2e

package harness

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/internal/testenv"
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

func ctr(ctx context.Context, args ...string) {
	GinkgoHelper()
	Must(Run(ctx, "hack/cluster/cluster", append([]string{"ctr"}, args...)...))
}

// TagImage gives an image in the cluster another name.
func TagImage(ctx context.Context, image, name string) {
	GinkgoHelper()
	ctr(ctx, "images", "tag", "--force", image, name)
}
