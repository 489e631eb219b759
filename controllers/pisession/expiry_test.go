package pisession

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// expiring returns the facts of a session that was last used a day ago and may go after an hour, as a reconcile has
// them when it decides.
func expiring(changes ...change) *facts {
	f := idleFacts(append([]change{func(f *facts) {
		f.session.Spec.Expiry.DeleteAfter = &metav1.Duration{Duration: time.Hour}
		f.session.Status.LastUseTime = &metav1.Time{Time: noon.Add(-24 * time.Hour)}
	}}, changes...)...)
	before := f.session.Status.DeepCopy()
	f.updateStatus(time.Minute)
	f.trackUse(before)
	f.scheduleExpiry(false)
	return f
}

func lastSeen(status metav1.ConditionStatus, reason string) change {
	return func(f *facts) { f.set(v1alpha1.ConditionReachable, status, reason, "") }
}

func TestAnUnusedSessionExpiresWithItsBridgesConsent(t *testing.T) {
	g := NewWithT(t)
	newPod := func(f *facts) { f.bridge.State.IdleSince, f.bridge.State.Bridge.Incarnation = noon, 7 }
	g.Expect(decide(expiring())).To(Equal(plan{step: retirePod, cause: causeExpired}))
	g.Expect(decide(expiring(newPod))).To(Equal(plan{step: retirePod, cause: causeExpired}))
	g.Expect(decide(expiring(noPod, lastSeen(metav1.ConditionFalse, v1alpha1.ReasonNoPod)))).To(Equal(plan{step: expire}))
	g.Expect(decide(expiring(unreachable, piNotRunning))).To(Equal(plan{step: expire}))
}

func TestUsePutsOffExpiry(t *testing.T) {
	for name, changes := range map[string][]change{
		"a turn that the manager missed": {func(f *facts) { f.bridge.State.LastTurn = 1 }},
		"a revert":                       {func(f *facts) { f.session.Status.HeadTurnNumber = 2 }},
		"a writer that came and left":    {func(f *facts) { f.bridge.State.Writer.Since = noon }},
		"the end of a turn":              {func(f *facts) { f.session.Status.ActiveTurn = &v1alpha1.ActiveTurn{} }},
		"a wake":                         {func(f *facts) { f.session.Annotations = map[string]string{v1alpha1.AnnotationWakeAt: "now"} }},
		"opening":                        {noPod, func(f *facts) { f.session.Status.State, f.session.Generation = v1alpha1.SessionClosed, 2 }},
		"a pod that went unseen":         {noPod, lastSeen(metav1.ConditionTrue, v1alpha1.ReasonConnected)},
		"a lost node's pod that is gone": {noPod, lastSeen(metav1.ConditionFalse, v1alpha1.ReasonNodeUnreachable)},
		"a status of an earlier release": {func(f *facts) { f.session.Status.LastUseTime = nil }},
	} {
		f, due := expiring(changes...), noon.Add(time.Hour)
		NewWithT(t).Expect(f.session.Status.Expiry.DeleteTime).To(HaveField("Time", BeTemporally("==", due)), name)
		NewWithT(t).Expect(f.recheck).To(BeTemporally("==", due), name)
	}
}

func TestAnExtensionsTurnsDoNotKeepASpare(t *testing.T) {
	spare := func(f *facts) { f.session.Labels = map[string]string{v1alpha1.LabelAttach: v1alpha1.AttachSpare} }
	turn := func(f *facts) { f.bridge.State.LastTurn = 1 }
	prompted := func(f *facts) { f.session.Status.ReportedActions, f.bridge.State.LastAction = 1, 1 }
	NewWithT(t).Expect(decide(expiring(spare, turn))).To(Equal(plan{step: retirePod, cause: causeExpired}))
	NewWithT(t).Expect(decide(expiring(spare, turn, prompted))).To(Equal(plan{step: wait}))
}

func TestNothingExpiresWhileItMayBeInUse(t *testing.T) {
	for name, changes := range map[string][]change{
		"a writer":            {attached},
		"a turn":              {func(f *facts) { f.bridge.State.ActiveTurn = &protocol.Turn{} }},
		"background work":     {busy},
		"a fork that waits":   {needed},
		"a silent bridge":     {unreachable},
		"a manager's start":   {unreachable, piNotRunning, func(f *facts) { f.connecting = true }},
		"the rest of a wake":  {func(f *facts) { f.session.Status.AwakeUntil = &metav1.Time{Time: noon.Add(time.Second)} }},
		"no expiry in a spec": {func(f *facts) { f.session.Spec.Expiry = v1alpha1.Expiry{} }},
	} {
		NewWithT(t).Expect(decide(expiring(changes...))).To(Equal(plan{step: wait}), name)
	}
}
