//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gstruct"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
	"github.com/pi-operator/pi-operator/test/mockmodel"
)

// Each call of the mock model takes 15 tokens, which at this price cost 15 cents.
const (
	tokensPerCall = 15
	pricedModel   = `"id":"mock","cost":{"input":10000,"output":10000,"cacheRead":0,"cacheWrite":0}`
)

// stopManagers returns once no manager runs. They start again at the latest when the spec ends.
func stopManagers(ctx context.Context) (restart func(context.Context)) {
	GinkgoHelper()
	const deployment = "deployment/" + harness.Release
	replicas := harness.Must(operatorNamespace.Kubectl(ctx, "get", deployment, "--output=jsonpath={.spec.replicas}"))
	restart = func(ctx context.Context) {
		harness.Must(operatorNamespace.Kubectl(ctx, "scale", deployment, "--replicas="+replicas))
	}
	DeferCleanup(restart)
	harness.Must(operatorNamespace.Kubectl(ctx, "scale", deployment, "--replicas=0"))
	Eventually(ctx, operatorNamespace.Kubectl).WithArguments("get", "pods", "--selector=pi-operator.dev/manager", "--output=name").Should(BeEmpty())
	return restart
}

var _ = Describe("A budget", Serial, func() {
	It("stops a model that loops and a child pi, with the manager down too, and refuses prompts until it is raised", func(ctx SpecContext) {
		ns := harness.NewNamespace(ctx)
		ns.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "priced"},
			Data:       map[string]string{"models.json": strings.Replace(mockmodel.ModelsJSON(harness.ModelURL), `"id":"mock"`, pricedModel, 1)},
		})
		session := ns.StartSession(ctx, "capped", func(spec *v1alpha1.PiSessionSpec) {
			spec.Pi.Config = []v1alpha1.ConfigSource{{ConfigMapName: "priced"}}
			spec.Budget = v1alpha1.Budget{PerTurn: v1alpha1.Limit{Tokens: 5 * tokensPerCall}, Total: v1alpha1.Limit{Cost: 1.80}}
		})
		pod, tag := harness.Must(session.Pod(ctx)), harness.Tag()
		// The tag is in every request, the child's too.
		loop := "loop true " + tag
		calls := func() int { return len(harness.ModelRequests(ctx, tag)) }

		By("a PiTurn's own limit")
		session.CreateTurn(ctx, "own", loop, func(spec *v1alpha1.PiTurnSpec) { spec.Budget.Cost = 0.30 })
		Expect(ns.WaitForTurn(ctx, "own")).To(And(
			haveEnded(v1alpha1.TurnAborted, v1alpha1.ReasonBudgetExceeded), HaveField("Spend", v1alpha1.Spend{Tokens: 2 * tokensPerCall, Cost: "0.3"})))
		Expect(calls()).To(Equal(2))

		By("the limit per turn, on a daemon's prompt, with no manager")
		writer := session.Attach(ctx, protocol.RoleWriter)
		harness.NextEvent[*protocol.TurnEnded](ctx, writer)
		restartManagers := stopManagers(ctx)
		writer.Prompt(ctx, loop)
		Expect(harness.NextEvent[*protocol.TurnEnded](ctx, writer).Reason).To(Equal(protocol.ReasonBudgetExceeded))
		Expect(calls()).To(Equal(2 + 5))

		By("both limits, on a child that starts once its turn has ended")
		child := fmt.Sprintf("until [ -e /tmp/go ]; do sleep 0.1; done; pi --model %s --no-session --print %q; echo ended", mockmodel.Name, loop)
		writer.Prompt(ctx, fmt.Sprintf("bash (%s) </dev/null >/tmp/child 2>&1 &", child))
		Expect(harness.NextEvent[*protocol.TurnEnded](ctx, writer).Outcome).To(Equal(protocol.OutcomeSucceeded))
		harness.Must(session.Exec(ctx, "touch", "/tmp/go"))
		Eventually(ctx, session.Exec).WithArguments("cat", "/tmp/child").Should(And(ContainSubstring("out of budget"), ContainSubstring("ended")))
		Expect(calls()).To(Equal(2 + 5 + 2 + 3))
		Expect(writer.Close()).To(Succeed())

		By("showing the spend, and refusing a PiTurn")
		restartManagers(ctx)
		Eventually(ctx, session.Status).Should(And(
			HaveField("Spend", v1alpha1.Spend{Tokens: 12 * tokensPerCall, Cost: "1.8"}),
			haveCondition(v1alpha1.ConditionWithinBudget, metav1.ConditionFalse, v1alpha1.ReasonBudgetExceeded, ContainSubstring("$1.80"))))
		Expect(ns.Kubectl(ctx, "get", "pisession", session.Name)).To(MatchRegexp(`\s180\s+1\.8\s`))
		Expect(ns.WaitForTurn(ctx, v1alpha1.MirroredTurnName(session.Name, 2)).Spend.Tokens).To(BeEquivalentTo(5 * tokensPerCall))
		Expect(gauge(bridgeMetrics(ctx, pod), "pi_bridge_budget_blocked")).To(Equal(1))
		session.CreateTurn(ctx, "refused", loop)
		Expect(ns.WaitForTurn(ctx, "refused")).To(haveEnded(v1alpha1.TurnFailed, v1alpha1.ReasonBudgetExceeded))
		Expect(calls()).To(Equal(12))

		By("raising the budget")
		session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.Budget.Total.Cost = 5 })
		Expect(session.Ask(ctx, "hello")).To(Equal("echo: hello"))
		Expect(session.Status(ctx)).To(haveCondition(v1alpha1.ConditionWithinBudget, metav1.ConditionTrue, v1alpha1.ReasonWithinBudget, gstruct.Ignore()))
		Expect(session.Pod(ctx)).To(HaveField("UID", pod.UID))
	})
})
