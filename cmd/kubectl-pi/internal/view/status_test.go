package view

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

func expectRows(t *testing.T, status Status, now time.Time, rows ...string) {
	t.Helper()
	status.Phase = PhaseOf(status.Session, status.Bridge)
	got := strings.Join(plain(status.Lines("", now, 200)), "\n")
	for _, row := range rows {
		if !strings.Contains(got, row) {
			t.Errorf("no %q in:\n%s", row, got)
		}
	}
}

func TestTheBridgeAndTheResourceShowTheSameVolumeJobsSilenceAndOmissions(t *testing.T) {
	now := time.Now()
	then := metav1.NewTime(now.Add(-3 * time.Minute))
	bridge := &protocol.State{
		Bridge: protocol.Bridge{ID: "b"}, ModelSilentSince: then.Time,
		Volume:     protocol.Volume{CapacityBytes: 1 << 30, UsedBytes: 1000 << 20, Space: protocol.SpaceFull},
		Background: []protocol.Job{{PID: 7, Command: "make", Since: then.Time}},
		Pi:         protocol.Pi{Omissions: []protocol.Omission{{Reason: "LFSFilesMissing", Message: "no git-lfs"}}},
	}
	session := &v1alpha1.PiSession{Status: v1alpha1.PiSessionStatus{
		Bridge: v1alpha1.BridgeStatus{ID: "b"}, ModelSilentSince: &then,
		Volume:     &v1alpha1.VolumeStatus{Capacity: resource.MustParse("1Gi"), Used: resource.MustParse("1000Mi")},
		Background: []v1alpha1.BackgroundJob{{PID: 7, Command: "make", StartTime: &then}},
		Conditions: []metav1.Condition{
			{Type: v1alpha1.ConditionVolumeHealthy, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonVolumeFull},
			{Type: v1alpha1.ConditionFullyPrepared, Status: metav1.ConditionFalse, Reason: "LFSFilesMissing", Message: "no git-lfs"},
		},
	}}
	for _, status := range []Status{{Bridge: bridge}, {Session: session}} {
		expectRows(t, status, now, "Waits for  the model, which has been silent for 3m", "Background make (pid 7, for 3m)",
			"Left out   LFSFilesMissing: no git-lfs", "Volume     1000 MiB of 1 GiB, full", VolumeRemedy)
	}
}

func TestTheBridgeAndTheResourceShowTheSameSpendAndBudget(t *testing.T) {
	bridge := &protocol.State{
		Bridge: protocol.Bridge{ID: "b"}, Usage: protocol.Usage{InputTokens: 10}, Spend: protocol.Spend{Tokens: 900, CostMicros: 5_001_000},
		Settings:      protocol.Settings{Budget: protocol.Budget{Total: protocol.Limit{Tokens: 1000, CostMicros: 5e6}, PerTurn: protocol.Limit{CostMicros: 500_000}}},
		BudgetRefusal: &protocol.Error{Message: "all is spent"},
	}
	session := &v1alpha1.PiSession{
		Spec: v1alpha1.PiSessionSpec{Budget: v1alpha1.Budget{Total: v1alpha1.Limit{Tokens: 1000, Cost: 5}, PerTurn: v1alpha1.Limit{Cost: 0.5}}},
		Status: v1alpha1.PiSessionStatus{
			Bridge: v1alpha1.BridgeStatus{ID: "b"}, Spend: v1alpha1.Spend{Tokens: 900, Cost: "5.001"},
			Conditions: []metav1.Condition{{Type: v1alpha1.ConditionWithinBudget, Status: metav1.ConditionFalse, Message: "all is spent"}},
		},
	}
	for _, status := range []Status{{Bridge: bridge}, {Session: session}} {
		expectRows(t, status, time.Now(), "Refuses    prompts: all is spent", "Spend      $5.00 for 900 tokens",
			"Budget     in all, $5.001 of $5.00 and 900 of 1000 tokens\n           per turn, $0.50")
	}

	older := &protocol.State{Bridge: protocol.Bridge{ID: "b"}, Usage: protocol.Usage{InputTokens: 10, CostMicros: 1e6}}
	expectRows(t, Status{Bridge: older}, time.Now(), "Spend      $1.00 for 10 tokens")
}

func TestTheCauseShownIsThePresentOneAndTheManagers(t *testing.T) {
	bridge := &protocol.State{
		Lifecycle: protocol.LifecycleOpen, Journal: protocol.Journal{Full: protocol.FullMaxSize},
		Pi: protocol.Pi{Phase: protocol.PiStarting, LastExit: &protocol.Exit{Expected: true, Message: "Pi was closed"}},
	}
	expectRows(t, Status{Bridge: bridge}, time.Now(), "Degraded\n           JournalFull: the journal is full")

	session := &v1alpha1.PiSession{Status: v1alpha1.PiSessionStatus{Phase: v1alpha1.PhaseStopping, Conditions: []metav1.Condition{
		{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonPiStopping, Message: "The session is becoming Closed"},
	}}}
	closing := &protocol.State{Lifecycle: protocol.LifecycleClosed}
	expectRows(t, Status{Session: session, Bridge: closing}, time.Now(), "Stopping\n           PiStopping: The session is becoming Closed")
}
