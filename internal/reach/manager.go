package reach

import (
	"context"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/endpoint"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
)

// managerIdleTimeout keeps the connection beside the stream for one burst of calls. Kept for longer, it
// would double the cost of every busy session to save a handshake.
const managerIdleTimeout = time.Second

// Follow tries again after a tenth of the time that the bridge has been down, within these bounds. So it
// adds little to a pod's start, and costs little while a node is away.
const (
	minRetry = 25 * time.Millisecond
	maxRetry = 10 * time.Second
)

// Target is one pod's bridge as the manager knows it: where it is, and what lets each side trust the other.
type Target struct {
	SessionUID, PodUID types.UID
	// Address is the pod's own. The Service and its name can take seconds longer to work.
	Address    string
	ServerName string
	CA         string
	Token      string
}

// AsManager returns the manager's client for a bridge. It wakes nothing, as the manager starts pods itself.
func AsManager(route Route, session types.NamespacedName, target Target) (*managerclient.Client, error) {
	route = ToPod(route, target.PodUID)
	c, err := client.New("https://"+target.Address, target.Token, []byte(target.CA), func(o *endpoint.Options) {
		o.Dial = func(ctx context.Context, _, address string) (net.Conn, error) { return route(ctx, session, address) }
		o.ServerName = target.ServerName
		o.IdleTimeout = managerIdleTimeout
	})
	if err != nil {
		return nil, err
	}
	return managerclient.Wrap(c), nil
}

// Follow watches a bridge until ctx ends. It reports each state, and each loss and failed attempt.
func Follow(ctx context.Context, bridge *client.Client, onState func(*protocol.State), onFailure func(error)) {
	defer bridge.CloseIdleConnections()
	downSince := time.Now()
	for {
		wasUp := false
		for state, err := range bridge.WatchState(ctx) {
			switch {
			case ctx.Err() != nil:
				return
			case err != nil:
				onFailure(err)
			default:
				wasUp = true
				onState(state)
			}
		}
		if wasUp {
			downSince = time.Now()
		}
		delay := min(max(time.Since(downSince)/10, minRetry), maxRetry)
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(delay, 0.2)):
		}
	}
}
