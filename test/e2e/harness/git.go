//go:build e2e

package harness

import (
	"context"
	_ "embed"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

// GitUsername and GitPassword open the git server's /private.
const GitUsername, GitPassword = "user", "planted-git-password"

// GitPod is the git server's pod. Its repositories are in /tmp/www.
const GitPod = "git"

//go:embed git.js
var gitFrontEnd string

const gitServer = `set -e
cd /tmp
git init -q -b main work
commit() { echo "$1" >work/README; git -C work add .; git -C work -c user.name=test -c user.email=test@example.com commit -qm "$1"; }
commit first
git -C work tag v1
commit second
for name in public private; do git clone -q --bare work "www/$name"; done
exec node -e "$FRONT_END"`

// StartGitServer serves one repository as /public and as /private, and returns the server's URL. Its README says
// "first" at the tag v1, and "second" on main.
func (n *Namespace) StartGitServer(ctx context.Context) string {
	GinkgoHelper()
	pod := NewPod(GitPod, PiImage)
	pod.Spec.Containers[0].Command = []string{"sh", "-c", gitServer}
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "FRONT_END", Value: gitFrontEnd}, {Name: "LOGIN", Value: GitUsername + ":" + GitPassword}}
	n.Create(ctx, pod)
	// The server may answer before kubelet has reported its address.
	n.WaitForPod(ctx, GitPod, corev1.PodRunning)
	Eventually(ctx, n.Exec).WithArguments(GitPod, MainContainer, "git", "ls-remote", "http://127.0.0.1:8080/public").Should(ContainSubstring("v1"))
	return fmt.Sprintf("http://%s:8080", Must(n.Pod(ctx, GitPod)).Status.PodIP)
}

// GitBranches lists the branches of the git server's /private, one a line.
func (n *Namespace) GitBranches(ctx context.Context) (string, error) {
	return n.Exec(ctx, GitPod, MainContainer, "git", "-C", "/tmp/www/private", "branch", "--format=%(refname:short)")
}
