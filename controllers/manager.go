// Package controllers assembles the controllers of sessions, turns, mirrors, forks, expiry and ledgers into a manager.
package controllers

import (
	"cmp"
	"context"
	"errors"
	"net"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/expiry"
	"github.com/pi-operator/pi-operator/controllers/fork"
	"github.com/pi-operator/pi-operator/controllers/internal/bridges"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
	"github.com/pi-operator/pi-operator/controllers/internal/lanes"
	"github.com/pi-operator/pi-operator/controllers/internal/trigger"
	"github.com/pi-operator/pi-operator/controllers/ledger"
	"github.com/pi-operator/pi-operator/controllers/mirror"
	"github.com/pi-operator/pi-operator/controllers/pisession"
	"github.com/pi-operator/pi-operator/controllers/piturn"
	"github.com/pi-operator/pi-operator/internal/config"
	"github.com/pi-operator/pi-operator/internal/gateway/identity"
)

// DefaultWorkers is how many sessions of one namespace each controller works on at once, unless told otherwise.
const DefaultWorkers = 8

// DefaultWriteRate is how many writes a second one namespace gets, unless told otherwise.
const DefaultWriteRate = 50

// Options configures the controllers.
type Options struct {
	Config config.Config
	// Namespace is where the manager's own pods run.
	Namespace string
	// Namespaces are those to serve; all, if empty.
	Namespaces []string
	Workers    int
	// WriteRate is how many writes a second each namespace gets. Zero means no limit.
	WriteRate int
	// GatewayKey is empty if there is no gateway.
	GatewayKey identity.Key
	// CallerPolicy is piturn.Vouching.Policy.
	CallerPolicy string
	// Dial connects to a session's bridge, whose pod has the address. If nil, it is plain TCP.
	Dial func(ctx context.Context, session types.NamespacedName, address string) (net.Conn, error)
}

// NewManager returns a manager with all the controllers. It sets the scheme, the cache and the client of base.
func NewManager(ctx context.Context, cluster *rest.Config, base ctrl.Options, options Options) (ctrl.Manager, error) {
	base.Scheme, base.Cache = runtime.NewScheme(), cacheOptions(options.Namespaces)
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, eventsv1.AddToScheme, networkingv1.AddToScheme, v1alpha1.AddToScheme)
	if err := kinds.AddToScheme(base.Scheme); err != nil {
		return nil, err
	}
	if options.WriteRate > 0 {
		var err error
		base.Client.HTTPClient, err = lanes.LimitedClient(cluster, options.WriteRate)
		if err != nil {
			return nil, err
		}
	}
	mgr, err := ctrl.NewManager(cluster, base)
	if err != nil {
		return nil, err
	}
	if err := index.Register(ctx, mgr.GetFieldIndexer()); err != nil {
		return nil, err
	}
	if err := fillBeforeLeading(ctx, mgr); err != nil {
		return nil, err
	}

	var sessions, turns, mirrors trigger.Trigger
	var forks *fork.Copier
	var ledgers *ledger.Keeper
	pool := bridges.NewPool(options.Dial, func(session types.NamespacedName) {
		// The spend is noted before any status can tell a user that the session may go.
		ledgers.BridgeChanged(session)
		turns.Fire(session)
		sessions.Fire(session)
		mirrors.Fire(session)
		forks.BridgeChanged(session)
	})
	forks = fork.NewCopier(mgr.GetClient(), pool, sessions.Fire)
	ledgers = ledger.NewKeeper(mgr.GetClient(), pool)
	queues := lanes.Config{Width: cmp.Or(options.Workers, DefaultWorkers)}
	return mgr, errors.Join(
		mgr.Add(pool),
		pisession.Setup(mgr, pisession.Options{
			Builder: children.Builder{Config: options.Config, ManagerNamespace: options.Namespace},
			Bridges: pool, Forks: forks, Trigger: &sessions, Namespaces: options.Namespaces, Lanes: queues,
			GatewayKey: options.GatewayKey,
		}),
		piturn.Setup(mgr, pool, piturn.Vouching{Policy: options.CallerPolicy, Key: options.GatewayKey}, &turns, queues),
		mirror.Setup(mgr, pool, &mirrors, queues.Controller()),
		forks.Setup(mgr),
		expiry.Setup(mgr, queues.Controller()),
		ledgers.Setup(mgr, queues.Controller()),
	)
}
