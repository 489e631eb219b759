package controllers_test

import (
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/console"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// These specs hold the plugin to what the manager says. No port-forward works here, so it sees only resources.
var _ = Describe("kubectl pi", func() {
	var kubeconfig string
	plugin := func(args ...string) *console.Console {
		cmd := exec.CommandContext(ctx, testenv.Build(GinkgoT(), "./cmd/kubectl-pi"), args...)
		cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + filepath.Dir(kubeconfig), "NO_COLOR=1", "GORACE=atexit_sleep_ms=0"}
		return console.Start(GinkgoT(), cmd)
	}
	// run returns all that a verb says, as one line.
	run := func(code int, args ...string) string {
		GinkgoHelper()
		screen := plugin(args...)
		screen.ExpectExit(code)
		return strings.Join(strings.Fields(screen.Text()), " ")
	}

	BeforeEach(func() {
		account, token := create[corev1.ServiceAccount]("person", ""), &authenticationv1.TokenRequest{}
		Expect(kube.SubResource("token").Create(ctx, account, token)).To(Succeed())
		create[rbacv1.RoleBinding]("person", "roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: person}]")
		// The API server's authorizer learns of a binding from a watch.
		Eventually(func() (bool, error) {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + namespace + ":person",
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "get", Resource: "pods"},
			}}
			err := kube.Create(ctx, review)
			return review.Status.Allowed, err
		}).Should(BeTrue())
		kubeconfig = filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(clientcmd.WriteToFile(clientcmdapi.Config{
			Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: managerLogin.Host, CertificateAuthorityData: managerLogin.CAData}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token.Status.Token}},
			Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: namespace}},
			CurrentContext: "test",
		}, kubeconfig)).To(Succeed())
	})

	It("passes off nothing of an earlier session as a namesake's", func() {
		startSession("source", "")
		ask("source", "hello")
		run(0, "create", "s")
		for range 2 {
			Expect(run(0, "prompt", "s", "--name", "nightly", "old")).To(ContainSubstring("echo: old"))
		}
		deleteSession("s")
		awaitNoPod("s")

		Expect(run(1, "fork", "source", "s")).To(ContainSubstring("nothing would be copied"))
		Expect(exists[v1alpha1.PiSession]("s")).To(BeFalse())

		Expect(run(0, "create", "s")).To(ContainSubstring("volume of an earlier session of this name, with 1 turn"))
		refusal := And(ContainSubstring("not run"), ContainSubstring("another --name"), Not(ContainSubstring("echo: old")))
		Expect(run(1, "prompt", "s", "--name", "nightly", "old")).To(refusal)
		Expect(run(1, "prompt", "s", "--name", "nightly", "--wait=false", "old")).To(refusal)

		By("deleting the PiTurn, which the volume still remembers")
		remove[v1alpha1.PiTurn]("nightly")
		Expect(run(1, "prompt", "s", "--name", "nightly", "old")).To(refusal)
		Expect(run(0, "fork", "source", "new")).To(ContainSubstring("that of source, through turn 1"))
	})

	It("says that a budget stopped a turn or refuses the next, and how much is spent", func() {
		run(0, "create", "s", "--budget-tokens", "30")
		Expect(run(4, "prompt", "s", "--turn-budget-tokens", "1", "one")).To(ContainSubstring("the turn has spent 15 of its 1 tokens"))
		Expect(run(4, "prompt", "s", "two")).To(ContainSubstring("the session has spent 30 of its 30 tokens"))
		Expect(run(3, "prompt", "s", "three")).To(And(ContainSubstring("Not run"), ContainSubstring("raise its total budget")))
		awaitSession("s", hasCondition(v1alpha1.ConditionWithinBudget, metav1.ConditionFalse, v1alpha1.ReasonBudgetExceeded))
		Expect(run(0, "status", "s")).To(And(ContainSubstring("Refuses prompts"), ContainSubstring("in all, 30 of 30 tokens")))
	})

	It("leaves nothing waiting for a turn that does not exist", func() {
		startSession("s", "")
		Expect(run(1, "prompt", "s", "--name", "second", "--after", "frist", "two")).To(ContainSubstring(`there is no PiTurn "frist"`))
		Expect(run(1, "prompt", "s", "--name", "second", "--after", "last", "two")).To(ContainSubstring("no PiTurn for turn last"))
		Expect(exists[v1alpha1.PiTurn]("second")).To(BeFalse())

		run(0, "prompt", "s", "--name", "first", "one")
		run(0, "prompt", "s", "--name", "second", "--after", "1", "two")
		await[v1alpha1.PiTurn]("second", HaveField("Spec.After", "first"))
		Expect(run(3, "prompt", "s", "/compact")).To(ContainSubstring("PromptRejected"))
		Expect(run(0, "list")).To(ContainSubstring(" s Idle "))
	})

	It("says that Pi has no key for its model", func() {
		said := run(0, "create", "s", "--image", realImage, "--model", "anthropic/claude-opus-5-5")
		Expect(said).To(And(ContainSubstring(`no key for its model "anthropic/claude-opus-5-5"`), Not(ContainSubstring("Ready"))))
	})

	It("fails rather than print a part of a reply as the whole", func() {
		createSession("s", "")
		turn := ask("s", strings.Repeat("x", 20_000))
		Expect(run(1, "reply", "s", "--turn", turn.Name)).To(And(ContainSubstring("cut short"), Not(ContainSubstring("xxx"))))
	})

	It("asks whether to trust a workspace only if it has something for Pi", func() {
		const project = "mkdir -p .pi && echo {} >.pi/settings.json"
		Expect(run(0, "create", "plain")).NotTo(ContainSubstring("rust"))
		Expect(run(0, "create", "declined", "--setup", project, "--trust=false")).To(ContainSubstring("spec.workspace.trusted"))

		screen := plugin("create", "s", "--setup", project)
		screen.Expect(".pi/settings.json")
		screen.Expect("[y/N] ")
		screen.Type("y" + console.Enter)
		screen.ExpectExit(0)
		session := await[v1alpha1.PiSession]("s", HaveField("Spec.Workspace.Trusted", true))
		Expect(session).To(hasCondition(v1alpha1.ConditionFullyPrepared, metav1.ConditionTrue, v1alpha1.ReasonPrepared))
	})

	It("leaves nothing of a run, however that ends, and takes no volume that it did not make", func() {
		Expect(run(4, "run", "--name", "spent", "--budget-tokens", "1", "hello")).To(ContainSubstring("echo: hello"))
		Expect(run(1, "run", "--name", "unreached", "--patch", "hello")).To(And(ContainSubstring("--patch needs the bridge"), Not(ContainSubstring("echo"))))
		screen := plugin("run", "--name", "stopped", "hang")
		awaitSession("stopped", HaveField("Status.Phase", v1alpha1.PhaseRunning), HaveField("Spec.Expiry.DeleteAfter", Not(BeNil())))
		screen.Type(console.CtrlC)
		screen.ExpectExit(130)
		for _, name := range []string{"spent", "unreached", "stopped"} {
			awaitGone[v1alpha1.PiSession](name)
			awaitClaim(name, isDeleted)
		}

		createSession("kept", "state: Closed")
		awaitClaim("kept")
		deleteSession("kept")
		Expect(run(1, "run", "--name", "kept", "hello")).To(ContainSubstring("choose another --name"))
		Expect(awaitClaim("kept")).To(isKept)
	})

	It("runs one prompt from a template, and deletes the volume that the template would keep", func() {
		Expect(run(1, "run", "--template", "team", "hello")).To(ContainSubstring(`no PiTemplate "team"`))
		create[v1alpha1.PiTemplate]("team", "spec: {budget: {total: {tokens: 1}}, storage: {retention: Retain}}")
		said := run(4, "run", "--template", "team", "--name", "s", "--budget-tokens", "1000", "hello")
		Expect(said).To(And(ContainSubstring("Template: team"), ContainSubstring("of its 1 tokens")))
		awaitGone[v1alpha1.PiSession]("s")
		awaitClaim("s", isDeleted)
	})

	It("prunes only what nothing needs, and only when told to", func() {
		for _, name := range []string{"idle", "left", "mounted", "revived"} {
			createSession(name, "state: Closed, storage: {size: 1Gi}")
			awaitSession(name, rests(v1alpha1.PhaseClosed))
		}
		deleteSession("left")
		deleteSession("mounted")
		startSession("attached", "pod: {volumes: [{name: old, persistentVolumeClaim: {claimName: mounted}}]}")
		attachDaemon("attached")
		awaitSession("attached", HaveField("Status.Writer.Connected", true))
		create[corev1.PersistentVolumeClaim]("foreign", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")

		Expect(run(0, "prune")).To(HavePrefix("NAME PHASE IDLE USED SIZE pvc/left NoSession - - 1 GiB Add --delete to remove 1 leftover claim"))
		screen := plugin("prune", "--idle=0s", "--delete")
		screen.Expect("2 idle sessions and 1 leftover claim")
		screen.Expect("[y/N] ")
		request("revived", v1alpha1.AnnotationWakeAt)
		screen.Type("y" + console.Enter)
		screen.ExpectExit(0)

		for name, outcome := range map[string]OmegaMatcher{"idle": isDeleted, "left": isDeleted, "mounted": isKept, "revived": isKept, "attached": isKept, "foreign": isKept} {
			Expect(awaitClaim(name)).To(outcome, name)
		}
		Expect(exists[v1alpha1.PiSession]("idle")).To(BeFalse())
		Expect(exists[v1alpha1.PiSession]("revived")).To(BeTrue())
	})

	It("ends a close that an open has overtaken", func() {
		startSession("s", "")
		operator.stop()
		closing := plugin("close", "s", "--timeout", "0")
		awaitSession("s", HaveField("Spec.State", v1alpha1.SessionClosed))
		changeSession("s", "state: Open")
		closing.Expect("not closed: a later request has made it open")
		closing.ExpectExit(1)
	})

	It("quotes a warning only while it is the latest about the present pod", func() {
		kubelet.idle.Store(true)
		createSession("s", "")
		pod := awaitPod("s")
		patchStatus[corev1.PersistentVolumeClaim]("s", "phase: Bound")
		awaitSession("s", isNotReady(v1alpha1.ReasonPodStarting))
		report := func(about client.Object, kind, message string) string {
			GinkgoHelper()
			Expect(kube.Create(ctx, &corev1.Event{
				ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, GenerateName: "s."},
				InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: "s", UID: about.GetUID()},
				Type:           kind, Message: message,
			})).To(Succeed())
			return run(1, "open", "s", "--timeout", "1s")
		}

		earlier := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "earlier"}}
		Expect(report(earlier, corev1.EventTypeWarning, "unbound claim")).NotTo(ContainSubstring("warning"))
		Expect(report(pod, corev1.EventTypeWarning, "the mount failed")).To(ContainSubstring("the mount failed"))
		Expect(report(pod, corev1.EventTypeNormal, "pulling the image")).NotTo(ContainSubstring("warning"))
	})
})
