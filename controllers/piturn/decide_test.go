package piturn

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/bridges"
)

func TestASilentModelShowsOnItsTurnAndOnTheNext(t *testing.T) {
	g, active := NewWithT(t), &protocol.Turn{Number: 1, Name: "t"}
	q := &queue{session: &v1alpha1.PiSession{}, bridge: bridges.View{State: &protocol.State{
		Pi: protocol.Pi{Phase: protocol.PiRunning}, ActiveTurn: active, ModelSilentSince: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
	}}}
	turn := &v1alpha1.PiTurn{}
	turn.Name = active.Name

	running, err := applySpec(t.Context(), q, turn, active)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(running.phase).To(Equal(v1alpha1.TurnRunning))
	g.Expect(running.reason).To(BeEquivalentTo(protocol.ReasonModelSilent))
	g.Expect(running.message).To(HaveSuffix("since 2026-01-02T03:04:05Z"))
	g.Expect(submitBlocker(q, turn).message).To(HaveSuffix(running.message))
}

func TestATurnWaitsForABridgeThatWouldHoldItToItsBudget(t *testing.T) {
	g := NewWithT(t)
	bridge := &protocol.State{Lifecycle: protocol.LifecycleOpen, Pi: protocol.Pi{Phase: protocol.PiRunning}}
	q := &queue{session: &v1alpha1.PiSession{}, bridge: bridges.View{State: bridge}}
	plain, limited := &v1alpha1.PiTurn{}, &v1alpha1.PiTurn{Spec: v1alpha1.PiTurnSpec{Budget: v1alpha1.Limit{Tokens: 5}}}

	q.session.Spec.Budget.Total.Cost = 2.5
	g.Expect(submitBlocker(q, plain).message).To(ContainSubstring("has yet to take the budget"))
	bridge.Settings.Budget.Total.CostMicros = 2_500_000
	g.Expect(submitBlocker(q, limited)).To(BeZero())

	q.session.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionWithinBudget, Reason: v1alpha1.ReasonOldPod}}
	g.Expect(submitBlocker(q, plain)).To(BeZero())
	g.Expect(submitBlocker(q, limited).phase).To(Equal(v1alpha1.TurnPending))
}

func TestATurnFromBeforeBudgetsShowsItsUsageAsSpend(t *testing.T) {
	record := &protocol.Turn{Outcome: protocol.OutcomeSucceeded, Usage: protocol.Usage{InputTokens: 3, CacheReadTokens: 4, CostMicros: 125}}
	status := nextStatus(&v1alpha1.PiTurn{}, progress{phase: v1alpha1.TurnSucceeded, record: record}, time.Now())
	NewWithT(t).Expect(status.Spend).To(Equal(v1alpha1.Spend{Tokens: 7, Cost: "0.000125"}))
}
