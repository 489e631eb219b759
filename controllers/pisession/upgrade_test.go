package pisession

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// fullGate is a cache in which as many sessions are upgrading as may.
type fullGate struct {
	client.Client
	others v1alpha1.PiSessionStatus
	turns  []v1alpha1.PiTurn
}

func (c fullGate) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	switch list := list.(type) {
	case *v1alpha1.PiTurnList:
		list.Items = c.turns
	case *v1alpha1.PiSessionList:
		for i := range maxUpgrading {
			list.Items = append(list.Items, v1alpha1.PiSession{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("other", i)}, Status: c.others})
		}
	}
	return nil
}

func pendingFor(d time.Duration) v1alpha1.PiSessionStatus {
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(noon.Add(-d))}
	return v1alpha1.PiSessionStatus{Phase: v1alpha1.PhasePending, Conditions: []metav1.Condition{ready}}
}

func TestWhoWaitsForAnUpgrade(t *testing.T) {
	const waits, stopped, passes = v1alpha1.ReasonWaitingForUpgrade, v1alpha1.ReasonUpgradeStopped, ""
	starting := func(f *facts) { f.bridge.State.Pi.Phase = protocol.PiStarting }
	failing := func(f *facts) { f.bridge.State.Pi.Failures = 1 }
	hanging := func(f *facts) { f.session.Status = pendingFor(startPatience) }
	oldPod := func(f *facts) { f.pod.Annotations = nil }
	budgeted := []v1alpha1.PiTurn{{Spec: v1alpha1.PiTurnSpec{Budget: v1alpha1.Limit{Tokens: 1}}}}
	for name, test := range map[string]struct {
		changes []change
		cache   fullGate
		want    string
	}{
		"an idle session":                    {nil, fullGate{}, waits},
		"a routine start of Pi":              {[]change{starting}, fullGate{}, waits},
		"a start that fails":                 {[]change{starting, failing}, fullGate{}, passes},
		"a start that hangs":                 {[]change{starting, hanging}, fullGate{}, passes},
		"an old pod with a plain PiTurn":     {[]change{oldPod}, fullGate{turns: []v1alpha1.PiTurn{{}}}, waits},
		"an old pod with a PiTurn's budget":  {[]change{oldPod}, fullGate{turns: budgeted}, passes},
		"a newer pod with a PiTurn's budget": {nil, fullGate{turns: budgeted}, waits},
		"behind pods that are starting":      {nil, fullGate{others: pendingFor(startPatience - time.Second)}, waits},
		"behind pods that never start":       {nil, fullGate{others: pendingFor(startPatience)}, stopped},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			r := &reconciler{kube: test.cache, upgrades: upgradeGate{reserved: map[types.NamespacedName]time.Time{}}}
			first := idleFacts(noPod)
			g.Expect(r.paceUpgrade(t.Context(), first.session, first)).To(Succeed())
			f := idleFacts(append(test.changes, outdated)...)
			metav1.SetMetaDataAnnotation(&f.pod.ObjectMeta, annotationInputs, first.wanted.Annotations[annotationInputs])

			g.Expect(r.paceUpgrade(t.Context(), f.session, f)).To(Succeed())
			if test.want == passes {
				g.Expect(decide(f)).To(Equal(plan{step: retirePod, cause: causeOutdated}))
				return
			}
			g.Expect(decide(f).step).To(Equal(wait))
			g.Expect(f.upgradeHeld.reason).To(Equal(test.want))
		})
	}
}

func TestEarlierTroubleDoesNotCountAgainstAnUpgrade(t *testing.T) {
	g := NewWithT(t)
	for phase, counts := range map[v1alpha1.SessionPhase]bool{v1alpha1.PhaseIdle: true, v1alpha1.PhaseDegraded: false} {
		f := idleFacts(outdated)
		// A sealed bridge is not asked for its consent.
		f.session.Status.Phase, f.upgradeDue, f.bridge.State.Sealed = phase, true, true
		g.Expect(retire(t.Context(), f, &plan{step: retirePod, cause: causeOutdated})).To(Succeed())
		g.Expect(f.session.Status.Upgrading).To(Equal(counts), "in phase %s", phase)
	}
}
