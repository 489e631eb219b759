package piturn

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/admission"
	"github.com/pi-operator/pi-operator/controllers/internal/lanes"
	"github.com/pi-operator/pi-operator/controllers/internal/summary"
)

var finishedTurns = func() *prometheus.CounterVec {
	counter := promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "pi_operator_turns_total", Help: "PiTurns that finished, mirrored ones included, by outcome.",
	}, []string{"outcome"})
	// A rate needs the zero before the first count.
	for _, outcome := range []v1alpha1.TurnPhase{v1alpha1.TurnSucceeded, v1alpha1.TurnFailed, v1alpha1.TurnAborted} {
		counter.WithLabelValues(string(outcome))
	}
	return counter
}()

// writeStatus stores a turn's progress, unless its status already says so.
func (r *reconciler) writeStatus(ctx context.Context, cached *v1alpha1.PiTurn, next progress) error {
	if next.phase == "" && !cached.Status.Phase.Finished() {
		return nil
	}
	status := nextStatus(cached, next, time.Now())
	if equality.Semantic.DeepEqual(&cached.Status, status) {
		return nil
	}
	turn := cached.DeepCopy()
	if status.CreationOrder != "" {
		// The label changes the resourceVersion, so it follows the status that keeps the old one.
		stored, err := r.store(ctx, turn, status, next)
		if !stored {
			return err
		}
		// If it were put off, it would wait for the next change of the status.
		return r.label(lanes.WithUrgency(ctx), turn)
	}
	if err := r.label(ctx, turn); err != nil {
		return err
	}
	stored, err := r.store(ctx, turn, status, next)
	if !stored || !next.phase.Finished() {
		return err
	}
	finishedTurns.WithLabelValues(string(next.phase)).Inc()
	if next.phase == v1alpha1.TurnFailed {
		r.events.Eventf(turn, nil, corev1.EventTypeWarning, status.Reason, "Run", "%s", summary.Line(next.message, summary.MaxMessage))
	}
	return nil
}

// label names the turn's session, since Kubernetes 1.29 can't select by a field of the spec.
func (r *reconciler) label(ctx context.Context, turn *v1alpha1.PiTurn) error {
	session := turn.Spec.SessionRef.Name
	if turn.Labels[v1alpha1.LabelSession] == session {
		return nil
	}
	before := turn.DeepCopy()
	metav1.SetMetaDataLabel(&turn.ObjectMeta, v1alpha1.LabelSession, session)
	err := r.kube.Patch(ctx, turn, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	// A policy may forbid the label, or it may not fit. The status matters more.
	if admission.Refused(err) || admission.TooLarge(err) {
		return nil
	}
	return err
}

func nextStatus(turn *v1alpha1.PiTurn, next progress, now time.Time) *v1alpha1.PiTurnStatus {
	status := turn.Status.DeepCopy()
	status.ObservedGeneration = turn.Generation
	for i := range status.Conditions {
		status.Conditions[i].ObservedGeneration = turn.Generation
	}
	if next.phase == "" && next.files != nil {
		status.Files = filesStatus(next.files)
	}
	// The stream can lag behind the answer to a call, and must not take a turn that runs back to Pending.
	if next.phase == "" || next.isBehind(status) {
		return status
	}

	status.Phase, status.Reason = next.phase, summary.Reason(next.reason)
	if next.reason != v1alpha1.ReasonBridgeUnreachable {
		status.Dialogs = summary.Dialogs(next.dialogs)
	}
	status.SessionUID = cmp.Or(status.SessionUID, next.sessionUID)
	if next.record != nil {
		status.BridgeID = next.bridgeID
		copyRecord(status, next.record, turn.Spec.Mirror == nil)
	}
	if next.attempts != nil {
		copyAttempts(status, next.attempts)
	}
	status.Files = cmp.Or(filesStatus(next.files), status.Files)
	status.CreationOrder = ""
	if status.BridgeID == "" && !next.phase.Finished() {
		status.CreationOrder = turn.CreationOrder()
	}
	finished := metav1.ConditionFalse
	if next.phase.Finished() {
		finished = metav1.ConditionTrue
		status.CompletionTime = cmp.Or(status.CompletionTime, summary.Time(now))
		// The three outcomes have conditions of their own names.
		meta.SetStatusCondition(&status.Conditions, summary.Condition(string(next.phase), finished, next.reason, next.message, turn.Generation))
	}
	meta.SetStatusCondition(&status.Conditions, summary.Condition(v1alpha1.ConditionFinished, finished, next.reason, next.message, turn.Generation))
	return status
}

// isBehind reports that the status already shows a later state of the turn. A lost attempt may have no number.
func (p progress) isBehind(status *v1alpha1.PiTurnStatus) bool {
	if p.record == nil || p.phase.Finished() {
		return false
	}
	return int64(p.record.Number) < status.Number && p.reason != v1alpha1.ReasonRetrying
}

// copyRecord leaves what changes with each message until the turn ends.
func copyRecord(status *v1alpha1.PiTurnStatus, record *protocol.Turn, submitted bool) {
	status.Number, status.Origin = int64(record.Number), summary.Line(record.Origin, 64)
	status.StartTime, status.Cursors.Start = summary.Time(record.StartedAt), summary.Line(record.StartCursor, 256)
	if entries := record.Entries; entries != nil {
		status.Entries.ConversationID, status.Entries.First = summary.Line(entries.ConversationID, 256), summary.Line(entries.First, 256)
	}
	if record.Outcome == "" {
		return
	}
	status.CompletionTime, status.Cursors.End = summary.Time(record.EndedAt), summary.Line(record.EndCursor, 256)
	status.Usage, status.Spend = summary.Usage(record.Usage), summary.Spend(record.Spend, record.Usage)
	status.Files = filesStatus(record.Files)
	if entries := record.Entries; entries != nil {
		status.Entries.Last, status.Entries.Rebuilt = summary.Line(entries.Last, 256), entries.Rebuilt
	}
	if submitted {
		// An earlier session may have run the turn, on a volume that this one has taken over.
		status.SessionUID = types.UID(summary.Line(record.Owner, 64))
		status.Reply, status.ReplyTruncated = summary.Clip(record.Reply, protocol.MaxReplyBytes), record.ReplyTruncated
	}
}
