package reach

import (
	"context"
	"time"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/effective"
	"github.com/pi-operator/pi-operator/internal/kube"
)

const (
	minAwakeCheck = 500 * time.Millisecond
	maxAwakeCheck = time.Minute
)

// KeepAwake renews a session's wake whenever half of it has passed, until ctx ends. It reports no error: if the
// pod goes, so does the work that it was kept for, and that says so.
func KeepAwake(ctx context.Context, cluster *kube.Cluster, name string) {
	session, err := cluster.Session(ctx, name)
	if err != nil {
		return
	}
	// The screen belongs to the work.
	quiet := *cluster
	quiet.Progress = nil
	for pause := firstPause(session); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		woken, err := Wake(ctx, &quiet, name)
		switch {
		case err != nil:
			pause = min(2*pause, maxAwakeCheck)
		case woken.UID != session.UID:
			return
		default:
			pause = halfOfWake(woken)
		}
	}
}

// firstPause lets short work ask for nothing, since a wake would keep the pod of a session that is closed next.
func firstPause(session *v1alpha1.PiSession) time.Duration {
	spec := effective.Spec(session)
	expires := spec.Expiry != v1alpha1.Expiry{} || session.IsSpare()
	if session.EffectiveState() == v1alpha1.SessionOpen && spec.IdleTimeout == nil && !expires {
		return maxAwakeCheck
	}
	return halfOfWake(session)
}

func halfOfWake(session *v1alpha1.PiSession) time.Duration {
	if session.Status.AwakeUntil == nil {
		return minAwakeCheck
	}
	return min(max(time.Until(session.Status.AwakeUntil.Time)/2, minAwakeCheck), maxAwakeCheck)
}
