package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

var _ = Describe("A template", func() {
	createTemplate := func(name, spec string) { create[v1alpha1.PiTemplate](name, "spec: {"+spec+"}") }
	changeTemplate := func(name, spec string) { patch[v1alpha1.PiTemplate](name, "spec: {"+spec+"}") }
	unapplied := func(reason string, message ...string) OmegaMatcher {
		return hasCondition(v1alpha1.ConditionTemplateApplied, metav1.ConditionFalse, reason, message...)
	}
	hasVariable := func(value string) OmegaMatcher {
		return HaveField("Spec.Containers", ContainElement(HaveField("Env", ContainElement(corev1.EnvVar{Name: "TEAM", Value: value}))))
	}
	limit := func() (int64, error) {
		state, err := asWriter("s").State(ctx)
		if err != nil {
			return 0, err
		}
		return state.Settings.Budget.Total.Tokens, nil
	}

	It("named default serves new sessions, changes them when they are idle, and holds after it is deleted", func() {
		createSession("earlier", "state: Closed")
		awaitSession("earlier", rests(v1alpha1.PhaseClosed))
		createTemplate("default", "pi: {env: [{name: TEAM, value: one}]}, budget: {total: {tokens: 5000000}}, storage: {size: 1Gi, retention: Delete}")
		session := startSession("s", "budget: {total: {tokens: 9000000}}")
		Expect(session).To(unapplied(v1alpha1.ReasonLimitedByTemplate, "spec.budget.total.tokens"))
		Expect(session.Spec.Pi).To(BeZero())
		Expect(limit()).To(BeEquivalentTo(5000000))
		Expect(await[corev1.PersistentVolumeClaim]("s").Spec.Resources.Requests.Storage().String()).To(Equal("1Gi"))
		first := awaitPod("s", hasVariable("one"))

		By("changing it in mid-turn")
		createTurn("long", "s", "hang", "")
		awaitTurn("long", isRunning)
		changeTemplate("default", "pi: {env: [{name: TEAM, value: two}]}, budget: {total: {tokens: 4000000}}, workspace: {git: {url: late}}")
		session = awaitSession("s", hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonWaitingForIdle))
		Expect(session.Status.Template.Spec.Workspace.Git).To(BeNil(), "the workspace is in use already")
		Eventually(limit).Should(BeEquivalentTo(4000000))
		Expect(awaitPod("s")).To(And(HaveField("UID", first.UID), HaveField("DeletionTimestamp", BeNil())))

		By("deleting it before the change has arrived")
		remove[v1alpha1.PiTemplate]("default")
		awaitSession("s", unapplied(v1alpha1.ReasonTemplateNotFound, "goes on with its copy"))
		patch[v1alpha1.PiTurn]("long", "spec: {abort: true}")
		ask("s", "hello")
		Expect(awaitPod("s")).To(hasVariable("two"))
		Expect(limit()).To(BeEquivalentTo(4000000))

		deleteSession("s")
		await[corev1.PersistentVolumeClaim]("s", HaveField("DeletionTimestamp", Not(BeNil())))
		changeSession("earlier", "turnHistoryLimit: 1")
		Expect(awaitSession("earlier", rests(v1alpha1.PhaseClosed)).Status.Template).To(BeNil())
	})

	It("that is missing holds up the volume, and opens only the Services that it names itself", func() {
		for _, name := range []string{"teams", "own"} {
			create[corev1.Service](name, "spec: {selector: {app: "+name+"}, ports: [{port: 80}]}")
		}
		url := func(service string) string { return "'http://" + service + "." + namespace + ".svc/a'" }
		createSession("s", "templateRef: {name: late}, workspace: {git: {url: "+url("own")+"}}, pi: {env: [{name: OWN_BASE_URL, value: "+url("own")+"}]}")
		awaitSession("s", isNotReady(v1alpha1.ReasonTemplateNotFound, `"late"`))
		Expect(exists[corev1.PersistentVolumeClaim]("s") || exists[corev1.Pod]("s")).To(BeFalse())

		createTemplate("late", "storage: {storageClassName: fast}, pi: {image: absent, env: [{name: TEAM_BASE_URL, value: "+url("teams")+"}]}")
		Expect(await[corev1.PersistentVolumeClaim]("s").Spec.StorageClassName).To(HaveValue(Equal("fast")))
		Expect(await[networkingv1.NetworkPolicy]("s", opensPods("teams"))).NotTo(opensPods("own"))
		awaitSession("s", hasCondition(v1alpha1.ConditionTemplateApplied, metav1.ConditionTrue, v1alpha1.ReasonTemplateApplied))
	})

	It("gives a fork the ref that its source was cloned from", func() {
		createTemplate("default", "pi: {image: absent}, workspace: {git: {url: repository, ref: old}}")
		createSession("source", "state: Closed")
		awaitSession("source", rests(v1alpha1.PhaseClosed))
		patchStatus[v1alpha1.PiSession]("source", "pi: {version: 1.10.0}")
		changeTemplate("default", "workspace: {git: {ref: new}}")
		awaitSession("source", HaveField("Status.Template.Generation", BeEquivalentTo(2)))
		createSession("fork", "state: Closed, forkFrom: {sessionRef: {name: source}, turnNumber: 1}")
		createSession("other", "state: Closed")
		for name, ref := range map[string]string{"source": "old", "fork": "old", "other": "new"} {
			Expect(awaitSession(name, HaveField("Status.Template", Not(BeNil()))).Status.Template.Spec.Workspace.Git.Ref).To(Equal(ref), name)
		}

		By("giving no repository to the fork of a session that has its own")
		createSession("own", "state: Closed, workspace: {git: {url: another}}")
		awaitSession("own", rests(v1alpha1.PhaseClosed))
		createSession("second-fork", "state: Closed, forkFrom: {sessionRef: {name: own}, turnNumber: 1}")
		Expect(awaitSession("second-fork", HaveField("Status.Template", Not(BeNil()))).Status.Template.Spec.Workspace.Git).To(BeNil())
	})
})
