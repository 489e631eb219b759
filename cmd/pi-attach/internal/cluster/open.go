package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/internal/effective"
	"github.com/pi-operator/pi-operator/internal/kube"
	"github.com/pi-operator/pi-operator/internal/reach"
)

const (
	// maxSessions bounds how often one conversation may be given a new PiSession after Pi has left it.
	maxSessions = 100
	// createTime bounds how long one process keeps the others from beginning a session.
	createTime = time.Minute
	retryDelay = 100 * time.Millisecond
)

// opening is one call of Open.
type opening struct {
	*Backend
	progress func(string)
	// placed is the session that the index had for the conversation before the cluster was asked.
	placed string
}

var errOtherConversation = errors.New("the session is on another conversation")

func (o opening) find(ctx context.Context, target handles.Target) (*link, error) {
	if target.Ephemeral {
		return o.begin(ctx, "pi-"+digest(rand.Text()), target)
	}
	if target.Bridge != "" {
		l, err := o.linkTo(ctx, target.Bridge, target)
		if !errors.Is(err, errOtherConversation) && !apierrors.IsNotFound(err) {
			return l, err
		}
	}
	var err error
	if o.placed, err = o.placeOf(target.ID); err != nil {
		return nil, err
	}
	if target.ID == o.minted && o.placed == "" {
		return o.begin(ctx, o.sessionName(target.ID, 1), target)
	}
	spares, err := o.formerSpares(ctx, target.ID)
	if err != nil {
		return nil, err
	}
	for _, name := range spares {
		l, err := o.enter(ctx, name, target)
		if !errors.Is(err, errOtherConversation) && !apierrors.IsNotFound(err) {
			return l, err
		}
	}
	for n := 1; n <= maxSessions; n++ {
		l, err := o.ensureSession(ctx, o.sessionName(target.ID, n), target)
		if !errors.Is(err, errOtherConversation) {
			return l, err
		}
	}
	return nil, fmt.Errorf("the conversation has had %d PiSessions; delete those that are not needed, such as %s", maxSessions, o.sessionName(target.ID, 1))
}

func (b *Backend) placeOf(id string) (name string, err error) {
	handle, _, err := b.index.Refresh(handles.Handle{ID: id})
	return handle.Bridge, err
}

// linkTo connects to a session. With errOtherConversation it still returns the link.
func (o opening) linkTo(ctx context.Context, name string, target handles.Target) (*link, error) {
	session, err := o.cluster.Session(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := checkOpen(session); err != nil {
		return nil, err
	}
	bridge, state, err := o.connect(ctx, name)
	if err != nil {
		return nil, err
	}
	return o.linkOver(ctx, reached{session, bridge, state}, target)
}

func (o opening) linkOver(ctx context.Context, to reached, target handles.Target) (*link, error) {
	session, bridge, state := to.session, to.bridge, to.state
	o.launchDir.Store(&state.Paths.Launch)
	l := &link{
		Backend: o.Backend, name: session.Name, uid: session.UID, ours: session.Labels[labelKind] != "",
		client: bridge, handle: target.Handle, ephemeral: target.Ephemeral,
		bridgeID: state.Bridge.ID, workspace: effective.Spec(session).Workspace,
	}
	if state.Conversation == nil || state.Conversation.ID != target.ID {
		return l, errOtherConversation
	}
	return l, checkConversation(ctx, bridge, target.Handle)
}

// checkConversation gives errOtherConversation if a bridge lacks the conversation in the handle's file. The session's name
// and the conversation's id prove nothing: both may have been given to another since the handle was stored.
func checkConversation(ctx context.Context, bridge entrySource, handle handles.Handle) error {
	first := firstEntry(handle.File)
	if first == "" {
		return nil
	}
	_, err := bridge.Entries(ctx, client.EntriesQuery{Conversation: handle.ID, After: first, Limit: 1})
	if protocol.CodeOf(err) == protocol.CodeNotFound {
		return errOtherConversation
	}
	return err
}

func checkOpen(session *v1alpha1.PiSession) error {
	switch state := session.EffectiveState(); {
	case session.DeletionTimestamp != nil:
		return fmt.Errorf("the conversation's PiSession %s is being deleted; try again when it is gone", session.Name)
	case state == v1alpha1.SessionArchived:
		return fmt.Errorf("the conversation's PiSession %s is archived; go on from a copy with --fork", session.Name)
	case state == v1alpha1.SessionClosed:
		return fmt.Errorf("the conversation's PiSession %s is closed; open it with: kubectl pi open %[1]s", session.Name)
	}
	return nil
}

// reporting returns the cluster, set to tell what a session waits for. If that is room, the user's spares give way.
func (o opening) reporting(ctx context.Context, name string) *kube.Cluster {
	cluster := *o.cluster
	cluster.Progress = func(reason, message string) {
		o.progress(fmt.Sprintf("PiSession %s: %s: %q", name, reason, message))
		if lacksRoom(reason, message) {
			o.makeRoom(ctx)
		}
	}
	return &cluster
}

func (o opening) connect(ctx context.Context, name string) (*client.Client, *protocol.State, error) {
	return reach.ConnectUntilAnswered(ctx, o.reporting(ctx, name), name, protocol.RoleWriter)
}

// ensureSession reaches a session that is meant for the conversation, or else begins one.
func (o opening) ensureSession(ctx context.Context, name string, target handles.Target) (*link, error) {
	if !o.lacks(ctx, name) {
		return o.enter(ctx, name, target)
	}
	// A session that was deleted may have left its volume, which only one of the same name gets.
	if o.placed != "" && o.lacks(ctx, o.placed) {
		name = o.placed
	}
	return o.begin(ctx, name, target)
}

func (o opening) lacks(ctx context.Context, name string) bool {
	_, err := o.cluster.Session(ctx, name)
	return apierrors.IsNotFound(err)
}

// begin gives a new conversation the spare, or else a new session of that name.
func (o opening) begin(ctx context.Context, name string, target handles.Target) (l *link, err error) {
	var spare *reached
	if o.placed == "" && (target.ForkOf != nil || !hasHistory(target.Handle)) {
		spare = o.findSpare(ctx)
	}
	defer func() {
		if err != nil && target.Ephemeral {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTime)
			defer cancel()
			o.delete(ctx, o.placed)
		}
	}()
	if o.placed, err = o.place(ctx, name, spare, target); err != nil {
		return nil, err
	}
	if spare != nil && o.placed == spare.session.Name && !spare.session.IsSpare() {
		if l, err = o.linkOver(ctx, *spare, target); errors.Is(err, errOtherConversation) {
			l, err = o.moveIn(ctx, l, target)
		}
	} else {
		// Connect would ask for a wake, which keeps the pod for longer than a short idle timeout.
		if _, err := o.reporting(ctx, o.placed).WaitFor(ctx, o.placed, "reachable", kube.Reachable); err != nil {
			return nil, err
		}
		l, err = o.enter(ctx, o.placed, target)
	}
	if errors.Is(err, errOtherConversation) && o.placed != name {
		return o.begin(ctx, name, target)
	}
	return l, err
}

