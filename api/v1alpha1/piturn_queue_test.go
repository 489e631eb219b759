package v1alpha1_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

func TestATurnsSessionIsKnownByItsUIDWhateverTheNodesClockSays(t *testing.T) {
	now := time.Now()
	before, after := new(metav1.NewTime(now.Add(-time.Hour))), new(metav1.NewTime(now.Add(time.Hour)))
	session := &v1alpha1.PiSession{ObjectMeta: metav1.ObjectMeta{UID: "present", CreationTimestamp: metav1.NewTime(now)}}
	for name, c := range map[string]struct {
		status v1alpha1.PiTurnStatus
		want   bool
	}{
		"its own, on a node that lags":     {v1alpha1.PiTurnStatus{SessionUID: "present", CompletionTime: before}, false},
		"another's, on a node that leads":  {v1alpha1.PiTurnStatus{SessionUID: "earlier", CompletionTime: after}, true},
		"an older release's, ended before": {v1alpha1.PiTurnStatus{CompletionTime: before}, true},
		"an older release's, ended after":  {v1alpha1.PiTurnStatus{CompletionTime: after}, false},
		"not yet seen by the manager":      {v1alpha1.PiTurnStatus{}, false},
	} {
		if got := (&v1alpha1.PiTurn{Status: c.status}).Predates(session); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
