//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/attachtest"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

// frozenStatus keeps one session's status as it is, as if the manager were away.
const frozenStatus = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [pi-operator.dev], apiVersions: ["*"], operations: [UPDATE], resources: [pisessions/status], resourceNames: [%[1]s]}]
  validations: [{expression: "false", message: frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

func (h *daemonHost) editConfig(from, to string) {
	GinkgoHelper()
	config := filepath.Join(h.home, ".config", "pi-attach", "config.yaml")
	Expect(os.WriteFile(config, []byte(strings.Replace(readText(config), from, to, 1)), 0o600)).To(Succeed())
}

func (h *daemonHost) spares(ctx context.Context) []v1alpha1.PiSession {
	return slices.DeleteFunc(h.allSessions(ctx), func(s v1alpha1.PiSession) bool { return !s.IsSpare() })
}

// awaitSpare returns the only spare, once its conversation is on offer.
func (h *daemonHost) awaitSpare(ctx context.Context) (spare v1alpha1.PiSession) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		spares := h.spares(ctx)
		g.Expect(spares).To(ConsistOf(HaveField("Status.Phase", v1alpha1.PhaseIdle)))
		spare = spares[0]
		offers := harness.Must(filepath.Glob(filepath.Join(h.home, ".local/state/pi-attach/clusters/*/spares/offer-*")))
		g.Expect(offers).To(ContainElement(WithTransform(readText, And(Not(BeEmpty()), Equal(spare.Status.Conversation.ID)))))
	}).Should(Succeed())
	return spare
}

// sessionOf runs a turn, and returns the session in whose pod it ran.
func (h *daemonHost) sessionOf(ctx context.Context, chat *attachtest.Daemon) *v1alpha1.PiSession {
	GinkgoHelper()
	name := strings.TrimSpace(strings.TrimPrefix(chat.Run("bash cat /proc/sys/kernel/hostname"), "tool said:"))
	return harness.Must((&harness.Session{Namespace: h.namespace, Name: name}).Get(ctx))
}