// place claims the spare, which may be nil, or creates the session, and returns the name. Two processes that open one
// conversation at once get the same.
func (o opening) place(ctx context.Context, name string, spare *reached, target handles.Target) (string, error) {
	if target.Ephemeral {
		return o.claimOrCreate(ctx, name, spare, target)
	}
	unlock, err := handles.LockDir(filepath.Join(o.dir, "placing"))
	if err != nil {
		return "", err
	}
	defer unlock()
	if other, err := o.placeOf(target.ID); err != nil || other != o.placed && other != "" {
		return other, err
	}
	if target.Bridge, err = o.claimOrCreate(ctx, name, spare, target); err != nil {
		return "", err
	}
	return target.Bridge, o.index.Put(target.Handle)
}

func (o opening) claimOrCreate(ctx context.Context, name string, spare *reached, target handles.Target) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, createTime)
	defer cancel()
	if spare != nil {
		if taken, err := o.claimSpare(ctx, spare.session.Name, target); err == nil {
			spare.session = taken
			return taken.Name, nil
		}
	}
	err := o.create(ctx, name, target)
	if err == nil || !lacksRoom("", err.Error()) || !o.makeRoom(ctx) {
		return name, err
	}
	// A quota takes a moment to notice that the spares have gone.
	for limit := time.Now().Add(lookupTime); err != nil && time.Now().Before(limit) && pause(ctx) == nil; {
		err = o.create(ctx, name, target)
	}
	return name, err
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(retryDelay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// enter connects to a session, and gives it the conversation if it is ours and has none.
func (o opening) enter(ctx context.Context, name string, target handles.Target) (*link, error) {
	l, err := o.linkTo(ctx, name, target)
	if errors.Is(err, errOtherConversation) && l.ours {
		return o.moveIn(ctx, l, target)
	}
	return l, err
}

func (o opening) moveIn(ctx context.Context, l *link, target handles.Target) (*link, error) {
	for {
		err := o.upload(ctx, l.client, target.Handle)
		switch protocol.CodeOf(err) {
		case protocol.CodeNotEmpty:
			// Another process may just have moved the same conversation in.
			return o.linkTo(ctx, l.name, target)
		case protocol.CodeBusy, protocol.CodeUnavailable:
		default:
			return l, err
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
		if l, err = o.linkTo(ctx, l.name, target); !errors.Is(err, errOtherConversation) {
			return l, err
		}
	}
}

// upload imports even a conversation with no entries, so that Pi takes the id that the daemon has been told.
func (o opening) upload(ctx context.Context, bridge *client.Client, handle handles.Handle) error {
	var content io.Reader = bytes.NewReader(newHeader(handle.ID, o.index.Folder.Cwd))
	if hasHistory(handle) {
		file, err := os.Open(handle.File)
		if err != nil {
			return err
		}
		defer file.Close()
		content = file
	}
	if _, err := bridge.Import(ctx, content); err != nil {
		return fmt.Errorf("moving %s into the cluster: %w", strings.TrimSpace("the conversation "+handle.File), err)
	}
	return nil
}

func hasHistory(handle handles.Handle) bool {
	info, err := os.Stat(handle.File)
	return err == nil && info.Size() > 0
}

// fork first fetches what the source's session has gained since its file was last written.
func (o opening) fork(ctx context.Context, source, to handles.Handle) error {
	if source.Bridge != "" {
		bridge, _, err := o.connect(ctx, source.Bridge)
		if err == nil {
			err = checkConversation(ctx, bridge, source)
		}
		if err == nil {
			err = (&mirror{id: source.ID, path: source.File, cwd: o.index.Folder.Cwd}).sync(ctx, bridge)
		}
		if err != nil && !apierrors.IsNotFound(err) && !errors.Is(err, errOtherConversation) {
			return fmt.Errorf("reading the conversation to fork: %w", err)
		}
	}
	return fork(source.File, to, o.index.Folder.Cwd)
}
