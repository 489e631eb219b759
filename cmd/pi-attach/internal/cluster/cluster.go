// Package cluster is the back end in which each conversation is a PiSession.
package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/relay"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/settings"
	"github.com/pi-operator/pi-operator/internal/kube"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

const (
	// openTime bounds the wait for a pod, the pull of its image included.
	openTime   = 15 * time.Minute
	lookupTime = 10 * time.Second
)

// Backend creates PiSessions from a template.
type Backend struct {
	config  *config.Config
	cluster *kube.Cluster
	// dir holds what is remembered of this cluster and namespace.
	dir   string
	index handles.Index

	launch      *launch
	fingerprint settings.Fingerprint
	launchDir   atomic.Pointer[string]
	// blank is set when the first conversation has no history.
	blank bool
	// piTemplateSuspends is set when the PiTemplate has an idle timeout, which is then left to hold.
	piTemplateSuspends bool

	// minted is the id that this process chose for the first conversation, if it did.
	minted string
	// useOffer must succeed before anybody is told that id. It is nil unless the id is a spare's.
	useOffer func() error
	keeper   keeper
	// crowded is set once a chat has had to wait for room.
	crowded atomic.Bool
}

// New returns the back end without calling the cluster.
func New(c *config.Config, folder handles.Folder) (*Backend, error) {
	cluster, err := kube.Load(c.Cluster.Kubeconfig, c.Cluster.Context, c.Cluster.Namespace)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(c.StateDir, "clusters", digest(cluster.Config.Host, cluster.Namespace))
	return &Backend{config: c, cluster: cluster, dir: dir, index: handles.Index{Dir: filepath.Join(dir, "index"), Folder: folder}}, nil
}

// Index returns the index of this cluster's conversations.
func (b *Backend) Index() handles.Index { return b.index }

// Prepare takes the caller's arguments and environment, and says what of them can't work in a pod.
func (b *Backend) Prepare(args piargs.Args) (err error) {
	if err := b.readPiTemplate(); err != nil {
		return err
	}
	if err := b.checkWorkspace(); err != nil {
		return err
	}
	b.launch, err = newLaunch(b.config, b.index.Folder, args, os.Environ())
	if err != nil {
		return err
	}
	b.fingerprint = settings.Take(b.config, "", b.index.Folder, args, os.Environ()).PolicyOnly()
	for _, warning := range b.launch.warnings {
		log.Print(warning)
	}
	return nil
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

func (b *Backend) conversationKey(id string) string { return digest(b.index.Folder.Cwd, id) }

// sessionName is the name of a conversation's nth PiSession. Since it follows from the conversation, two processes
// agree on it, and so does a machine that has lost its index.
func (b *Backend) sessionName(id string, n int) string {
	name := "pi-" + b.conversationKey(id)
	if n > 1 {
		name += fmt.Sprint("-", n)
	}
	return name
}

// complete gives a new conversation its id and its file.
func (b *Backend) complete(target handles.Target) (handles.Target, error) {
	if target.ID == "" {
		target.ID = sessionfile.NewConversationID(time.Now())
	}
	if target.File == "" && !target.Ephemeral {
		target.File = b.index.Folder.NewFile(target.ID, time.Now())
	}
	return target, handles.CheckID(target.ID)
}

// Name implements relay.Previewer.
func (b *Backend) Name(ctx context.Context, target handles.Target) (handles.Target, bool, error) {
	b.index.Prune(time.Now().Add(-b.config.JournalRetention.Duration), func(string) bool { return false })
	unnamed := target.ID == ""
	if unnamed && target.ForkOf == nil {
		target.ID = b.reserveOffer()
	}
	target, err := b.complete(target)
	if unnamed {
		b.minted = target.ID
	}
	b.blank = target.Bridge == "" && target.ForkOf == nil && !hasHistory(target.Handle)
	if err == nil && b.blank && !unnamed && !target.Ephemeral {
		b.blank, err = b.isUnknown(ctx, target.ID)
	}
	return target, b.blank, err
}

// isUnknown reports that no PiSession has been meant for a conversation.
func (b *Backend) isUnknown(ctx context.Context, id string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	if _, err := b.cluster.Session(ctx, b.sessionName(id, 1)); !apierrors.IsNotFound(err) {
		return false, err
	}
	names, err := b.formerSpares(ctx, id)
	return len(names) == 0, err
}

// reveal is called before the id of a conversation leaves the process.
func (b *Backend) reveal(id string) error {
	if b.useOffer == nil || id != b.minted {
		return nil
	}
	return b.useOffer()
}

// Open implements relay.Backend.
func (b *Backend) Open(ctx context.Context, target handles.Target, progress func(string)) (relay.Link, error) {
	target, err := b.complete(target)
	// The folder is checked only now, since daemons probe from folders of their own.
	_, folderErr := b.claimRoot()
	if err := cmp.Or(err, folderErr, b.reveal(target.ID)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, openTime)
	defer cancel()
	o := opening{Backend: b, progress: progress}
	if target.ForkOf != nil {
		if err := o.fork(ctx, *target.ForkOf, target.Handle); err != nil {
			return nil, err
		}
	}
	l, err := o.find(ctx, target)
	if err != nil {
		return nil, err
	}
	if err := l.assignFile(target.ID); err != nil {
		return nil, err
	}
	return l, l.Sync(ctx)
}
