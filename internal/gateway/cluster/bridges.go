// Package cluster gives a gateway.Handler its callers' rights and its sessions from Kubernetes.
package cluster

import (
	"context"
	"net"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/lru"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/endpoint"
	"github.com/pi-operator/pi-operator/internal/gateway"
	"github.com/pi-operator/pi-operator/internal/gateway/identity"
	"github.com/pi-operator/pi-operator/internal/kube"
	"github.com/pi-operator/pi-operator/internal/reach"
)

// keptClients bounds the clients that are kept for their idle connections.
const keptClients = 512

// bridges reads a session anew for each call, so that nothing is stale and no replica holds a cache of them all.
type bridges struct {
	cluster *kube.Cluster
	connect func(context.Context, *v1alpha1.PiSession, protocol.Role) (*client.Client, error)
	clients *lru.Cache
}

// clientKey is all that a kept client depends on.
type clientKey struct {
	session types.UID
	target  v1alpha1.GatewayStatus
	role    protocol.Role
	// version stands for what else may have changed.
	version string
}

// NewBridges returns the gateway's own way to every session: over route to the pod, with a token from key.
func NewBridges(cluster *kube.Cluster, key identity.Key, route reach.Route) gateway.Bridges {
	b := &bridges{cluster: cluster, clients: lru.New(keptClients)}
	b.connect = func(_ context.Context, session *v1alpha1.PiSession, role protocol.Role) (*client.Client, error) {
		target := session.Status.Gateway
		switch {
		case target == nil:
			return nil, protocol.Errorf(protocol.CodeUnavailable,
				"session %q does not admit the gateway yet; a pod from an earlier release is replaced when it is next idle", session.Name)
		case net.ParseIP(target.PodIP) == nil:
			return nil, errNoPod(session)
		}
		return b.keep(clientKey{session: session.UID, target: *target, role: role}, func() (*client.Client, error) {
			name := types.NamespacedName{Namespace: session.Namespace, Name: session.Name}
			address := net.JoinHostPort(target.PodIP, strconv.Itoa(v1alpha1.BridgePort))
			toPod := reach.ToPod(route, target.PodUID)
			return client.New("https://"+address, key.Token(session.UID, role), []byte(target.CA), func(o *endpoint.Options) {
				o.Dial = func(ctx context.Context, _, address string) (net.Conn, error) { return toPod(ctx, name, address) }
				o.ServerName = target.ServerName
			})
		})
	}
	return b
}

// UserBridges returns the way to every session that the plugin's verbs take, with the kubeconfig's own rights.
func UserBridges(cluster *kube.Cluster) gateway.Bridges {
	b := &bridges{cluster: cluster, clients: lru.New(keptClients)}
	b.connect = func(ctx context.Context, session *v1alpha1.PiSession, role protocol.Role) (*client.Client, error) {
		// A writer's client would wake the session by itself.
		if !kube.Reachable(session) && session.Status.ActiveTurn == nil {
			return nil, errNoPod(session)
		}
		return b.keep(clientKey{session: session.UID, role: role, version: session.ResourceVersion}, func() (*client.Client, error) {
			return reach.Client(ctx, b.in(session.Namespace), session.Name, role)
		})
	}
	return b
}

func errNoPod(session *v1alpha1.PiSession) error {
	return protocol.Errorf(protocol.CodeUnavailable, "session %q has no pod to talk to; its phase is %s", session.Name, session.Status.Phase)
}

func (b *bridges) keep(key clientKey, create func() (*client.Client, error)) (*client.Client, error) {
	if kept, ok := b.clients.Get(key); ok {
		return kept.(*client.Client), nil
	}
	created, err := create()
	if err == nil {
		b.clients.Add(key, created)
	}
	return created, err
}

func (b *bridges) in(namespace string) *kube.Cluster {
	cluster := *b.cluster
	cluster.Namespace, cluster.Progress = namespace, nil
	return &cluster
}

func checkName(name types.NamespacedName) error {
	if len(validation.IsDNS1123Label(name.Namespace))+len(validation.IsDNS1123Label(name.Name)) > 0 {
		return protocol.Errorf(protocol.CodeBadRequest, "%.130q is not a session's namespace and name", name)
	}
	return nil
}

func (b *bridges) session(ctx context.Context, name types.NamespacedName) (*v1alpha1.PiSession, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	session, err := b.in(name.Namespace).Session(ctx, name.Name)
	switch {
	case apierrors.IsNotFound(err):
		return nil, protocol.Errorf(protocol.CodeNoSession, "there is no session %q in namespace %q", name.Name, name.Namespace)
	case apierrors.IsForbidden(err):
		return nil, protocol.Errorf(protocol.CodeForbidden, "namespace %q is not served here: %v", name.Namespace, err)
	}
	return session, err
}

func (b *bridges) Reach(ctx context.Context, name types.NamespacedName, role protocol.Role) (*client.Client, error) {
	session, err := b.session(ctx, name)
	if err != nil {
		return nil, err
	}
	bridge, err := b.connect(ctx, session, role)
	if apierrors.IsForbidden(err) {
		return nil, protocol.Errorf(protocol.CodeForbidden, "%v", err)
	}
	return bridge, err
}

func (b *bridges) Await(ctx context.Context, name types.NamespacedName, progress func(reason, message string)) error {
	session, err := b.session(ctx, name)
	if err != nil {
		return err
	}
	// A pod that is being drained does not count as reachable, but its turn goes on and may need an answer.
	if target := session.Status.Gateway; session.Status.ActiveTurn != nil && target != nil && target.PodIP != "" {
		return nil
	}
	cluster := b.in(name.Namespace)
	cluster.Progress = progress
	return reach.AwaitBridgeOf(ctx, cluster, session)
}

func (b *bridges) RequestWake(ctx context.Context, name types.NamespacedName) error {
	session, err := b.session(ctx, name)
	if err != nil {
		return err
	}
	return reach.RequestWake(ctx, b.in(name.Namespace), session)
}
