package cluster

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/relay"
	"github.com/pi-operator/pi-operator/internal/kube"
	"github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestMain(m *testing.M) { bridgetest.Main(m) }

func TestAFencedLinkDoesNotRecordItsSettingsOnTheSession(t *testing.T) {
	t.Parallel()
	patches := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			patches <- r.URL.Path
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object{"apiVersion": "pi-operator.dev/v1alpha1", "kind": "PiSession"})
	}))
	defer server.Close()
	cluster, err := kube.New(&rest.Config{Host: server.URL}, "a")
	must(t, err)
	bridge, ctx := bridgetest.Start(t, bridgetest.Options{StandIn: true}), bridgetest.Context(t)
	l := &link{Backend: &Backend{cluster: cluster, launch: new(launch)}, name: "s", client: bridge.Client}
	session, err := l.client.Attach(ctx, client.AttachOptions{Role: protocol.RoleWriter})
	must(t, err)
	defer session.Close()
	_, err = l.Drift(ctx, session)
	must(t, err)
	bridgetest.Equal(t, "the writer's patches", len(patches), 1)

	bridge.Writer()
	if err := l.Renew(ctx); !errors.Is(err, relay.ErrNotNow) || len(patches) != 1 {
		t.Errorf("got %v, after %d patches", err, len(patches))
	}
}
