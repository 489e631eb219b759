package cluster

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"os/user"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
)

const (
	// labelKind is "kept" or, for --no-session, "ephemeral". A spare's is v1alpha1.AttachSpare.
	labelKind     = v1alpha1.LabelAttach
	kindKept      = "kept"
	kindEphemeral = "ephemeral"
	// labelConversation finds a session that was a spare, since its name does not follow from its conversation.
	labelConversation = "pi-operator.dev/attach-conversation"
	// annotationOwner is user@host, for people.
	annotationOwner = "pi-operator.dev/owner"
	// annotationSettings is the fingerprint of the settings that Pi runs with, while that is certain.
	annotationSettings = "pi-operator.dev/attach-settings"
)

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
	if spec.IdleTimeout == nil && !b.piTemplateSuspends {
		spec.IdleTimeout = new(b.config.IdleTimeout)
	}
	if ephemeral {
		session.Labels[labelKind], spec.Storage.Retention = kindEphemeral, v1alpha1.RetentionDelete
	}
	return session, b.shareWorkspace(spec)
}

func (b *Backend) create(ctx context.Context, name string, target handles.Target) error {
	session, err := b.newSession(name, target.Ephemeral)
	if err != nil {
		return err
	}
	switch {
	case target.Ephemeral:
		b.deleteAbandoned(ctx)
	case !strings.HasPrefix(name, b.sessionName(target.ID, 1)):
		session.Labels[labelConversation] = b.conversationKey(target.ID)
	}
	return b.submit(ctx, session)
}

func (b *Backend) submit(ctx context.Context, session *v1alpha1.PiSession) error {
	_, err := b.cluster.Sessions().Create(ctx, session, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating a PiSession from the template in %s: %w", b.config.Path, b.cluster.Explain(err))
	}
	return nil
}

// deleteAbandoned deletes this user's ephemeral sessions whose pi-attach was killed before it could.
func (b *Backend) deleteAbandoned(ctx context.Context) {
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
		log.Printf("deleting PiSession %s: %v", name, err)
	}
}

// formerSpares names the spares that a conversation has been given.
func (b *Backend) formerSpares(ctx context.Context, id string) (names []string, err error) {
	list, err := b.cluster.Sessions().List(ctx, metav1.ListOptions{LabelSelector: labelConversation + "=" + b.conversationKey(id)})
	if err != nil {
		return nil, b.cluster.Explain(err)
	}
	for _, session := range list.Items {
		if session.DeletionTimestamp == nil {
			names = append(names, session.Name)
		}
	}
	return names, nil
}
