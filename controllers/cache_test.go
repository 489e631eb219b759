package controllers

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

func TestWithoutStreamedListsTheCacheHoldsOneUntrimmedPageAtMost(t *testing.T) {
	t.Parallel()
	const stored = 1200
	var previous *v1alpha1.PiTurnList
	informer := newInformer(&toolscache.ListWatch{
		WatchFuncWithContext: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil {
				return nil, errors.New("this server does not stream lists")
			}
			return watch.NewFake(), nil
		},
		ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.ResourceVersion != "" || options.Limit == 0 || options.Limit >= stored {
				t.Errorf("%+v would get everything in one answer", options)
			}
			if previous != nil && previous.Items[0].Status.Reply != "" {
				t.Error("the page before this one still holds its replies")
			}
			page := &v1alpha1.PiTurnList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
			next, _ := strconv.Atoi(options.Continue)
			for ; next < stored && len(page.Items) != int(options.Limit); next++ {
				page.Items = append(page.Items, v1alpha1.PiTurn{
					ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(next)},
					Status:     v1alpha1.PiTurnStatus{Phase: v1alpha1.TurnSucceeded, Reply: "reply"},
				})
			}
			previous = page
			if next < stored {
				page.Continue = strconv.Itoa(next)
			}
			return page, nil
		},
	}, &v1alpha1.PiTurn{}, 0, nil)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	cancel()
	running.Wait()
	if got, version := len(informer.GetStore().List()), informer.LastSyncResourceVersion(); got != stored || version != "7" {
		t.Errorf("the cache has %d PiTurns at version %q; want %d at the list's", got, version, stored)
	}
}
