package pisession

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/bridges"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
)

// forkFacts is what a fork that awaits its history knows of its source.
type forkFacts struct {
	// source is nil if no session has its name.
	source *v1alpha1.PiSession
	// origin is the source's bridge. It is the zero value unless that can give a history now.
	origin bridges.View
	copy   seedProgress
	// absent says why the source has no history to give, if it has none.
	absent *problem
}

func (r *reconciler) observeFork(ctx context.Context, f *facts) error {
	if !f.awaitsSeed() {
		return nil
	}
	if f.pod != nil {
		f.fork.copy = r.seeder.progress(client.ObjectKeyFromObject(f.session), f.seedTarget())
	}
	key := types.NamespacedName{Namespace: f.session.Namespace, Name: f.session.Spec.ForkFrom.SessionRef.Name}
	source := &v1alpha1.PiSession{}
	if err := r.kube.Get(ctx, key, source); err != nil || source.DeletionTimestamp != nil {
		f.fork.absent = problemf(v1alpha1.ReasonForkSourceNotFound, "spec.forkFrom names session %q, which does not exist", key.Name)
		return client.IgnoreNotFound(err)
	}
	f.fork.source = source
	status := &f.session.Status
	status.ForkSourceID = cmp.Or(status.ForkSourceID, source.Status.Bridge.ID)
	f.fork.absent = forkPointProblem(f.session.Spec.ForkFrom, source)
	if id := source.Status.Bridge.ID; id != "" && id != status.ForkSourceID {
		f.fork.absent = problemf(v1alpha1.ReasonForkSourceNotFound,
			"The session %q that spec.forkFrom meant is gone, and one with another history has its name. To fork that one, delete this session and create it again", key.Name)
	}

	origin := r.bridges.View(key)
	state := origin.State
	if state != nil && origin.SessionUID == source.UID && state.Bridge.ID == status.ForkSourceID &&
		index.AwaitedSource(source) == "" && !state.Suspended && !state.ShuttingDown {
		f.fork.origin = origin
	}
	return nil
}

func (f *facts) seedTarget() seedTarget {
	return seedTarget{pod: f.pod.UID, generation: f.session.Generation}
}

