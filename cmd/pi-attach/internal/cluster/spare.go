package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/internal/pi/trust"
)

// A spare is a PiSession that is started before its chat. This file says which chats a spare fits, keeper.go makes
// one, and claim.go gives it to a chat.
//
// What fits is noted in the user's state folder and not in the cluster. So no other user takes a spare, and no
// Kubernetes object holds a digest of a key.

// spareNote is the file that names the spare for a key.
type spareNote struct {
	Name string `json:"name"`
	// Origin is what spareOrigin gave when the spare was made.
	Origin string `json:"origin"`
}

func (b *Backend) sparesDir() string { return filepath.Join(b.dir, "spares") }

// spareKey sums up what may leave traces on a session's volume: the template, the code that Pi loads, a key, and
// the variables that setup steps see. A new start of Pi applies any other difference between two chats.
func (b *Backend) spareKey() string {
	template, folder := b.config.Cluster.Template, ""
	if template.Spec.Workspace.ClaimName != "" {
		folder = b.index.Folder.Cwd
	}
	text, _ := json.Marshal([]any{template, b.launch.forSpare().env, trust.FromFlags(b.launch.args)}) // It is plain data.
	return digest(string(text), folder, b.fingerprint.String(), b.launch.args.Value("--api-key"))
}

var errNoSpare = errors.New("its setup steps would run in the shared workspace while another chat works there")

// spareOrigin sums up what only the cluster can tell: who the user is, and which PiTemplate a new session would get.
func (b *Backend) spareOrigin(ctx context.Context) (string, error) {
	var user string
	var asking sync.WaitGroup
	asking.Go(func() { user = b.cluster.UserName(ctx) })
	spec, name := &b.config.Cluster.Template.Spec, v1alpha1.DefaultTemplate
	if spec.TemplateRef != nil {
		name = spec.TemplateRef.Name
	}
	template, err := b.cluster.Templates().Get(ctx, name, metav1.GetOptions{})
	asking.Wait()
	switch {
	case apierrors.IsNotFound(err):
		template = new(v1alpha1.PiTemplate)
	case err != nil:
		return "", err
	}
	if spec.Workspace.ClaimName != "" && len(spec.Pi.Setup)+len(template.Spec.Pi.Setup) > 0 {
		return "", errNoSpare
	}
	return digest(user, string(template.UID), fmt.Sprint(template.Generation)), nil
}

// readSpareNote gives the zero note if there is no spare.
func (b *Backend) readSpareNote() (note spareNote) {
	text, err := os.ReadFile(filepath.Join(b.sparesDir(), b.spareKey()))
	if err != nil || json.Unmarshal(text, &note) != nil {
		return spareNote{}
	}
	return note
}

func (b *Backend) writeSpareNote(note spareNote) error {
	text, _ := json.Marshal(note) // Strings always encode.
	return handles.WriteFile(filepath.Join(b.sparesDir(), b.spareKey()), text)
}

// pruneSpareFiles removes the notes and offers of spares that are long gone.
func (b *Backend) pruneSpareFiles() {
	entries, _ := os.ReadDir(b.sparesDir()) // The next spare's maker tries again, after any failure.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 2*v1alpha1.MaxSpareAge {
			_ = os.Remove(filepath.Join(b.sparesDir(), entry.Name()))
		}
	}
}

// ownSpares lists those of this user and machine, the newest first.
func (b *Backend) ownSpares(ctx context.Context) ([]v1alpha1.PiSession, error) {
	list, err := b.cluster.Sessions().List(ctx, metav1.ListOptions{LabelSelector: labelKind + "=" + v1alpha1.AttachSpare})
	if err != nil {
		return nil, err
	}
	spares := slices.DeleteFunc(list.Items, func(s v1alpha1.PiSession) bool {
		return s.Annotations[annotationOwner] != owner() || s.DeletionTimestamp != nil || !s.IsSpare()
	})
	slices.SortStableFunc(spares, func(a, b v1alpha1.PiSession) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return spares, nil
}

// An offer is a file with the id of a spare's empty conversation. A daemon is told its chat's id before any session is
// chosen, and only with that id and the same launch can the chat go on with the spare's running Pi.

// offerFile need not read the launch's files, since their paths follow from their content.
func (b *Backend) offerFile(l *launch) string {
	message := l.message("")
	text, _ := json.Marshal([]any{message.Args, message.Env}) // Strings always encode.
	return filepath.Join(b.sparesDir(), "offer-"+digest(b.spareKey(), string(text)))
}

// reserveOffer returns the id that is on offer, or "". Until useOffer, the id goes back on offer when this process
// ends, so a probe costs the next chat nothing.
func (b *Backend) reserveOffer() string {
	if b.config.Cluster.NoSpare {
		return ""
	}
	file, err := os.OpenFile(b.offerFile(b.launch), os.O_RDWR, 0)
	if err != nil {
		return ""
	}
	var id []byte
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		id, _ = io.ReadAll(file) // A failure leaves no valid id.
	}
	if handles.CheckID(string(id)) != nil {
		_ = file.Close()
		return ""
	}
	b.useOffer = sync.OnceValue(func() error { return errors.Join(file.Truncate(0), file.Sync(), file.Close()) })
	return string(id)
}

func (b *Backend) makeOffer(id string) {
	if err := handles.WriteFile(b.offerFile(b.launch.forSpare()), []byte(id)); err != nil {
		log.Printf("the next chat will start Pi again: %v", err)
	}
}
