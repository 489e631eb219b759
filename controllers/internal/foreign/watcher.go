// Package foreign watches the network policies that are not Kubernetes' NetworkPolicy, such as Cilium's. A session's
// own policy could open what they have closed.
package foreign

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// retryPeriod is how often to look for a kind that is not served, or can't be read.
const retryPeriod = 10 * time.Second

// Watcher holds, for each policy that limits egress, which pods it selects. It uses no informer, since a kind may come
// and go while the manager runs, and a refusal to list one is an answer.
type Watcher struct {
	api    dynamic.Interface
	mapper meta.RESTMapper
	// changed is told of a change in a namespace, or in all if that is empty.
	changed func(ctx context.Context, namespace string)
	// feeds has an item for each of kinds.
	feeds [][]*feed
}

// feed is the policies of one kind in one namespace, or in all.
type feed struct {
	namespace string
	// tried is closed once the first attempt to read them has ended.
	tried     chan struct{}
	markTried func()

	mu       sync.Mutex
	contents contents
}

type contents struct {
	// policies are filed by namespace, and then by kind and name. It is nil until they have been read.
	policies map[string]map[string]selector
	// failure is why they have not been.
	failure error
}

// NewWatcher returns a Watcher of the namespaces, or of all if there are none.
func NewWatcher(api dynamic.Interface, mapper meta.RESTMapper, namespaces []string, changed func(context.Context, string)) *Watcher {
	w := &Watcher{api: api, mapper: mapper, changed: changed}
	for _, kind := range kinds {
		scopes := []string{metav1.NamespaceAll}
		if kind.namespaced && len(namespaces) > 0 {
			scopes = namespaces
		}
		var feeds []*feed
		for _, namespace := range scopes {
			tried := make(chan struct{})
			feeds = append(feeds, &feed{namespace: namespace, tried: tried, markTried: sync.OnceFunc(func() { close(tried) })})
		}
		w.feeds = append(w.feeds, feeds)
	}
	return w
}

// Limit describes a policy that limits the egress of a pod, or that may. It is empty if there is none.
func (w *Watcher) Limit(ctx context.Context, namespace string, labels map[string]string) (string, error) {
	for _, feeds := range w.feeds {
		for _, f := range feeds {
			if f.namespace != metav1.NamespaceAll && f.namespace != namespace {
				continue
			}
			select {
			case <-f.tried:
			case <-ctx.Done():
				return "", ctx.Err()
			}
			limit, err := f.limit(namespace, labels)
			if limit != "" || err != nil {
				return limit, err
			}
		}
	}
	return "", nil
}

func (f *feed) limit(namespace string, labels map[string]string) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if apierrors.IsForbidden(f.contents.failure) {
		return fmt.Sprintf("Policies that the manager has no right to read may limit the pod's egress (%v)", f.contents.failure), nil
	}
	for _, scope := range []string{namespace, metav1.NamespaceAll} {
		policies := f.contents.policies[scope]
		for _, name := range slices.Sorted(maps.Keys(policies)) {
			switch policies[name].matches(namespace, labels) {
			case yes:
				return name + " limits the pod's egress", nil
			case maybe:
				return name + " limits egress, and the manager can't tell whether it selects the pod", nil
			}
		}
	}
	return "", f.contents.failure
}

// NeedLeaderElection is false, so that a standby has read the policies by the time that it leads.
func (w *Watcher) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (w *Watcher) Start(ctx context.Context) error {
	var running sync.WaitGroup
	for i, kind := range kinds {
		running.Go(func() {
			resource, err := w.awaitServed(ctx, kind, w.feeds[i])
			if err != nil {
				return
			}
			for _, f := range w.feeds[i] {
				follow := func(ctx context.Context) { w.fail(ctx, f, w.follow(ctx, kind, resource, f)) }
				running.Go(func() { wait.UntilWithContext(ctx, follow, retryPeriod) })
			}
		})
	}
	running.Wait()
	return nil
}

// awaitServed fails only when ctx ends.
func (w *Watcher) awaitServed(ctx context.Context, kind kind, feeds []*feed) (schema.GroupVersionResource, error) {
	var resource schema.GroupVersionResource
	err := wait.PollUntilContextCancel(ctx, retryPeriod, true, func(ctx context.Context) (bool, error) {
		var mapping *meta.RESTMapping
		var err error
		for _, version := range kind.versions {
			mapping, err = w.mapper.RESTMapping(version.WithKind(kind.name).GroupKind(), version.Version)
			if !meta.IsNoMatchError(err) {
				break
			}
		}
		if err == nil {
			resource = mapping.Resource
			return true, nil
		}
		for _, f := range feeds {
			w.fail(ctx, f, err)
		}
		return false, nil
	})
	return resource, err
}

// follow keeps a feed current until its watch ends.
func (w *Watcher) follow(ctx context.Context, kind kind, resource schema.GroupVersionResource, f *feed) error {
	api := w.api.Resource(resource).Namespace(f.namespace)
	list, err := api.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	listed := contents{policies: map[string]map[string]selector{}}
	for _, policy := range list.Items {
		listed.put(&policy, kind.subjects(policy.Object))
	}
	w.replace(ctx, f, listed)

	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{WatchFuncWithContext: api.Watch})
	if err != nil {
		return err
	}
	defer func() {
		watcher.Stop()
		<-watcher.Done()
	}()
	for event := range watcher.ResultChan() {
		policy, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		var subjects selector
		if event.Type != watch.Deleted {
			subjects = kind.subjects(policy.Object)
		}
		f.mu.Lock()
		changed := f.contents.put(policy, subjects)
		f.mu.Unlock()
		if changed {
			w.changed(ctx, policy.GetNamespace())
		}
	}
	return nil
}

// put files a policy's subjects, or forgets a policy that has none. It reports whether that is news.
func (c contents) put(policy *unstructured.Unstructured, subjects selector) bool {
	namespace := policy.GetNamespace()
	name := fmt.Sprintf("%s %q", policy.GroupVersionKind().GroupKind(), policy.GetName())
	before := c.policies[namespace][name]
	switch {
	case subjects == nil:
		delete(c.policies[namespace], name)
	case c.policies[namespace] == nil:
		c.policies[namespace] = map[string]selector{name: subjects}
	default:
		c.policies[namespace][name] = subjects
	}
	return !reflect.DeepEqual(before, subjects)
}

// fail takes in why a feed could not be read or followed.
func (w *Watcher) fail(ctx context.Context, f *feed, err error) {
	switch {
	case err == nil || ctx.Err() != nil:
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		w.replace(ctx, f, contents{policies: map[string]map[string]selector{}})
	// Through an outage the last word stands, so that no turn loses its network.
	case f.contents.policies != nil && !apierrors.IsForbidden(err):
		log.FromContext(ctx).Error(err, "Lost the watch on another kind of network policy; trying again")
	default:
		w.replace(ctx, f, contents{failure: fmt.Errorf("list network policies: %w", err)})
	}
}

func (w *Watcher) replace(ctx context.Context, f *feed, next contents) {
	f.mu.Lock()
	changed := !reflect.DeepEqual(f.contents, next)
	f.contents = next
	f.mu.Unlock()
	f.markTried()
	if changed {
		w.changed(ctx, f.namespace)
	}
}
