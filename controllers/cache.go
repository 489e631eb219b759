package controllers

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// cacheOptions keeps the manager's memory a matter of its own sessions, not of the cluster's size. Only
// Services and NetworkPolicies are all cached, trimmed, since a session's egress depends on those of others.
func cacheOptions(namespaces []string) cache.Options {
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy})}
	options := cache.Options{
		DefaultTransform: trim,
		NewInformer:      newInformer,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}: ours, &corev1.PersistentVolumeClaim{}: ours, &corev1.Secret{}: ours,
		},
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}

// fillBeforeLeading has a standby keep every kind cached, and be ready only once it has, so that a rollout stops no
// leader before another can take over. The controllers' own warmup would also run a standby's event handlers, and
// what those remember of deleted sessions would pile up for as long as it waits.
func fillBeforeLeading(ctx context.Context, mgr ctrl.Manager) error {
	var informers []cache.Informer
	for _, kind := range []client.Object{
		&v1alpha1.PiSession{}, &v1alpha1.PiTurn{}, &v1alpha1.PiTemplate{}, &v1alpha1.PiLedger{},
		&corev1.Pod{}, &corev1.PersistentVolumeClaim{}, &corev1.Secret{}, &corev1.Service{}, &networkingv1.NetworkPolicy{},
	} {
		informer, err := mgr.GetCache().GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		informers = append(informers, informer)
	}
	return mgr.AddReadyzCheck("caches", func(*http.Request) error {
		if slices.ContainsFunc(informers, func(informer cache.Informer) bool { return !informer.HasSynced() }) {
			return errors.New("the caches are still being filled")
		}
		return nil
	})
}

// newInformer lists in pages, and trims each as it comes. An API server that can't stream lists would otherwise
// send every PiTurn in one answer, prompts and replies too, and the manager would need many times its memory to start.
func newInformer(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	whole := toolscache.ToListerWatcherWithContext(source)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := whole.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		return page, meta.EachListItem(page, func(item runtime.Object) error {
			_, err := trim(item)
			return err
		})
	})
	pages.FullListIfExpired = false
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		WatchFuncWithContext: whole.WatchWithContext,
		// Asked for any version but the newest, the API server may ignore the size of a page.
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			list, _, err := pages.List(ctx, metav1.ListOptions{})
			return list, err
		},
	}, kind, resync, indexers)
}
