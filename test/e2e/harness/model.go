//go:build e2e

package harness

import (
	"context"
	"encoding/json"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/pi-operator/pi-operator/test/mockmodel"
)

// ModelURL is where pods reach the mock model.
const ModelURL = "http://mock-model.mock-model.svc:8080"

func callModel(method string, path ...string) *rest.Request {
	return Clientset.CoreV1().RESTClient().Verb(method).Namespace("mock-model").
		Resource("services").Name("mock-model:8080").SubResource("proxy").Suffix(path...).Timeout(Patience)
}

// ModelRequests returns the conversations that the model was sent and that hold the tag.
func ModelRequests(ctx context.Context, tag string) []mockmodel.Request {
	GinkgoHelper()
	var list mockmodel.RequestList
	body := Must(callModel(http.MethodGet, "requests").Param("containing", tag).DoRaw(ctx))
	Expect(json.Unmarshal(body, &list)).To(Succeed())
	return list.Requests
}

// WaitForGate waits until the prompt "gate NAME N" has come to its gate.
func WaitForGate(ctx context.Context, name string) {
	GinkgoHelper()
	Must(callModel(http.MethodGet, "reached", name).DoRaw(ctx))
}

// ReleaseGate lets it go on.
func ReleaseGate(ctx context.Context, name string) {
	GinkgoHelper()
	Must(callModel(http.MethodPost, "release", name).DoRaw(ctx))
}