var _ = Describe("pi-attach's spare", func() {
	It("goes to one new chat, which can't tell it from a new session", func(ctx SpecContext) {
		host := newDaemonHost(ctx, "      workspace: {git: {url: REPOSITORY}}")
		host.editConfig("REPOSITORY", host.namespace.StartGitServer(ctx)+"/public")
		onServer := func(args ...string) {
			harness.Must(host.namespace.Exec(ctx, harness.GitPod, harness.MainContainer, append([]string{"git", "-C", "/tmp/www/public"}, args...)...))
		}
		cold := host.sessionOf(ctx, host.start())
		spare := host.awaitSpare(ctx)
		Expect(plugin(ctx, host.namespace, "status")).To(MatchRegexp(spare.Name + ` .*spare`))
		pod := harness.Must((&harness.Session{Namespace: host.namespace, Name: spare.Name}).Pod(ctx))

		By("outlasting a probe, and keeping its Pi for a chat that starts alike in another folder")
		probe := host.start()
		probe.Call("get_available_models")
		probe.Close()
		onServer("branch", "pushed-since")
		host.project = GinkgoT().TempDir()
		chat := host.start()
		state := chat.Call("get_state")
		Expect(state.Get("sessionId").Str).To(Equal(spare.Status.Conversation.ID))
		Expect(host.start().Call("get_state").Get("sessionId").Str).NotTo(Equal(spare.Status.Conversation.ID))
		claimed := host.sessionOf(ctx, chat)
		Expect(claimed.Name).To(Equal(spare.Name))
		Expect(claimed.Spec).To(Equal(cold.Spec))
		Expect(claimed.Labels).To(HaveKeyWithValue(v1alpha1.LabelAttach, "kept"))
		Expect(chat.Run("bash git branch -r")).To(ContainSubstring("origin/pushed-since"))
		session := &harness.Session{Namespace: host.namespace, Name: spare.Name}
		Eventually(ctx, session.Status).Should(And(HaveField("LastTurnNumber", int64(2)), HaveField("Pi.Process", spare.Status.Pi.Process)))
		Expect(session.Pod(ctx)).To(HaveField("UID", pod.UID))

		By("going to one of two chats with variables of their own")
		spare = host.awaitSpare(ctx)
		chats := map[string]*attachtest.Daemon{}
		for _, id := range []string{"one", "two"} {
			host.env = append(host.env, "PASEO_AGENT_ID="+id)
			chats[id] = host.start("--session-id", id)
			chats[id].Request("prompt", "message", "bash echo id=$PASEO_AGENT_ID")
		}
		var onSpare []string
		for id, chat := range chats {
			chat.Until("agent_settled")
			Expect(chat.Frames.Text()).To(ContainSubstring("id=" + id))
			if host.sessionOf(ctx, chat).Name == spare.Name {
				onSpare = append(onSpare, id)
			}
		}
		Expect(onSpare).To(HaveLen(1))

		By("being passed over once the clone's branch has moved")
		spare = host.awaitSpare(ctx)
		onServer("update-ref", "refs/heads/main", "v1")
		Expect(host.start().Run("bash cat README")).To(ContainSubstring("first"))
		Eventually(ctx, host.namespace.Get).WithArguments(spare.Name, new(v1alpha1.PiSession)).Should(beNotFound())

		By("becoming a session like any other once somebody has prompted it")
		session.Name = host.awaitSpare(ctx).Name
		session.CreateTurn(ctx, "mine", "mine", func(spec *v1alpha1.PiTurnSpec) { spec.WriterGeneration = new(int64(1)) })
		Expect(host.namespace.WaitForTurn(ctx, "mine").Reply).To(Equal("echo: mine"))
		Expect(host.sessionOf(ctx, host.start()).Name).NotTo(Equal(session.Name))
		Eventually(ctx, session.Get).Should(And(
			HaveField("DeletionTimestamp", BeNil()), HaveField("Finalizers", BeEmpty()),
			HaveField("Status.Writer.Connected", false), HaveField("Status.Expiry", BeZero()),
		))

		By("getting its volume back if its conversation is resumed after a deletion")
		session.Name = host.sessionOf(ctx, chats[onSpare[0]]).Name
		chats[onSpare[0]].Run("bash echo uncommitted >work")
		chats[onSpare[0]].Close()
		host.awaitSpare(ctx)
		harness.Must(host.namespace.Kubectl(ctx, "delete", "pisession", session.Name, "--cascade=foreground"))
		chat = host.start("--session-id", onSpare[0])
		Expect(chat.Run("bash cat work")).To(ContainSubstring("uncommitted"))
		chat.Close()

		By("being found again by a machine that has lost its state")
		host.env = append(host.env, "XDG_STATE_HOME="+GinkgoT().TempDir())
		resumed := host.start("--session-id", onSpare[0], "--session-dir", GinkgoT().TempDir())
		Expect(resumed.Call("get_messages").Raw).To(ContainSubstring("id=" + onSpare[0]))
	})

	It("is not discarded once somebody has used it, though its status does not say so yet", func(ctx SpecContext) {
		host := newDaemonHost(ctx, clonedWorkspace)
		host.start().Run("hello")
		used := &harness.Session{Namespace: host.namespace, Name: host.awaitSpare(ctx).Name}
		policy := fmt.Sprintf(frozenStatus, used.Name)
		harness.Must(host.namespace.Apply(ctx, policy))
		DeferCleanup(func(ctx SpecContext) {
			harness.Must(harness.RunWithInput(ctx, policy, "kubectl", "delete", "--filename=-"))
		})
		Eventually(ctx, func() error {
			return harness.Client.Status().Update(ctx, harness.Must(used.Get(ctx)), client.DryRunAll)
		}).Should(MatchError(ContainSubstring("frozen")))
		writer := used.Attach(ctx, protocol.RoleWriter)
		writer.Prompt(ctx, "mine")

		By("changing its spec, for which a chat would discard a spare")
		used.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.TurnHistoryLimit = new(int32(5)) })
		Expect(host.sessionOf(ctx, host.start()).Name).NotTo(Equal(used.Name))
		Expect(used.Get(ctx)).To(And(HaveField("DeletionTimestamp", BeNil()), Satisfy((*v1alpha1.PiSession).IsSpare)))
	})

	It("gives way to a chat under a quota, is not taken after a change of template, and goes once its daemon has", func(ctx SpecContext) {
		host := newDaemonHost(ctx, clonedWorkspace)
		quota := &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "pods"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("2")}},
		}
		host.namespace.Create(ctx, quota)
		Eventually(ctx, host.namespace.Kubectl).WithArguments("get", "quota").Should(ContainSubstring("0/2"))
		first := host.start()
		first.Run("hello")
		host.awaitSpare(ctx)
		guarded := host.start("--no-tools")
		Expect(guarded.Run("hello")).To(Equal("echo: hello"))
		Expect(host.spares(ctx)).To(BeEmpty())
		guarded.Close()
		first.Close()

		By("making another template the default")
		Expect(harness.Client.Delete(ctx, quota)).To(Succeed())
		host.start().Run("hello")
		spare := host.awaitSpare(ctx)
		template := &v1alpha1.PiTemplate{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.DefaultTemplate}}
		template.Spec.Pi.Env = []corev1.EnvVar{{Name: "TEAM", Value: "search"}}
		// A session with a template reaches only the Services that the template names.
		template.Spec.Pi.Config = spare.Spec.Pi.Config
		host.namespace.Create(ctx, template)
		host.editConfig("replayDelay", "idleTimeout: 5s\nreplayDelay")
		last := host.start()
		Expect(last.Run("bash echo team=$TEAM")).To(ContainSubstring("team=search"))
		Eventually(ctx, host.namespace.Get).WithArguments(spare.Name, new(v1alpha1.PiSession)).Should(beNotFound())

		By("killing the daemon")
		Eventually(ctx, func(g Gomega) {
			spares := host.spares(ctx)
			g.Expect(spares).To(HaveLen(1))
			spare = spares[0]
			g.Expect(host.namespace.Get(ctx, spare.Name, new(corev1.PersistentVolumeClaim))).To(Succeed())
		}).Should(Succeed())
		last.Kill()
		Eventually(ctx, host.namespace.Get).WithArguments(spare.Name, new(corev1.PersistentVolumeClaim)).Should(beNotFound())
		Eventually(ctx, host.spares).Should(BeEmpty())
	})
})
