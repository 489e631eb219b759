//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

// addProject gives the git server /project: a submodule, a skill, an npm package, and a file where a mount will be.
const addProject = `set -e
cd /tmp
git init -q -b main project
cd project
mkdir -p web/node_modules/kept .pi/skills/review tool
touch web/index.html web/node_modules/kept/file .pi/skills/review/SKILL.md
echo '{"name": "greet", "version": "1.0.0", "bin": "greet"}' >tool/package.json
printf '#!/bin/sh\necho hello\n' >tool/greet
git config -f .gitmodules submodule.lib.path lib
git config -f .gitmodules submodule.lib.url ../public
git add .
git update-index --add --cacheinfo "160000,$(git -C ../work rev-parse v1),lib"
git -c user.name=test -c user.email=test@example.com commit -qm project
git clone -q --bare . ../www/project`

var _ = Describe("A project in a session", Ordered, func() {
	var (
		session *harness.Session
		server  string
	)

	BeforeAll(func(ctx SpecContext) {
		ns := harness.NewNamespace(ctx)
		server = ns.StartGitServer(ctx)
		harness.Must(ns.Exec(ctx, harness.GitPod, harness.MainContainer, "sh", "-c", addProject))
		session = ns.StartSession(ctx, "project", func(spec *v1alpha1.PiSessionSpec) {
			spec.Workspace.Git = &v1alpha1.GitSource{URL: server + "/project", Ref: "main"}
			spec.Pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(54321))}
			spec.Pod.Volumes = []v1alpha1.Volume{{Name: "modules", EmptyDir: &corev1.EmptyDirVolumeSource{}}}
			spec.Pod.VolumeMounts = []v1alpha1.VolumeMount{{Name: "modules", MountPath: "/workspace/web/node_modules"}}
		})
	})

	It("is cloned with its submodule, around a mount, and names the skills that are not trusted", func(ctx SpecContext) {
		Expect(shell(ctx, session, "echo $(cat lib/README) $(find web -type f)")).To(Equal("first web/index.html"))
		Expect(session.Status(ctx)).To(haveCondition(
			v1alpha1.ConditionFullyPrepared, metav1.ConditionFalse, v1alpha1.ReasonProjectNotTrusted, ContainSubstring(".pi/skills")))
	})

	It("finishes a job in the background before it gets a new pod, where an installed tool is still there", func(ctx SpecContext) {
		Expect(shell(ctx, session, "npm install -g --offline --install-links --no-audit --silent ./tool && rm -r tool && "+
			"git commit -qam work && git log -1 --format=%an")).To(Equal("Pi"))
		shell(ctx, session, "sh -c 'until [ -e go ]; do sleep 1; done; echo finished >job' >/dev/null 2>&1 &")
		old := harness.Must(session.Pod(ctx))
		session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.Workspace.Trusted = true })
		Eventually(ctx, session.Status).Should(And(HaveField("Background", HaveLen(1)), haveCondition(
			v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonWaitingForBackground, Not(BeEmpty()))))

		harness.Must(session.Exec(ctx, "touch", "go"))
		waitForNewPod(ctx, session, old)
		Expect(shell(ctx, session, "echo $(cat job) $(greet)")).To(Equal("finished hello"))
		Eventually(ctx, session.Status).Should(haveCondition(
			v1alpha1.ConditionFullyPrepared, metav1.ConditionTrue, Not(BeEmpty()), BeAssignableToTypeOf("")))
	})

	It("does not start in the old clone when its spec names another repository", func(ctx SpecContext) {
		session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.Workspace.Git.URL = server + "/public" })
		Eventually(ctx, session.Status).Should(And(beUnready("WorkspaceMismatch", "/project"), beUnready("WorkspaceMismatch", "/public")))
		Expect(session.Exec(ctx, "cat", "job")).To(Equal("finished\n"))
	})
})
