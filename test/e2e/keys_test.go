//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

// searchFiles prints those of its arguments, reversed, that are in a file of its input. Busybox's grep would be slow.
const searchFiles = `const fs = require("fs"), found = new Set();
const texts = process.argv.slice(1).map((text) => [...text].reverse().join(""));
for (const file of fs.readFileSync(0, "utf8").split("\n")) {
  let content = "";
  try { content = fs.readFileSync(file); } catch {}
  for (const text of texts) if (content.includes(text)) found.add(text);
}
console.log([...found].join(" "));`

// searchFor returns a command that prints those of the texts that are in any file, variable or command line of its
// container. It has them reversed, so as not to find itself.
func searchFor(texts ...string) string {
	command := `{ find / -path /proc -prune -o -path /sys -prune -o -type f -print; ls /proc/[0-9]*/{environ,cmdline}; } 2>/dev/null | node -e '` + searchFiles + "'"
	for _, text := range texts {
		reversed := []byte(text)
		slices.Reverse(reversed)
		command += " " + string(reversed)
	}
	return command
}

var _ = Describe("A session with a key and a git password", Ordered, ContinueOnFailure, func() {
	const (
		model = "anthropic/claude-opus-5-5"
		key   = "planted-provider-key-0001"
		// canary is in the same Secret, and is no provider's key.
		canary = "planted-other-value"
	)
	var (
		ns      *harness.Namespace
		session *harness.Session
	)
	keyAtModel := func(ctx SpecContext) string {
		GinkgoHelper()
		tag := harness.Tag()
		Expect(session.Ask(ctx, tag)).To(Equal("echo: " + tag))
		return harness.ModelRequests(ctx, tag)[0].APIKey
	}
	setVariable := func(ctx SpecContext, name, value string) {
		GinkgoHelper()
		harness.Must(ns.Kubectl(ctx, "patch", "secret", "provider", "--patch", fmt.Sprintf(`{"stringData": {%q: %q}}`, name, value)))
	}

	BeforeAll(func(ctx SpecContext) {
		ns = harness.NewNamespace(ctx)
		server := ns.StartGitServer(ctx)
		ns.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "provider"}, StringData: map[string]string{"ANTHROPIC_API_KEY": key, "OTHER": canary}})
		ns.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "git"}, StringData: map[string]string{"username": harness.GitUsername, "password": harness.GitPassword}})
		ns.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "anthropic"},
			Data:       map[string]string{"models.json": fmt.Sprintf(`{"providers": {"anthropic": {"baseUrl": %q}}}`, harness.ModelURL)},
		})
		session = ns.StartSession(ctx, "safe", func(spec *v1alpha1.PiSessionSpec) {
			spec.Pi.Model = model
			spec.Pi.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "provider"}}}}
			spec.Pi.Config = []v1alpha1.ConfigSource{{ConfigMapName: "anthropic"}}
			spec.Workspace.Git = &v1alpha1.GitSource{URL: server + "/private", SecretName: "git", Push: []string{"pi/*"}}
		})
	})

	It("lets a tool find neither, and still answers and pushes a branch", func(ctx SpecContext) {
		Expect(keyAtModel(ctx)).To(Equal(key))
		shell(ctx, session, "git commit -q --allow-empty -m work && git push -q origin HEAD:refs/heads/pi/work")
		Expect(ns.GitBranches(ctx)).To(ContainSubstring("pi/work"))

		header := base64.StdEncoding.EncodeToString([]byte(harness.GitUsername + ":" + harness.GitPassword))
		Expect(shell(ctx, session, searchFor(key, harness.GitPassword, header, canary))).To(Equal(canary))
		Expect(session.Status(ctx)).To(haveCondition(v1alpha1.ConditionKeysIsolated, metav1.ConditionTrue, v1alpha1.ReasonIsolated, ContainSubstring("OTHER")))
	})

	It("lets a child pi use the key", func(ctx SpecContext) {
		tag := harness.Tag()
		Expect(shell(ctx, session, "pi --no-session --model "+model+" -p "+tag+" </dev/null")).To(Equal("echo: " + tag))
		Expect(harness.ModelRequests(ctx, tag)).To(HaveEach(HaveField("APIKey", key)))
	})

	It("uses a changed key with the same pod and the same Pi", func(ctx SpecContext) {
		before := harness.Must(session.Status(ctx))
		setVariable(ctx, "ANTHROPIC_API_KEY", key+"-changed")
		Eventually(ctx, keyAtModel).Should(Equal(key + "-changed"))
		Expect(session.Status(ctx)).To(And(HaveField("Bridge", before.Bridge), HaveField("Pi", before.Pi)))
	})

	It("loses no stream with the bridge, and retries once after losing keys", func(ctx SpecContext) {
		for container, calls := range map[string]int{v1alpha1.ContainerBridge: 1, v1alpha1.ContainerKeys: 2} {
			turn := holdTurn(ctx, session)
			ns.KillContainer(ctx, session.Name, container)
			harness.ReleaseGate(ctx, turn)
			Expect(ns.WaitForTurn(ctx, turn)).To(HaveField("Phase", v1alpha1.TurnSucceeded), container)
			Expect(harness.ModelRequests(ctx, turn)).To(HaveLen(calls), container)
		}
	})

	It("costs a drain no model call, and starts the next pod with the code that Pi compiled", func(ctx SpecContext) {
		harness.Must(session.Exec(ctx, "sh", "-c", "mkdir -p /tmp/jiti; touch /tmp/jiti/compiled /tmp/other"))
		turn, pod := holdTurn(ctx, session), harness.Must(session.Pod(ctx))
		evict(ctx, pod)
		Eventually(ctx, session.Status).Should(beUnready(v1alpha1.ReasonPodTerminating, "waits for the work"))
		harness.ReleaseGate(ctx, turn)
		Expect(ns.WaitForTurn(ctx, turn)).To(HaveField("Phase", v1alpha1.TurnSucceeded))
		Expect(harness.ModelRequests(ctx, turn)).To(HaveLen(1))

		waitForNewPod(ctx, session, pod)
		Expect(session.Exec(ctx, "find", "/tmp")).To(And(ContainSubstring("/tmp/jiti/compiled"), Not(ContainSubstring("/tmp/other"))))
	})

	It("gives a restarted container no key that was added to the Secret meanwhile", func(ctx SpecContext) {
		// A missing reference keeps the manager from replacing the pod.
		session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) {
			spec.Pi.Config = append(spec.Pi.Config, v1alpha1.ConfigSource{ConfigMapName: "absent"})
		})
		Eventually(ctx, session.Status).Should(haveCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonReferenceNotFound, ContainSubstring("absent")))
		setVariable(ctx, "OPENAI_API_KEY", "planted-later-key-0002")
		setVariable(ctx, "OTHER", "later")
		ns.KillContainer(ctx, session.Name, v1alpha1.ContainerPi)
		Eventually(ctx, session.Exec).WithArguments("env").Should(ContainSubstring("OTHER=later"))
		Expect(session.Exec(ctx, "env")).NotTo(ContainSubstring("planted-later"))
	})
})