// needsSource reports whether a fork keeps its source's pod, or brings it back. One that is in any other
// trouble does not, since that may never end. Nothing is written to the source.
func needsSource(fork v1alpha1.PiSession) bool {
	ready := meta.FindStatusCondition(fork.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.Reason == v1alpha1.ReasonForking
}

// forkObstacle returns what keeps a fork from its history, and may never end.
func (f *facts) forkObstacle() *problem {
	switch {
	case f.fork.absent != nil && !f.fork.absent.routine:
		return f.fork.absent
	case f.pod == nil && f.blocked != nil && !f.blocked.routine:
		return f.blocked
	default:
		return nil
	}
}

// copyProblem returns what keeps the source's history from being copied now, or nil.
func (f *facts) copyProblem() *problem {
	if f.fork.absent != nil {
		return f.fork.absent
	}
	if retryAt := f.fork.copy.retryAt; f.now.Before(retryAt) {
		f.recheckAt(retryAt)
		return f.seedProblem()
	}
	if f.fork.origin.State == nil {
		return f.awaitSource()
	}
	return nil
}

func (f *facts) awaitSource() *problem {
	source := f.fork.source
	cause := routinef(v1alpha1.ReasonForking, "Waiting for the bridge of session %q", source.Name)
	if ready := meta.FindStatusCondition(source.Status.Conditions, v1alpha1.ConditionReady); ready != nil && source.Status.Phase == v1alpha1.PhaseDegraded {
		cause.message += ": " + ready.Message
	}
	// The source's status need not change when a manager that has just started reaches its bridge.
	f.recheckAt(f.now.Add(refusalRecheck))
	return cause
}

// diagnoseFork says why a fork whose bridge answers has no history yet.
func diagnoseFork(f *facts) *problem {
	if !f.bridge.State.AwaitingSeed {
		return f.historyMismatch()
	}
	copying := routinef(v1alpha1.ReasonForking, "Copying from session %q", f.session.Spec.ForkFrom.SessionRef.Name)
	if failure := f.fork.copy.failure; failure != nil {
		copying.message += fmt.Sprintf(". The last attempt failed: %v", failure)
	}
	return cmp.Or(f.copyProblem(), copying)
}

// historyMismatch says why the history on a fork's volume is not, or not yet, taken for the one that its spec asks
// for. It is nil for any other session, and while the bridge shows no history.
func (f *facts) historyMismatch() *problem {
	if !f.awaitsSeed() || f.bridge.State == nil || f.bridge.State.AwaitingSeed {
		return nil
	}
	from, has := f.session.Spec.ForkFrom, f.bridge.State.History.ForkedFrom
	wanted := protocol.ForkOrigin{Session: from.SessionRef.Name, BridgeID: f.session.Status.ForkSourceID, Workspace: from.Workspace == v1alpha1.ForkWorkspaceCopy}
	if from.TurnNumber != nil {
		wanted.Turn = protocol.TurnNumber(*from.TurnNumber)
	}
	// A history may have come with no word of its source, and a source may be gone, as after a restore.
	var holds string
	switch {
	case has == nil:
		holds = "a history of its own"
	case wanted.Turn != 0 && has.Turn != wanted.Turn, has.Session != "" && (has.Session != wanted.Session || has.Workspace != wanted.Workspace):
		holds = describeFork(*has)
	case has.BridgeID != "" && wanted.BridgeID == "" && f.fork.source != nil:
		return f.awaitSource()
	case has.BridgeID != "" && wanted.BridgeID != "" && has.BridgeID != wanted.BridgeID:
		holds = fmt.Sprintf("a fork of an earlier session named %q", has.Session)
	default:
		return nil
	}
	return problemf(v1alpha1.ReasonVolumeMismatch, "Nothing was copied: spec.forkFrom asks for %s, but the volume holds %s. %s", describeFork(wanted), holds, f.mismatchAdvice())
}

func (f *facts) mismatchAdvice() string {
	return fmt.Sprintf("Give the fork another name; or create this session without forkFrom, to go on with what the volume holds; "+
		"or discard that by deleting this session and PersistentVolumeClaim %q", f.session.Name)
}

func describeFork(origin protocol.ForkOrigin) string {
	text := "a fork"
	if origin.Session != "" {
		text += fmt.Sprintf(" of session %q", origin.Session)
	}
	if origin.Turn != 0 {
		text += fmt.Sprintf(" at turn %d", origin.Turn)
	}
	if origin.Workspace {
		text += " with its files"
	}
	return text
}

// seed starts the copy.
func (r *reconciler) seed(f *facts) {
	from, origin, destination := f.session.Spec.ForkFrom, f.fork.origin, f.bridge.Client
	query := managerclient.ForkQuery{Workspace: from.Workspace == v1alpha1.ForkWorkspaceCopy}
	if from.TurnNumber != nil {
		query.Turn = protocol.TurnNumber(*from.TurnNumber)
	}
	source := protocol.ForkOrigin{Session: from.SessionRef.Name, BridgeID: origin.State.Bridge.ID, Workspace: query.Workspace}
	r.seeder.run(client.ObjectKeyFromObject(f.session), f.seedTarget(), func(ctx context.Context) error {
		bundle, err := origin.Client.Fork(ctx, query)
		if err != nil {
			return err
		}
		defer bundle.Close()
		_, err = destination.SeedFrom(ctx, source, bundle)
		return err
	})
}

func (f *facts) seedProblem() *problem {
	source, last := f.session.Spec.ForkFrom.SessionRef.Name, f.fork.copy
	reason := v1alpha1.ReasonForkFailed
	switch code := protocol.CodeOf(last.failure); {
	case last.failure == nil:
		return routinef(v1alpha1.ReasonForking, "Copying from session %q", source)
	case code == protocol.CodeNotEmpty:
		return problemf(v1alpha1.ReasonVolumeMismatch, "Nothing was copied from session %q: %v. %s", source, last.failure, f.mismatchAdvice())
	case code == protocol.CodeNotFound:
		reason = v1alpha1.ReasonForkTurnNotFound
	case code == protocol.CodeTurnNotEnded:
		reason = v1alpha1.ReasonForkTurnNotEnded
	}
	return problemf(reason, "Could not copy from session %q, and will try again at %s or when the spec changes: %v",
		source, last.retryAt.UTC().Format(time.RFC3339), last.failure)
}

// forkPointProblem answers from the source's status where it can, so that a fork from a turn that is
// not there does not keep the source awake.
func forkPointProblem(from *v1alpha1.ForkSource, source *v1alpha1.PiSession) *problem {
	status := &source.Status
	switch {
	case from.TurnNumber == nil || status.Bridge.ID == "":
		return nil
	case *from.TurnNumber > status.LastTurnNumber:
		return problemf(v1alpha1.ReasonForkTurnNotFound, "Session %q has no turn %d; its last is %d", source.Name, *from.TurnNumber, status.LastTurnNumber)
	case status.ActiveTurn != nil && status.ActiveTurn.Number == *from.TurnNumber:
		return routinef(v1alpha1.ReasonForkTurnNotEnded, "Turn %d of session %q has not ended; the fork is made when it does", *from.TurnNumber, source.Name)
	default:
		return nil
	}
}
