// Package reach gives the manager, the plugin and pi-attach a client for a session's bridge. It picks
// the gateway or a Route, wakes a session that is at rest, and tries again while a pod comes up.
package reach

import (
	"context"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/endpoint"
	"github.com/pi-operator/pi-operator/internal/kube"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	maxConnects  = 30
	connectDelay = time.Second
)

// Connect returns a client for a session's bridge, once that is up. It wakes a session that is
// suspended, closed or archived. ctx bounds only the wait.
func Connect(ctx context.Context, cluster *kube.Cluster, name string, role protocol.Role) (*client.Client, error) {
	if err := AwaitBridge(ctx, cluster, name); err != nil {
		return nil, err
	}
	return Client(ctx, cluster, name, role)
}

// AwaitBridge is the wait of Connect, which needs no token.
func AwaitBridge(ctx context.Context, cluster *kube.Cluster, name string) error {
	session, err := cluster.Session(ctx, name)
	if err != nil {
		return err
	}
	return AwaitBridgeOf(ctx, cluster, session)
}

// AwaitBridgeOf is AwaitBridge for a session that the caller has just read.
func AwaitBridgeOf(ctx context.Context, cluster *kube.Cluster, session *v1alpha1.PiSession) (err error) {
	switch {
	case needsWake(session, time.Now()):
		_, err = Wake(ctx, cluster, session.Name)
	case !kube.Reachable(session):
		_, err = cluster.WaitFor(ctx, session.Name, "reachable", kube.Reachable)
	}
	return err
}

// ConnectUntilAnswered is Connect that also reads the bridge's state. It outlasts a pod that the
// status still shows but that has gone.
func ConnectUntilAnswered(ctx context.Context, cluster *kube.Cluster, name string, role protocol.Role) (*client.Client, *protocol.State, error) {
	for attempts := 1; ; attempts++ {
		bridge, err := Connect(ctx, cluster, name, role)
		if err != nil {
			return nil, nil, err
		}
		state, err := bridge.State(ctx)
		// A gateway says unavailable of a bridge that does not answer.
		code := protocol.CodeOf(err)
		answered := err == nil || code != "" && code != protocol.CodeUnavailable
		if answered || attempts == maxConnects {
			return bridge, state, err
		}
		select {
		case <-ctx.Done():
			return nil, nil, err
		case <-time.After(connectDelay):
		}
	}
}

// Client is Connect for a bridge that need not be up. Each connection is made anew, so the client
// outlives a pod. A writer's that finds the session suspended asks for a wake, in time for a later
// attempt. An observer's does not, or watching would keep a session from ever sleeping.
//
// It goes through the gateway if there is one that admits the user, and otherwise with the session's Secret.
func Client(ctx context.Context, cluster *kube.Cluster, name string, role protocol.Role) (*client.Client, error) {
	bridge, gatewayErr := throughGateway(ctx, cluster, name, role)
	if gatewayErr == nil {
		return bridge, nil
	}
	bridge, err := withSecret(ctx, cluster, name, role)
	if err != nil {
		return nil, eitherFailed(gatewayErr, err)
	}
	if role == protocol.RoleWriter {
		// With no gateway to name the user, the bridge gets a claim.
		(*endpoint.Endpoint)(bridge).SetCaller(cluster.UserName(ctx))
	}
	return bridge, nil
}

func withSecret(ctx context.Context, cluster *kube.Cluster, name string, role protocol.Role) (*client.Client, error) {
	secretName := v1alpha1.ObserverSecretName(name)
	if role == protocol.RoleWriter {
		secretName = v1alpha1.WriterSecretName(name)
	}
	secret, err := cluster.Secrets().Get(ctx, secretName, metav1.GetOptions{})
	if apierrors.IsForbidden(err) && role == protocol.RoleObserver {
		// Whoever may write may read.
		if writer, writerErr := withSecret(ctx, cluster, name, protocol.RoleWriter); writerErr == nil {
			return writer, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the %s's token: %w", role, err)
	}
	return FromSecret(cluster, name, role, secret)
}

// FromSecret is Client for a Secret that the caller has read.
func FromSecret(cluster *kube.Cluster, name string, role protocol.Role, secret *corev1.Secret) (*client.Client, error) {
	data := secret.Data
	hasService := len(data[protocol.SecretKeyURL]) > 0
	route := routeFor(cluster, hasService)
	if !hasService {
		// The name serves only to check the certificate.
		data = map[string][]byte{protocol.SecretKeyURL: []byte("https://" + podspec.BridgeHost(cluster.Namespace, name))}
		data[protocol.SecretKeyToken], data[protocol.SecretKeyCA] = secret.Data[protocol.SecretKeyToken], secret.Data[protocol.SecretKeyCA]
	}
	session := types.NamespacedName{Namespace: cluster.Namespace, Name: name}
	return client.FromSecret(data, client.WithDialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := route(ctx, session, address)
		if err != nil && role == protocol.RoleWriter {
			wakeIfSuspended(ctx, cluster, name, secret)
		}
		return conn, err
	}))
}
