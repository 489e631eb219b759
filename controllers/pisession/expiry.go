package pisession

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
	"github.com/pi-operator/pi-operator/controllers/internal/summary"
)

// observeUse brings the time of the last use, and what follows from it, up to date. before is the stored status.
func (r *reconciler) observeUse(ctx context.Context, before *v1alpha1.PiSessionStatus, f *facts) error {
	turns, err := index.Unsettled.Turns(ctx, r.kube, client.ObjectKeyFromObject(f.session))
	if err != nil {
		return err
	}
	f.trackUse(before)
	f.scheduleExpiry(slices.ContainsFunc(turns, func(turn v1alpha1.PiTurn) bool { return turn.HoldsOffExpiry() }))
	return nil
}

// trackUse dates a use when the manager learns of it. That errs on the late side, also after the manager was away.
func (f *facts) trackUse(before *v1alpha1.PiSessionStatus) {
	status := &f.session.Status
	used := before.InUse() || status.InUse() || f.wasUsedSince(before)
	// Any work in a spare is an extension's, and could keep it for good.
	if f.session.IsSpare() {
		used = before.Writer.Connected || status.Writer.Connected
	}
	if status.LastUseTime == nil || used || f.endedUnseen(before) {
		status.LastUseTime = summary.Time(f.now)
	}
	// A writer that has come back under its old generation, and has left again, changes nothing else.
	if bridge := f.bridge.State; bridge != nil && bridge.Writer.Since.After(status.LastUseTime.Time) {
		status.LastUseTime = summary.Time(bridge.Writer.Since)
	}
}

func (f *facts) wasUsedSince(before *v1alpha1.PiSessionStatus) bool {
	status := &f.session.Status
	worked := status.LastTurnNumber != before.LastTurnNumber || status.HeadTurnNumber != before.HeadTurnNumber || status.Spend.Tokens > before.TotalSpend().Tokens
	asked := status.LastHandledWakeAt != before.LastHandledWakeAt || status.LastHandledOpenAt != before.LastHandledOpenAt
	opened := before.State == v1alpha1.SessionClosed && f.state() == v1alpha1.SessionOpen && before.ObservedGeneration != f.session.Generation
	return worked || asked || opened || status.Writer.Generation != before.Writer.Generation
}

// endedUnseen reports that a pod has stopped behind the manager's back, so that nobody can say what it did last.
func (f *facts) endedUnseen(before *v1alpha1.PiSessionStatus) bool {
	wasUp := meta.IsStatusConditionTrue(before.Conditions, v1alpha1.ConditionReachable) || before.OutOfSight()
	return wasUp && f.bridge.State == nil && !f.mayWorkUnseen()
}

// mayWorkUnseen reports that there is no word from the bridge, though Pi may be running.
func (f *facts) mayWorkUnseen() bool {
	if f.pod == nil || f.bridge.State != nil || hasEnded(f.pod) {
		return false
	}
	return f.connecting || containerStatus(f.pod, v1alpha1.ContainerPi).State.Running != nil
}

// scheduleExpiry sets the due times, or clears them while there is work.
func (f *facts) scheduleExpiry(turnsWait bool) {
	status, spec := &f.session.Status, f.session.Spec.Expiry
	status.Expiry.ArchiveTime, status.Expiry.DeleteTime = nil, nil
	if turnsWait || f.needed || status.InUse() || f.bridge.State != nil && !f.bridge.State.SafeToStop() {
		return
	}
	dueTime := func(after *metav1.Duration) *metav1.Time {
		if after == nil {
			return nil
		}
		due := status.LastUseTime.Add(after.Duration)
		if until := status.AwakeUntil; until != nil && until.After(due) {
			due = until.Time
		}
		if due.After(f.now) {
			f.recheckAt(due)
		}
		return summary.Time(due)
	}
	status.Expiry.DeleteTime = dueTime(spec.DeleteAfter)
	if f.state() != v1alpha1.SessionArchived {
		status.Expiry.ArchiveTime = dueTime(spec.ArchiveAfter)
	}
}

func (f *facts) hasPassed(due *metav1.Time) bool { return due != nil && !f.now.Before(due.Time) }

// mayExpire reports that a due time has passed, and that the manager knows the session to be unused.
func (f *facts) mayExpire() bool {
	expiry := f.session.Status.Expiry
	due := f.hasPassed(expiry.ArchiveTime) || f.hasPassed(expiry.DeleteTime)
	return due && f.stale == nil && !f.mayWorkUnseen() && !f.terminating()
}

// expire takes the step that has fallen due. A change of the PiSession since it was read, such as a wake, makes it fail.
func (r *reconciler) expire(ctx context.Context, stored *v1alpha1.PiSession, f *facts) error {
	lastUse := f.session.Status.LastUseTime.UTC().Format(time.RFC3339)
	if f.hasPassed(f.session.Status.Expiry.DeleteTime) {
		if err := r.kube.Delete(ctx, stored, client.Preconditions{UID: &stored.UID, ResourceVersion: &stored.ResourceVersion}); err != nil {
			return client.IgnoreNotFound(failedTo("delete", stored, err))
		}
		r.event(stored, corev1.EventTypeNormal, "Expired", "Deleted the session, which was last used at "+lastUse)
		return nil
	}
	stored.Status.Expiry.Archived, stored.Status.Expiry.ArchiveTime = true, nil
	if err := r.kube.Status().Update(ctx, stored); err != nil {
		return client.IgnoreNotFound(err)
	}
	r.event(stored, corev1.EventTypeNormal, "Expired", "Archiving the session, which was last used at "+lastUse)
	return nil
}
