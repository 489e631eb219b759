//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/testenv"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

// gitServer serves one repository over git's plain-file HTTP protocol, as /public and, with a password, as /private.
const gitServer = `set -e
cd /tmp
git init -q -b main work
commit() { echo "$1" >work/README; git -C work add .; git -C work -c user.name=test -c user.email=test@example.com commit -qm "$1"; }
commit first
git -C work tag v1
commit second
for name in public private; do git clone -q --bare work "www/$name"; git -C "www/$name" update-server-info; done
echo /private:user:secret >httpd.conf
exec httpd -f -p 8080 -h www -c /tmp/httpd.conf`

// startGitServer returns the server's URL.
func startGitServer(ctx context.Context, ns *harness.Namespace) string {
	GinkgoHelper()
	pod := harness.NewPod("git", harness.PiImage)
	pod.Spec.Containers[0].Command = []string{"sh", "-c", gitServer}
	ns.Create(ctx, pod)
	// The server may answer before kubelet has reported its address.
	ns.WaitForPod(ctx, pod.Name, corev1.PodRunning)
	Eventually(ctx, ns.Exec).WithArguments("git", harness.MainContainer, "git", "ls-remote", "http://127.0.0.1:8080/public").Should(ContainSubstring("v1"))
	return fmt.Sprintf("http://%s:8080", harness.Must(ns.Pod(ctx, "git")).Status.PodIP)
}

func newClaim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("32Mi")}},
	}}
}

var _ = Describe("A git workspace", Ordered, func() {
	var (
		ns              *harness.Namespace
		public, private *harness.Session
	)
	step := func(name string, run v1alpha1.SetupPolicy, script string) v1alpha1.SetupStep {
		return v1alpha1.SetupStep{Name: name, Run: run, Command: []string{"sh", "-c", script}}
	}
	login := func(ctx SpecContext, password string) {
		harness.Must(ns.Apply(ctx, "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: user, password: "+password+"}}"))
	}

	BeforeAll(func(ctx SpecContext) {
		ns = harness.NewNamespace(ctx)
		server := startGitServer(ctx, ns)
		login(ctx, "wrong")
		private = ns.CreateSession(ctx, "private", func(spec *v1alpha1.PiSessionSpec) {
			spec.Workspace = v1alpha1.WorkspaceSpec{Path: "/src/shop", Git: &v1alpha1.GitSource{URL: server + "/private", Ref: "v1", SecretName: "login"}}
		})
		public = ns.CreateSession(ctx, "public", func(spec *v1alpha1.PiSessionSpec) {
			spec.Workspace.Git = &v1alpha1.GitSource{URL: server + "/public"}
			spec.Pi.Setup = []v1alpha1.SetupStep{
				step("once", v1alpha1.SetupOnChange, "echo once >>steps; echo edited >>README"),
				step("always", v1alpha1.SetupAlways, "echo always >>steps; echo output of a step"),
			}
		})
	})

	It("says that its password is wrong, and is cloned at its ref once the Secret is right", func(ctx SpecContext) {
		Eventually(ctx, private.Status).Should(beUnready("WorkspaceFailed", "Authentication failed"))
		login(ctx, "secret")
		Expect(shell(ctx, private, "echo $PWD $(cat README) $(grep -c secret .git/config)")).To(Equal("/src/shop first 0"))
	})

	It("is cloned before the setup steps run", func(ctx SpecContext) {
		Expect(shell(ctx, public, "cat README steps | xargs")).To(Equal("second edited once always"))
		Expect(ns.Kubectl(ctx, "logs", public.Name)).To(ContainSubstring("output of a step"))
	})

	It("names a setup step that fails, and keeps its files and finished steps", func(ctx SpecContext) {
		public.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) {
			spec.Pi.Setup = append(spec.Pi.Setup, step("picky", v1alpha1.SetupAlways, "test -e mended || { echo not yet >&2; exit 3; }"))
		})
		Eventually(ctx, public.Status).Should(And(beUnready("SetupFailed", "picky"), beUnready("SetupFailed", "not yet")))
		harness.Must(public.Exec(ctx, "touch", "mended"))
		Expect(shell(ctx, public, "cat README steps | xargs")).To(MatchRegexp(`^second edited once( always){3,}$`))
	})
})

var _ = Describe("The sample permission extension", func() {
	It("holds a tool until its PiTurn has an answer", func(ctx SpecContext) {
		ns := harness.NewNamespace(ctx)
		configMap, manifest, _ := strings.Cut(string(harness.Must(os.ReadFile(testenv.Root(GinkgoT(), "config/samples/permission-extension.yaml")))), "\n---\n")
		harness.Must(ns.Apply(ctx, configMap))
		var sample v1alpha1.PiSession
		Expect(yaml.UnmarshalStrict([]byte(manifest), &sample)).To(Succeed())
		session := ns.CreateSession(ctx, sample.Name, func(spec *v1alpha1.PiSessionSpec) { spec.Pi.Args, spec.Pod = sample.Spec.Pi.Args, sample.Spec.Pod })

		for name, confirmed := range map[string]bool{"allowed": true, "refused": false} {
			session.CreateTurn(ctx, name, "bash touch "+name)
			Eventually(ctx, ns.TurnStatus).WithArguments(name).Should(And(
				HaveField("Phase", v1alpha1.TurnWaitingForInput), HaveField("Dialogs", ConsistOf(HaveField("Title", "Allow bash?")))))
			answer := fmt.Sprintf(`{"spec": {"answers": [{"dialogID": %q, "confirmed": %t}]}}`, harness.Must(ns.TurnStatus(ctx, name)).Dialogs[0].ID, confirmed)
			harness.Must(ns.Kubectl(ctx, "patch", "piturn", name, "--type=merge", "--patch", answer))
			Expect(ns.WaitForTurn(ctx, name)).To(HaveField("Phase", v1alpha1.TurnSucceeded))
		}
		Expect(session.Exec(ctx, "ls")).To(Equal("allowed\n"))
	})
})
