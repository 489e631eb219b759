package lanes

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

type alwaysOK struct{}

func (alwaysOK) RoundTrip(*http.Request) (*http.Response, error) {
	return httptest.NewRecorder().Result(), nil
}

func TestABurstOfWritesDelaysNeitherReadsNorOtherNamespacesNorUrgentWrites(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		client, err := LimitedClient(&rest.Config{Transport: alwaysOK{}}, 10)
		if err != nil {
			t.Fatal(err)
		}
		send := func(ctx context.Context, method, namespace string) time.Duration {
			began := time.Now()
			answer, err := client.Transport.RoundTrip(httptest.NewRequestWithContext(ctx, method, "/api/v1/namespaces/"+namespace+"/pods/p", nil))
			if err != nil {
				t.Error(err)
				return 0
			}
			answer.Body.Close()
			return time.Since(began).Round(time.Millisecond)
		}
		began := time.Now()
		var burst sync.WaitGroup
		for range 10*savedSeconds + 49 {
			burst.Go(func() { send(t.Context(), http.MethodPut, "busy") })
		}
		synctest.Wait()
		if took := send(t.Context(), http.MethodGet, "busy") + send(t.Context(), http.MethodPatch, "quiet"); took != 0 {
			t.Errorf("a read and another namespace's write took %v", took)
		}
		if took := send(WithUrgency(t.Context()), http.MethodPost, "busy"); took != 200*time.Millisecond {
			t.Errorf("an urgent write took %v; want the time for two writes", took)
		}
		burst.Wait()
		if took := time.Since(began).Round(time.Millisecond); took != 5*time.Second {
			t.Errorf("50 writes beyond what was saved took %v", took)
		}
	})
}
