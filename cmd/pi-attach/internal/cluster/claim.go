package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/kube"
	"github.com/pi-operator/pi-operator/internal/reach"
)

// A claim has two steps. takeSpare changes the label, which only one process can. finishClaim gives the session a
// chat's timeouts once the chat is its writer, and before any prompt. Between them the session expires as a spare
// does, so a process that dies there leaves nothing behind.

// checkTime bounds what a spare that turns out to be of no use costs a chat.
const checkTime = 5 * time.Second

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
	case !session.IsSpare() || session.DeletionTimestamp != nil || status.LastTurnNumber > 0:
		return errSpareGone
	case session.Generation != 1:
		return errSpareStale
	case expiring || !running || meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionUpToDate):
		return errSpareNotReady
	}
	return nil
}

// checkContents refuses a spare in which anything has happened, or whose clone is behind.
func checkContents(ctx context.Context, bridge *client.Client) (*protocol.State, error) {
	state, err := bridge.State(ctx)
	switch {
	case err != nil:
		return nil, err
	case state.LastTurn > 0 || hadOtherWriter(state):
		return nil, errSpareGone
	case state.Busy() || state.Conversation == nil || state.Pi.Failures > 0:
		return nil, errSpareNotReady
	}
	fetched, err := bridge.Fetch(ctx)
	if err == nil && !fetched.Current {
		return nil, errSpareStale
	}
	return state, err
}

func hadOtherWriter(state *protocol.State) bool {
	return state.Writer.Generation > 0 && state.Writer.Client != keeperClient
}

// takeSpare fails unless the session was still a spare. conversation becomes its label, unless it is "".
func (b *Backend) takeSpare(ctx context.Context, name, conversation string) (*v1alpha1.PiSession, error) {
	label := func(name string) string { return "/metadata/labels/" + strings.ReplaceAll(name, "/", "~1") }
	steps := []object{
		{"op": "test", "path": label(labelKind), "value": v1alpha1.AttachSpare},
		{"op": "replace", "path": label(labelKind), "value": kindClaimed},
	}
	if conversation != "" {
		steps = append(steps, object{"op": "add", "path": label(labelConversation), "value": conversation})
	}
	patch, _ := json.Marshal(steps) // Strings always encode.
	session, err := b.cluster.Sessions().Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return nil, err
	}
	return session, checkOpen(session)
}

// finishClaim undoes what makeSpare did to the spec, and records the fingerprint that Drift has come to.
func (l *link) finishClaim(ctx context.Context, fingerprint any) error {
	wanted, err := l.newSession(l.name, l.ephemeral)
	if err != nil {
		return err
	}
	var retention any
	if wanted.Spec.Storage.Retention != "" {
		retention = wanted.Spec.Storage.Retention
	}
	_, err = l.cluster.PatchSession(ctx, l.name, object{
		"metadata": object{"uid": l.uid, "labels": wanted.Labels, "annotations": object{annotationSettings: fingerprint}},
		"spec": object{
			"idleTimeout": wanted.Spec.IdleTimeout, "storage": object{"retention": retention},
			"expiry": object{"archiveAfter": wanted.Spec.Expiry.ArchiveAfter, "deleteAfter": wanted.Spec.Expiry.DeleteAfter},
		},
	})
	if err != nil {
		return fmt.Errorf("keeping PiSession %s from expiring as a spare: %w", l.name, err)
	}
	return nil
}

// discardSpare takes the spare first, so that it never deletes a chat's session.
func (b *Backend) discardSpare(ctx context.Context, name string) {
	if _, err := b.takeSpare(ctx, name, ""); err == nil {
		b.delete(ctx, name)
	}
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
