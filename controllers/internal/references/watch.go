package references

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const rewatchDelay = 5 * time.Second

// Watch listens for changes in the namespaces, or in all if there are none, until ctx ends. It sees
// only metadata, and keeps none of it.
func (t *Tracker) Watch(ctx context.Context, api metadata.Interface, namespaces []string) {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	var watches sync.WaitGroup
	for _, namespace := range namespaces {
		for _, kind := range []kind{configMap, secret} {
			resource := api.Resource(corev1.SchemeGroupVersion.WithResource(strings.ToLower(string(kind)) + "s")).Namespace(namespace)
			watches.Go(func() {
				wait.UntilWithContext(ctx, func(ctx context.Context) {
					err := t.watch(ctx, resource, kind, namespace)
					if err != nil && ctx.Err() == nil {
						log.FromContext(ctx).Error(err, "Lost the watch on referenced objects; trying again", "kind", kind, "namespace", namespace)
					}
				}, rewatchDelay)
			})
		}
	}
	watches.Wait()
}

func (t *Tracker) watch(ctx context.Context, resource metadata.ResourceInterface, kind kind, namespace string) error {
	// The list serves only to learn where "now" is.
	now, err := resource.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: resource.Watch})
	if err != nil {
		return err
	}
	defer func() {
		watcher.Stop()
		<-watcher.Done()
	}()

	t.invalidateAll(kind, namespace)
	for event := range watcher.ResultChan() {
		changed, ok := event.Object.(*metav1.PartialObjectMetadata)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		t.invalidate(object{kind, types.NamespacedName{Namespace: changed.Namespace, Name: changed.Name}})
	}
	return nil
}
