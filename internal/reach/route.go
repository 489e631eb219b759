package reach

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/bridge/endpoint"
	"github.com/pi-operator/pi-operator/internal/kube"
)

// directTimeout leaves time for a port-forward when a NetworkPolicy drops the packets.
const directTimeout = 3 * time.Second

var errNoService = errors.New("the session has no Service, and its status has no pod's address")

// Route is one way to open a connection to a session's bridge, which is at address within the cluster.
// TLS then runs over the connection, so no Route sees a token.
type Route func(ctx context.Context, session types.NamespacedName, address string) (net.Conn, error)

// Direct is the Route for a program within the cluster.
func Direct(ctx context.Context, _ types.NamespacedName, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// ToPod makes a Route for one pod's address. The handshake fails if another pod has that by now.
func ToPod(route Route, pod types.UID) Route {
	return func(ctx context.Context, session types.NamespacedName, address string) (net.Conn, error) {
		conn, err := route(ctx, session, address)
		if err != nil {
			return nil, err
		}
		return endpoint.PodConn{Conn: conn, PodUID: string(pod)}, nil
	}
}

// routeFor picks the Route from this process to a session. Without hasService, a Service of its name is somebody else's.
func routeFor(cluster *kube.Cluster, hasService bool) Route {
	forward := portForward(cluster)
	if !runsIn(cluster) {
		return forward
	}
	return func(ctx context.Context, session types.NamespacedName, address string) (net.Conn, error) {
		err := errNoService
		if hasService {
			var conn net.Conn
			conn, err = dialBriefly(ctx, session, address)
			if err == nil {
				return conn, nil
			}
		}
		// The Service may also have gone since the Secret was read.
		if pod := podInPlaceOfService(ctx, cluster, session.Name); pod != nil {
			var conn net.Conn
			conn, err = ToPod(dialBriefly, pod.PodUID)(ctx, session, net.JoinHostPort(pod.PodIP, strconv.Itoa(v1alpha1.BridgePort)))
			if err == nil {
				return conn, nil
			}
		}
		conn, forwardErr := forward(ctx, session, address)
		switch {
		case forwardErr == nil:
			return conn, nil
		case errors.Is(err, errNoService):
			return nil, fmt.Errorf("%w; %w", err, forwardErr)
		default:
			return nil, fmt.Errorf("%w; a pod of another namespace must be listed in the session's spec.access.from", err)
		}
	}
}

func dialBriefly(ctx context.Context, session types.NamespacedName, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	return Direct(ctx, session, address)
}

// podInPlaceOfService returns the pod of a session that has no Service, if the status gives it for the gateway.
func podInPlaceOfService(ctx context.Context, cluster *kube.Cluster, name string) *v1alpha1.GatewayStatus {
	session, err := cluster.Session(ctx, name)
	if err != nil || session.Status.Endpoint != "" {
		return nil
	}
	if pod := session.Status.Gateway; pod != nil && net.ParseIP(pod.PodIP) != nil {
		return pod
	}
	return nil
}

// runsIn reports whether this process runs in a pod of the very cluster that it talks to.
func runsIn(cluster *kube.Cluster) bool {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	return host != "" && cluster.Config.Host == "https://"+net.JoinHostPort(host, port)
}
