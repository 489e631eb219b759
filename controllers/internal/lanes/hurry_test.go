package lanes

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestAHurriedReconcileLeavesTheWritesThatWouldWaitToAnOrdinaryOne(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		g, written := NewWithT(t), 0
		client, err := LimitedClient(&rest.Config{Transport: alwaysOK{}}, 1)
		g.Expect(err).NotTo(HaveOccurred())
		options, reconciler := Config{Width: 1}.Hurried(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			for ; written < savedSeconds+2; written++ {
				answer, err := client.Transport.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodPut, "/api/v1/namespaces/a/pods/p", nil))
				if err != nil {
					return reconcile.Result{}, err
				}
				answer.Body.Close()
			}
			return reconcile.Result{}, nil
		}))
		queue, began := options.NewQueue("", options.RateLimiter), time.Now()
		defer queue.ShutDown()
		pass := func(priority int) (reconcile.Result, error) {
			Add(queue, key("a1"), priority)
			request, _ := queue.Get()
			defer queue.Done(request)
			return reconciler.Reconcile(t.Context(), request)
		}

		g.Expect(pass(Urgent)).To(HaveField("RequeueAfter", BeNumerically(">", 0)))
		g.Expect(written).To(Equal(savedSeconds))
		g.Expect(time.Since(began)).To(BeZero())
		g.Expect(pass(Ordinary)).To(BeZero())
		g.Expect(time.Since(began)).To(Equal(2 * time.Second))
	})
}
