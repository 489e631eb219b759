package kube

import (
	"context"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// wakeMargin is the least that must be left of a wake for a call to rely on it.
const wakeMargin = 20 * time.Second

// Connect returns a client for a session's bridge, once that is up. It wakes a session that is
// suspended, closed or archived. ctx bounds only the wait.
func (c *Cluster) Connect(ctx context.Context, name string, role protocol.Role) (*client.Client, error) {
	session, err := c.Session(ctx, name)
	switch {
	case err != nil:
	case needsWake(session, time.Now()):
		_, err = c.Wake(ctx, name)
	case !Reachable(session):
		_, err = c.WaitFor(ctx, name, "reachable", Reachable)
	}
	if err != nil {
		return nil, err
	}
	return c.Client(ctx, name, role)
}

// Client is Connect for a bridge that need not be up. Each connection is made anew, so the client
// outlives a pod. A writer's that finds the session suspended asks for a wake, in time for a later
// attempt. An observer's does not, or watching would keep a session from ever sleeping.
func (c *Cluster) Client(ctx context.Context, name string, role protocol.Role) (*client.Client, error) {
	secretName := v1alpha1.ObserverSecretName(name)
	if role == protocol.RoleWriter {
		secretName = v1alpha1.WriterSecretName(name)
	}
	secret, err := c.Secrets().Get(ctx, secretName, metav1.GetOptions{})
	if apierrors.IsForbidden(err) && role == protocol.RoleObserver {
		// Whoever may write may read.
		if writer, writerErr := c.Client(ctx, name, protocol.RoleWriter); writerErr == nil {
			return writer, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the %s's token: %w", role, err)
	}
	return c.ClientWith(name, role, secret)
}

// ClientWith is Client for a Secret that the caller has read.
func (c *Cluster) ClientWith(name string, role protocol.Role, secret *corev1.Secret) (*client.Client, error) {
	return client.FromSecret(secret.Data, client.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := c.dial(ctx, name, network, address)
		if err != nil && role == protocol.RoleWriter {
			c.wakeIfSuspended(ctx, name, secret)
		}
		return conn, err
	}))
}

// wakeIfSuspended wakes the session that the Secret is of, and no later one of its name. It reports no
// error: the dial's is the one that matters, and the next dial asks again.
func (c *Cluster) wakeIfSuspended(ctx context.Context, name string, secret *corev1.Secret) {
	session, err := c.Session(ctx, name)
	if err == nil && metav1.IsControlledBy(secret, session) && session.Status.SuspendTime != nil && !session.WakeRequested() {
		_, _ = c.Request(ctx, name, v1alpha1.AnnotationWakeAt)
	}
}

// Wake brings a session's pod back for a while, and waits until its bridge answers.
func (c *Cluster) Wake(ctx context.Context, name string) (*v1alpha1.PiSession, error) {
	if _, err := c.Request(ctx, name, v1alpha1.AnnotationWakeAt); err != nil {
		return nil, fmt.Errorf("waking session %q: %w", name, err)
	}
	return c.WaitFor(ctx, name, "awake", func(session *v1alpha1.PiSession) bool {
		return !session.WakeRequested() && Reachable(session)
	})
}

// Request sets one of the annotations that the manager acts on once for each value.
func (c *Cluster) Request(ctx context.Context, name, annotation string) (*v1alpha1.PiSession, error) {
	now := time.Now().UTC().Format(time.RFC3339Nano)
	return c.PatchSession(ctx, name, map[string]any{"metadata": map[string]any{"annotations": map[string]string{annotation: now}}})
}

// Reachable reports whether the session's bridge answers the manager.
func Reachable(session *v1alpha1.PiSession) bool {
	return meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionReachable)
}

// State returns the strictest of the states that the spec and the writer have asked for.
func State(session *v1alpha1.PiSession) v1alpha1.SessionState {
	switch spec, status := session.Spec.State, &session.Status; {
	case spec == v1alpha1.SessionArchived || status.State == v1alpha1.SessionArchived:
		return v1alpha1.SessionArchived
	case spec == v1alpha1.SessionClosed || status.ClosedByWriter:
		return v1alpha1.SessionClosed
	default:
		return v1alpha1.SessionOpen
	}
}

// needsWake holds for a pod that is gone or may go at any moment.
func needsWake(session *v1alpha1.PiSession, now time.Time) bool {
	if State(session) == v1alpha1.SessionOpen {
		return session.Status.SuspendTime != nil || session.Spec.IdleTimeout != nil && !Reachable(session)
	}
	until := session.Status.AwakeUntil
	return !Reachable(session) || until == nil || until.Time.Before(now.Add(wakeMargin))
}
