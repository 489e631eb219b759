//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
	"github.com/pi-operator/pi-operator/test/mockmodel"
	"github.com/pi-operator/pi-operator/test/testenv"
)

const sampleRepository = "https://git.example.com/team/shop.git"

// adapt reads a file of the repository, and makes each replacement, of which it must have the old text.
func adapt(path string, oldNew ...string) string {
	GinkgoHelper()
	text := string(harness.Must(os.ReadFile(testenv.Root(GinkgoT(), path))))
	for i := 0; i < len(oldNew); i += 2 {
		Expect(text).To(ContainSubstring(oldNew[i]), path)
		text = strings.ReplaceAll(text, oldNew[i], oldNew[i+1])
	}
	return text
}

func runScript(ctx context.Context, script string, variables ...string) (string, error) {
	return harness.Run(ctx, "env", append(variables, "bash", "-euc", script)...)
}

var _ = Describe("A team", func() {
	It("is set up as the operating guide says, runs the nightly and the CI sample, and keeps its spend", func(ctx SpecContext) {
		ns := harness.NewNamespace(ctx)
		repository := ns.StartGitServer(ctx) + "/public"
		leftovers := func() (string, error) { return ns.Kubectl(ctx, "get", "pisessions,piturns,pvc", "--output=name") }

		By("following the guide, with the mock for a model")
		guide := adapt("docs/operating.md",
			"create namespace shop", "get namespace "+ns.Name,
			"kubectl pi -n shop", "kubectl pi -n shop --as ada --as-group developers",
			"-n shop", "-n "+ns.Name,
			"model: anthropic/claude-opus-5-5", "model: "+mockmodel.Name+"\n    config: [{configMapName: "+harness.ModelConfigMap+"}]",
			"{cost: 20}", "{tokens: 1000000}",
			"size: 10Gi", "size: 512Mi",
			sampleRepository, repository)
		block := func(heading string) string {
			return regexp.MustCompile("(?s)## " + heading + "\n.*?```sh\n(.*?)```").FindStringSubmatch(guide)[1]
		}
		harness.Must(runScript(ctx, block("Set up a team"), "ANTHROPIC_API_KEY=unused"))
		Eventually(ctx, ns.Kubectl).WithArguments("auth", "can-i", "create", "pisessions", "--as=ada", "--as-group=developers").Should(Equal("yes\n"))
		Expect(runScript(ctx, block("Run a turn"))).To(HaveSuffix("echo: What does this repository do?\n"))
		Eventually(ctx, plugin).WithArguments(ns, "status", "review").Should(MatchRegexp(`Expiry +unless used, it is deleted in (29|30)d`))
		perCall := harness.Must((&harness.Session{Namespace: ns, Name: "review"}).Status(ctx)).Spend.Tokens
		Expect(perCall).To(BeNumerically(">", 0))

		By("asking the chart's alerts and dashboard about real metrics")
		expectQueriesFindMetrics(ctx, harness.Must(ns.Pod(ctx, "review")))

		By("pruning")
		Expect(plugin(ctx, ns, "prune")).To(BeEmpty())
		Expect(plugin(ctx, ns, "prune", "--idle=0s", "--delete", "--yes")).To(MatchRegexp(`pisession/review +Idle +\w+ +[\d.]+ MiB +512 MiB`))
		harness.Must(ns.Kubectl(ctx, "delete", "piturns", "--all"))

		By("running the CronJob")
		harness.Must(ns.Apply(ctx, adapt("config/samples/nightly.yaml",
			"registry.example.com/pi-operator/kubectl-pi:0.1.0", harness.PluginImage, sampleRepository, repository)))
		harness.Must(ns.Kubectl(ctx, "create", "job", "now", "--from=cronjob/nightly-review"))

		By("running the CI job meanwhile")
		checkout := GinkgoT().TempDir()
		bundle := harness.Must(ns.Exec(ctx, harness.GitPod, harness.MainContainer, "git", "-C", "/tmp/www/public", "bundle", "create", "-", "main"))
		Expect(os.WriteFile(filepath.Join(checkout, "bundle"), []byte(bundle), 0o600)).To(Succeed())
		Expect(runScript(ctx, fmt.Sprintf(`cd %q; git clone -q -b main bundle work; cd work
			git config user.name CI; git config user.email ci@example.com
			%q %q pi/fix 'bash echo third >>README; printf "\0\1" >blob' >&2
			git show pi/fix:README pi/fix:blob`, checkout, testenv.Root(GinkgoT(), "examples/ci/propose.sh"), repository),
			"KUBECONFIG="+kubeconfigFor(ns))).To(Equal("second\nthird\n\x00\x01"))

		expectReview := func(name string) {
			var job batchv1.Job
			Eventually(ctx, func(g Gomega) int32 {
				g.Expect(ns.Get(ctx, name, &job)).To(Succeed())
				return job.Status.Succeeded + job.Status.Failed
			}).ShouldNot(BeZero())
			log := harness.Must(ns.Kubectl(ctx, "logs", "job/"+name))
			Expect(job.Status.Failed).To(BeZero(), log)
			Expect(log).To(And(ContainSubstring("echo: Review the commits"), Not(ContainSubstring("can't be streamed"))))
			Eventually(ctx, leftovers).Should(BeEmpty())
		}
		expectReview("now")

		By("running the CronJob with no Service, and no right to the gateway or a port-forward")
		harness.Must(ns.Kubectl(ctx, "patch", "pitemplate", "default", "--type=merge", "--patch", `{"spec": {"access": {"service": false}}}`))
		harness.Must(ns.Kubectl(ctx, "create", "job", "again", "--from=cronjob/nightly-review"))
		expectReview("again")

		By("finding nothing left but the spend of five model calls")
		Eventually(ctx, func() (*v1alpha1.PiLedger, error) {
			ledger := new(v1alpha1.PiLedger)
			return ledger, ns.Get(ctx, v1alpha1.LedgerName, ledger)
		}).Should(And(HaveField("Total.Tokens", 5*perCall), HaveField("Counted", HaveLen(4))))
	})
})
