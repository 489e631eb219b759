package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
)

const (
	// labelKind is "kept" or, for --no-session, "ephemeral".
	labelKind     = "pi-operator.dev/attach"
	kindKept      = "kept"
	kindEphemeral = "ephemeral"
	// annotationOwner is user@host, for people.
	annotationOwner = "pi-operator.dev/owner"
	// annotationSettings is the fingerprint of the settings that Pi runs with, while that is certain.
	annotationSettings = "pi-operator.dev/attach-settings"

	// markerFile proves that the claim and the daemon's folder are the same files.
	markerFile  = ".pi-attach-volume"
	markerCheck = `read -r id <` + markerFile + ` && [ "$id" = "$1" ] || ` +
		`{ echo "the workspace's claim is not the folder that pi-attach was started in: it lacks that folder's ` + markerFile + `" >&2; exit 1; }`
)

// checkWorkspace refuses a template with which Pi would work in an empty folder, unseen by the daemon.
func (b *Backend) checkWorkspace() error {
	if workspace := b.config.Cluster.Template.Spec.Workspace; workspace.Git == nil && workspace.ClaimName == "" {
		return fmt.Errorf("the pod can't see %s; in %s, give cluster.template.spec.workspace either a claimName for a volume that is mounted there, or a git repository to clone",
			b.index.Folder.Cwd, b.config.Path)
	}
	return nil
}

// checkFolder waits for the first work, since daemons probe from folders of their own.
func (b *Backend) checkFolder() error {
	workspace, cwd := b.config.Cluster.Template.Spec.Workspace, b.index.Folder.Cwd
	if workspace.ClaimName != "" && workspace.Path != "" && !handles.SameFile(workspace.Path, cwd) {
		return fmt.Errorf("the shared workspace is %s, but Pi was started in %s; start it there, or name another template in PI_ATTACH_CONFIG", workspace.Path, cwd)
	}
	return nil
}

func owner() string {
	name := fmt.Sprint(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // The user's name alone is still of use.
	return name + "@" + host
}

func (b *Backend) newSession(name string, ephemeral bool) (*v1alpha1.PiSession, error) {
	template := b.config.Cluster.Template
	session := &v1alpha1.PiSession{Spec: *template.Spec.DeepCopy()}
	session.Name, session.Labels = name, map[string]string{labelKind: kindKept}
	session.Annotations = map[string]string{annotationOwner: owner()}
	maps.Copy(session.Labels, template.Metadata.Labels)
	maps.Copy(session.Annotations, template.Metadata.Annotations)
	spec := &session.Spec
	if spec.IdleTimeout == nil {
		spec.IdleTimeout = new(b.config.IdleTimeout)
	}
	if ephemeral {
		session.Labels[labelKind], spec.Storage.Retention = kindEphemeral, v1alpha1.RetentionDelete
	}
	if spec.Workspace.ClaimName != "" {
		id, err := markVolume(b.index.Folder.Cwd)
		if err != nil {
			return nil, fmt.Errorf("marking the shared workspace: %w", err)
		}
		spec.Workspace.Path = b.index.Folder.Cwd
		// It runs once, so that a git clean does not keep Pi from ever starting again.
		check := v1alpha1.SetupStep{Name: "shared-workspace", Command: []string{"sh", "-c", markerCheck, "sh", id}, Run: v1alpha1.SetupOnChange}
		spec.Pi.Setup = append([]v1alpha1.SetupStep{check}, spec.Pi.Setup...)
	}
	return session, nil
}

func markVolume(dir string) (id string, err error) {
	path := filepath.Join(dir, markerFile)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err == nil {
		_, err = fmt.Fprintln(file, rand.Text())
		// Pi runs as another user, whatever the umask.
		err = errors.Join(err, file.Chmod(0o644), file.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	content, err := os.ReadFile(path)
	return strings.TrimSpace(string(content)), err
}

func (b *Backend) create(ctx context.Context, name string, ephemeral bool) error {
	session, err := b.newSession(name, ephemeral)
	if err != nil {
		return err
	}
	if ephemeral {
		b.sweep(ctx)
	}
	_, err = b.cluster.Sessions().Create(ctx, session, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating a PiSession from the template in %s: %w", b.config.Path, b.cluster.Explain(err))
	}
	return nil
}

// sweep deletes this user's ephemeral sessions whose pi-attach was killed before it could.
func (b *Backend) sweep(ctx context.Context) {
	list, err := b.cluster.Sessions().List(ctx, metav1.ListOptions{LabelSelector: labelKind + "=" + kindEphemeral})
	if err != nil {
		log.Printf("looking for ephemeral sessions that were left behind: %v", err)
		return
	}
	for _, session := range list.Items {
		if session.Status.SuspendTime != nil && session.Annotations[annotationOwner] == owner() {
			b.delete(ctx, session.Name)
		}
	}
}

func (b *Backend) delete(ctx context.Context, name string) {
	if err := b.cluster.Sessions().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		log.Printf("deleting the ephemeral session %s: %v", name, err)
	}
}
