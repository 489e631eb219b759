package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/relay"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/settings"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// link is one PiSession, and the local file of the conversation that it is on.
type link struct {
	*Backend
	name string
	uid  types.UID
	// bridgeID stays with the volume, and workspace is the effective one.
	bridgeID  string
	workspace v1alpha1.WorkspaceSpec
	// ours is set if pi-attach created the session, and so may move a conversation into it.
	ours      bool
	client    *client.Client
	ephemeral bool
	// generation is that of the attachment whose launch was sent.
	generation protocol.Generation
	handle     handles.Handle
	// mirror is nil for an ephemeral session.
	mirror *mirror
}

func (l *link) Client() *client.Client { return l.client }

func (l *link) File() string { return l.handle.File }

// Tunnel implements relay.Tunneler.
func (l *link) Tunnel() map[string]string { return l.launch.tunnel }

// Drift sends the launch, which the bridge applies as soon as Pi is idle.
func (l *link) Drift(ctx context.Context, session *client.Session) (settings.Drift, error) {
	l.generation = session.Welcome().Generation
	if len(l.launch.tunnel) > 0 && session.Welcome().TunnelURL == "" {
		log.Printf("the daemon's MCP servers are out of the pod's reach: its bridge is from an earlier release, or %s is taken there", podspec.TunnelAddress)
	}
	if _, err := session.Send(ctx, l.launch.message(session.Welcome().State.Paths.Launch)); err != nil {
		return 0, fmt.Errorf("giving the session its files, arguments and variables: %w", err)
	}
	state, err := l.client.State(ctx)
	if err != nil {
		return 0, err
	}
	stored, err := l.cluster.Session(ctx, l.name)
	if err != nil {
		return 0, err
	}
	if state.Writer.Generation != l.generation {
		// The launch that counts is the successor's. The relay is about to hear that it is fenced.
		return settings.PolicyChanged, nil
	}
	switch same := l.fingerprint.Against(stored.Annotations[annotationSettings]) == settings.Same; {
	case same && state.Pi.LaunchPending:
		return settings.Changed, nil
	case same:
		return settings.Same, nil
	case state.Pi.LaunchPending:
		// The bridge may make the change while nobody is here to record it.
		return settings.PolicyChanged, l.annotate(ctx, nil)
	}
	return settings.Same, l.annotate(ctx, l.fingerprint.String())
}

func (l *link) annotate(ctx context.Context, fingerprint any) error {
	_, err := l.cluster.PatchSession(ctx, l.name, object{"metadata": object{"uid": l.uid, "annotations": object{annotationSettings: fingerprint}}})
	return err
}

// Renew only waits. It hands back to the relay if work begins first, since that may need the daemon.
func (l *link) Renew(ctx context.Context) error {
	for state, err := range l.client.WatchState(ctx) {
		switch {
		case err != nil || state.Writer.Generation != l.generation:
			return relay.ErrNotNow
		case state.Pi.LaunchPending && (state.Busy() || len(state.HoldingJobs()) > 0):
			return relay.ErrNotNow
		case !state.Pi.LaunchPending:
			if err := l.annotate(ctx, l.fingerprint.String()); err != nil {
				log.Printf("recording the session's settings: %v", err)
			}
			return nil
		}
	}
	return relay.ErrNotNow
}

func (l *link) Track(ctx context.Context, conversation protocol.Conversation) error {
	// What the last conversation gained before Pi left it must not be missing from its file.
	err := l.Sync(ctx)
	if conversation.ID != l.handle.ID {
		err = errors.Join(err, l.assignFile(conversation.ID), l.Sync(ctx))
	}
	state, stateErr := l.client.State(ctx)
	if stateErr != nil {
		return err
	}
	if state.Pi.Version != "" {
		l.writeCatalog("version", []byte(strconv.Quote(state.Pi.Version)))
	}
	if state.Pi.Phase == protocol.PiRunning {
		l.keepSpare()
	}
	return err
}

// assignFile gives the conversation that Pi is on a local file. The id comes from the pod, so it is checked
// before it becomes part of a path.
func (l *link) assignFile(id string) error {
	if l.ephemeral {
		return nil
	}
	if left := l.handle; id != left.ID {
		if err := handles.CheckID(id); err != nil {
			return err
		}
		known, _, err := l.index.Refresh(handles.Handle{ID: id})
		if err != nil {
			return err
		}
		named, err := l.complete(handles.Target{Handle: known})
		if err != nil {
			return err
		}
		l.handle = named.Handle
		left.Bridge = ""
		if err := l.index.Put(left); err != nil {
			return err
		}
	}
	l.handle.Bridge = l.name
	l.mirror = &mirror{id: id, path: l.handle.File, cwd: l.index.Folder.Cwd}
	return l.index.Put(l.handle)
}

func (l *link) Sync(ctx context.Context) error {
	if l.mirror == nil {
		return nil
	}
	return l.mirror.sync(ctx, l.client)
}

func (l *link) Localize(command rpc.CommandType, response []byte) []byte {
	const path = "data.sessionFile"
	if command != rpc.GetState && command != "get_session_stats" {
		return response
	}
	// A daemon's read can overtake the bridge's own word of a new conversation.
	id := gjson.GetBytes(response, "data.sessionId").Str
	if l.ephemeral || id != l.handle.ID && l.assignFile(id) != nil {
		return relay.Remove(response, path)
	}
	file, _ := json.Marshal(l.handle.File) // A string always encodes.
	return relay.Replace(response, path, file)
}

func (l *link) Leave(ctx context.Context, _ bool) {
	if l.ephemeral {
		l.delete(ctx, l.name)
		_ = os.Remove(l.progressFile()) // There is none unless changes were applied.
	}
	l.client.CloseIdleConnections()
}
