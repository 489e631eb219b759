package lanes

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"
)

const (
	// savedSeconds is how many seconds' worth of writes a quiet namespace may make at once.
	savedSeconds = 4
	// maxAllowances bounds the memory of writeLimit. A namespace that it has forgotten counts as quiet.
	maxAllowances = 1024
)

type (
	urgencyKey struct{}
	noWaitKey  struct{}
)

var errWouldWait = errors.New("the namespace has no write to spare")

// withoutWaiting returns a context whose writes fail with errWouldWait rather than queue, unless they are urgent.
func withoutWaiting(ctx context.Context) context.Context {
	return context.WithValue(ctx, noWaitKey{}, true)
}

// WithUrgency returns a context whose writes do not queue behind the other writes of their namespace.
func WithUrgency(ctx context.Context) context.Context {
	return context.WithValue(ctx, urgencyKey{}, true)
}

// writeLimit keeps a burst in one namespace from taking all of the API server. The client's own limit would not do:
// it has one line for all namespaces, and holds up reads too, such as the one before a PiTurn is submitted.
type writeLimit struct {
	next      http.RoundTripper
	perSecond int

	mu         sync.Mutex
	allowances *lru.Cache
}

// allowance is one namespace's. The limiter serves the heads of the two lines in turn.
type allowance struct {
	limiter          *rate.Limiter
	urgent, ordinary line
}

// line admits one write at a time, in the order of their arrival.
type line chan struct{}

// LimitedClient returns a client on which each namespace gets perSecond writes.
func LimitedClient(cluster *rest.Config, perSecond int) (*http.Client, error) {
	cluster = rest.CopyConfig(cluster)
	if cluster.UserAgent == "" {
		cluster.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	cluster.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &writeLimit{next: next, perSecond: perSecond, allowances: lru.New(maxAllowances)}
	})
	return rest.HTTPClientFor(cluster)
}

func (w *writeLimit) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		_, path, _ := strings.Cut(request.URL.Path, "/namespaces/")
		namespace, _, _ := strings.Cut(path, "/")
		if err := w.allowance(namespace).wait(request.Context()); err != nil {
			return nil, err
		}
	}
	return w.next.RoundTrip(request)
}

func (w *writeLimit) allowance(namespace string) *allowance {
	w.mu.Lock()
	defer w.mu.Unlock()
	if known, found := w.allowances.Get(namespace); found {
		return known.(*allowance)
	}
	fresh := &allowance{limiter: rate.NewLimiter(rate.Limit(w.perSecond), savedSeconds*w.perSecond), urgent: make(line, 1), ordinary: make(line, 1)}
	w.allowances.Add(namespace, fresh)
	return fresh
}

func (a *allowance) wait(ctx context.Context) error {
	head := a.ordinary
	switch {
	case ctx.Value(urgencyKey{}) != nil:
		head = a.urgent
	case ctx.Value(noWaitKey{}) == nil:
	case a.limiter.Allow():
		return nil
	default:
		return errWouldWait
	}
	select {
	case head <- struct{}{}:
		defer func() { <-head }()
		return a.limiter.Wait(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}
