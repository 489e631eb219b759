package reach

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pi-operator/pi-operator/internal/kube"
)

// serviceTimeout leaves time for a port-forward when a NetworkPolicy drops the packets.
const serviceTimeout = 3 * time.Second

// Route is one way to open a connection to a session's bridge, which is at address within the cluster.
// TLS then runs over the connection, so no Route sees a token.
type Route func(ctx context.Context, session types.NamespacedName, address string) (net.Conn, error)

// Direct is the Route for a program within the cluster.
func Direct(ctx context.Context, _ types.NamespacedName, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// routeFor picks the Route from this process to the cluster's sessions.
func routeFor(cluster *kube.Cluster) Route {
	forward := portForward(cluster)
	if !runsIn(cluster) {
		return forward
	}
	return func(ctx context.Context, session types.NamespacedName, address string) (net.Conn, error) {
		brief, cancel := context.WithTimeout(ctx, serviceTimeout)
		defer cancel()
		conn, err := Direct(brief, session, address)
		if err == nil {
			return conn, nil
		}
		if conn, forwardErr := forward(ctx, session, address); forwardErr == nil {
			return conn, nil
		}
		return nil, fmt.Errorf("%w; a pod of another namespace must be listed in the session's spec.access.from", err)
	}
}

// runsIn reports whether this process runs in a pod of the very cluster that it talks to.
func runsIn(cluster *kube.Cluster) bool {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	return host != "" && cluster.Config.Host == "https://"+net.JoinHostPort(host, port)
}
