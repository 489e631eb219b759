package controllers_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/pi-operator/pi-operator/controllers"
	"github.com/pi-operator/pi-operator/internal/config"
)

var errDead = errors.New("the manager is dead")

// manager is the real one, for the spec's namespace, with its traffic in the spec's hands.
type manager struct {
	// stop ends it and waits for that.
	stop func()
	// dead is set once nothing that it sends arrives any more.
	dead atomic.Bool
	// lag, while locked, holds back the events of children, and sessionLag those of PiSessions.
	lag, sessionLag sync.RWMutex
	// fatal, if set, is asked before and after each write whether the manager dies there.
	fatal atomic.Pointer[func(write string) bool]
	// policyPatches counts those that the API server took. It refuses one that is made from a stale cache.
	policyPatches atomic.Int32

	mu     sync.Mutex
	writes []string
}

func startManager(changes ...func(*manager, *config.Config)) *manager {
	GinkgoHelper()
	m, node := &manager{}, kubelet
	settings := config.Default()
	settings.Bridge.Image, settings.Session.Pi.Image = bridgeImage, standInImage
	for _, change := range changes {
		change(m, &settings)
	}
	login := rest.CopyConfig(managerLogin)
	login.Wrap(func(next http.RoundTripper) http.RoundTripper { return &interceptor{m, next} })

	running, cancel := context.WithCancel(ctx)
	mgr, err := controllers.NewManager(running, login, ctrl.Options{
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
	}, controllers.Options{
		Config: settings, Namespace: "operator", Namespaces: []string{namespace},
		Dial: func(ctx context.Context, session types.NamespacedName, _ string) (net.Conn, error) {
			if m.dead.Load() {
				return nil, errDead
			}
			return node.dial(ctx, session.Name)
		},
	})
	done := make(chan error, 1)
	m.stop = sync.OnceFunc(func() {
		cancel()
		Expect(<-done).To(Succeed())
	})
	Expect(err).NotTo(HaveOccurred())
	go func() { done <- mgr.Start(running) }()
	DeferCleanup(m.stop)
	return m
}

func restartManager(changes ...func(*manager, *config.Config)) {
	GinkgoHelper()
	operator.stop()
	operator = startManager(changes...)
}

// written returns the writes so far, as "METHOD path", whose text holds part.
func (m *manager) written(part string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var found []string
	for _, write := range m.writes {
		if strings.Contains(write, part) {
			found = append(found, write)
		}
	}
	return found
}

func (m *manager) diesAt(write string) bool {
	if fatal := m.fatal.Load(); fatal != nil && !m.dead.Load() && (*fatal)(write) {
		m.dead.Store(true)
	}
	return m.dead.Load()
}

type interceptor struct {
	*manager
	next http.RoundTripper
}

func (t *interceptor) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		response, err := t.next.RoundTrip(request)
		switch query := request.URL.Query(); {
		case err != nil || !query.Has("watch"):
		case query.Has("labelSelector"), slices.Contains([]string{"services", "networkpolicies"}, path.Base(request.URL.Path)):
			response.Body = &delayedBody{response.Body, &t.lag}
		case strings.HasSuffix(request.URL.Path, "/pisessions"):
			response.Body = &delayedBody{response.Body, &t.sessionLag}
		}
		return response, err
	}
	write := request.Method + " " + request.URL.Path
	if t.diesAt(write) {
		return nil, errDead
	}
	t.mu.Lock()
	t.writes = append(t.writes, write)
	t.mu.Unlock()
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK && strings.HasPrefix(write, "PATCH /apis/networking") {
		t.policyPatches.Add(1)
	}
	if err == nil && t.diesAt(write) {
		return nil, errors.Join(errDead, response.Body.Close())
	}
	return response, err
}

type delayedBody struct {
	io.ReadCloser
	lag *sync.RWMutex
}

func (l *delayedBody) Read(p []byte) (int, error) {
	n, err := l.ReadCloser.Read(p)
	l.lag.RLock()
	defer l.lag.RUnlock()
	return n, err
}
