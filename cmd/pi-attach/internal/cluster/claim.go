package cluster

import (
	"cmp"
	"context"
	"errors"
	"log"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/internal/kube"
	"github.com/pi-operator/pi-operator/internal/reach"
)

// These bound what a spare that turns out to be of no use costs a chat: to check it, and then to discard it.
const (
	checkTime = 5 * time.Second
	touchTime = 2 * time.Second
)

var (
	errSpareNotReady = errors.New("the spare is not ready")
	errSpareStale    = errors.New("a new session would differ from the spare")
	errSpareGone     = errors.New("somebody else has the spare")
)

func isGone(err error) bool {
	fenced := protocol.CodeOf(err) == protocol.CodeFenced
	return fenced || errors.Is(err, errSpareGone) || errors.Is(err, kube.ErrDeleted) || apierrors.IsNotFound(err)
}

// reached is a session with a client of its bridge, and the state that the bridge has just given.
type reached struct {
	session *v1alpha1.PiSession
	bridge  *client.Client
	state   *protocol.State
}

// findSpare returns a spare that is as a new session would be now, or nil.
func (b *Backend) findSpare(ctx context.Context) *reached {
	note := b.readSpareNote()
	if b.config.Cluster.NoSpare || note.Name == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	spare, err := b.checkSpare(ctx, note)
	switch {
	case err == nil:
		return spare
	case errors.Is(err, errSpareStale):
		b.discardSpare(ctx, note.Name)
	case !errors.Is(err, errSpareNotReady) && !isGone(err):
		log.Printf("the spare session %s is passed over: %v", note.Name, err)
	}
	return nil
}

// checkSpare asks the API server and the bridge at the same time, since a chat waits for both.
func (b *Backend) checkSpare(ctx context.Context, note spareNote) (*reached, error) {
	var spare reached
	var bridgeErr error
	checks, ctx := errgroup.WithContext(ctx)
	checks.Go(func() error {
		origin, err := b.spareOrigin(ctx)
		if errors.Is(err, errNoSpare) || err == nil && origin != note.Origin {
			return errSpareStale
		}
		return err
	})
	checks.Go(func() (err error) {
		if spare.session, err = b.cluster.Session(ctx, note.Name); err != nil {
			return err
		}
		return checkSpareStatus(spare.session)
	})
	// The session's status is the better explanation of a bridge that does not answer.
	checks.Go(func() error {
		spare.bridge, bridgeErr = reach.Client(ctx, b.cluster, note.Name, protocol.RoleWriter)
		if bridgeErr == nil {
			spare.state, bridgeErr = checkContents(ctx, spare.bridge)
		}
		return nil
	})
	err := cmp.Or(checks.Wait(), bridgeErr)
	if err != nil && spare.bridge != nil {
		spare.bridge.CloseIdleConnections()
	}
	return &spare, err
}

func checkSpareStatus(session *v1alpha1.PiSession) error {
	status := &session.Status
	expiring := status.Expiry.DeleteTime != nil && time.Until(status.Expiry.DeleteTime.Time) < checkTime
	running := kube.Reachable(session) && (status.Phase == v1alpha1.PhaseIdle || status.Phase == v1alpha1.PhaseStarting)
	switch {
	case !session.IsSpare() || session.DeletionTimestamp != nil:
		return errSpareGone
	case session.Generation != 1 || time.Since(session.CreationTimestamp.Time) > v1alpha1.MaxSpareAge:
		return errSpareStale
	case expiring || !running || meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionUpToDate):
		return errSpareNotReady
	}
	return nil
}

// checkContents refuses a spare in which anything has happened, or whose clone is behind. It reads the state last,
// since a fetch can take seconds.
func checkContents(ctx context.Context, bridge *client.Client) (*protocol.State, error) {
	fetched, fetchErr := bridge.Fetch(ctx)
	state, err := bridge.State(ctx)
	switch {
	case err != nil:
		return nil, err
	case wasTouched(state):
		return nil, errSpareGone
	// A new pod follows a change of the configuration, which a setup step that runs once has missed.
	case state.LastTurn > 0 || state.Bridge.Incarnation > 1:
		return nil, errSpareStale
	case state.Busy() || state.Conversation == nil || state.Pi.Failures > 0:
		return nil, errSpareNotReady
	case fetchErr != nil:
		return nil, fetchErr
	case !fetched.Current:
		return nil, errSpareStale
	}
	return state, nil
}

// wasTouched tells what IsSpare does, before it has reached the status.
func wasTouched(state *protocol.State) bool {
	return state.LastAction > 0 || state.Writer.Generation > 0 && state.Writer.Client != v1alpha1.SpareWriter
}

// changeSpare calls change only for a session that is still a spare. If change names the resourceVersion, no more
// than one process succeeds.
func (b *Backend) changeSpare(ctx context.Context, name string, change func(resourceVersion string) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		session, err := b.cluster.Session(ctx, name)
		if err != nil {
			return err
		}
		if !session.IsSpare() || session.DeletionTimestamp != nil {
			return errSpareGone
		}
		return change(session.ResourceVersion)
	})
}

// claimSpare makes the spare a conversation's session in one write. It is then as if it had been created for that.
func (b *Backend) claimSpare(ctx context.Context, name string, target handles.Target) (claimed *v1alpha1.PiSession, err error) {
	err = b.changeSpare(ctx, name, func(resourceVersion string) (err error) {
		labels := object{labelKind: kindKept, labelConversation: b.conversationKey(target.ID)}
		patch := object{"metadata": object{"resourceVersion": resourceVersion, "labels": labels}}
		if target.Ephemeral {
			labels[labelKind], patch["spec"] = kindEphemeral, object{"storage": object{"retention": v1alpha1.RetentionDelete}}
		}
		claimed, err = b.cluster.PatchSession(ctx, name, patch)
		return err
	})
	return claimed, err
}

// discardSpare asks the bridge too, if that answers, since the status stands still while the manager is away.
func (b *Backend) discardSpare(ctx context.Context, name string) {
	if b.isTouched(ctx, name) {
		return
	}
	// One that stays expires by itself.
	_ = b.changeSpare(ctx, name, func(resourceVersion string) error {
		return b.cluster.Sessions().Delete(ctx, name, *metav1.NewRVDeletionPrecondition(resourceVersion))
	})
}

func (b *Backend) isTouched(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, touchTime)
	defer cancel()
	bridge, err := reach.Client(ctx, b.cluster, name, protocol.RoleWriter)
	if err != nil {
		return false
	}
	defer bridge.CloseIdleConnections()
	state, err := bridge.State(ctx)
	return err == nil && wasTouched(state)
}

// lacksRoom reports that what a session waits for may be held by a spare.
func lacksRoom(reason, message string) bool {
	// The scheduler also says Unschedulable while a volume is being made.
	noNode := reason == corev1.PodReasonUnschedulable && !strings.Contains(message, "unbound immediate")
	return noNode || reason == v1alpha1.ReasonLoginInUse || strings.Contains(message, "exceeded quota")
}

// makeRoom discards the user's spares, and keeps this process from making another. It reports whether there were any.
func (b *Backend) makeRoom(ctx context.Context) bool {
	b.crowded.Store(true)
	spares, _ := b.ownSpares(ctx) // The chat goes on waiting, and says for what.
	for _, spare := range spares {
		b.discardSpare(ctx, spare.Name)
	}
	return len(spares) > 0
}
