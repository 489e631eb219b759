//go:build e2e

package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

// What a process holds varies a little, as with connections that it keeps for later.
var holdingSlack = map[string]int{"goroutines": 12, "descriptors": 4, "processes": 0}

const bridgeMetricsPort = 7421

type holding struct{ owner, resource string }

// measureHoldings takes the highest figure of the managers, since either may be the leader.
func measureHoldings(ctx context.Context, loads []*workload) map[holding]int {
	held := map[holding]int{}
	for _, pod := range managerPods(ctx) {
		metrics := harness.Must(harness.Clientset.CoreV1().Pods(pod.Namespace).ProxyGet("http", pod.Name, "8080", "metrics", nil).DoRaw(ctx))
		for resource, metric := range map[string]string{"goroutines": "go_goroutines", "descriptors": "process_open_fds"} {
			key := holding{"manager", resource}
			held[key] = max(held[key], gauge(metrics, metric))
		}
	}
	for _, load := range loads {
		pod := harness.Must(load.Pod(ctx))
		for _, container := range []string{v1alpha1.ContainerBridge, v1alpha1.ContainerPi} {
			held[holding{load.Name + "/" + container, "descriptors"}] = harness.OpenFiles(ctx, pod, container)
		}
		held[holding{load.Name + "/" + v1alpha1.ContainerBridge, "goroutines"}] = gauge(bridgeMetrics(ctx, pod), "go_goroutines")
		held[holding{load.Name, "processes"}] = strings.Count(harness.Must(load.Exec(ctx, "sh", "-c", "echo /proc/[0-9]*")), "/proc/")
	}
	return held
}

// bridgeMetrics goes through a port-forward, as the session's NetworkPolicy does not admit the API server's proxy.
func bridgeMetrics(ctx context.Context, pod *corev1.Pod) []byte {
	dial := func(context.Context, string, string) (net.Conn, error) {
		return harness.DialPod(ctx, pod, bridgeMetricsPort)
	}
	web := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: harness.Patience}
	response, err := web.Do(harness.Must(http.NewRequestWithContext(ctx, http.MethodGet, "http://bridge/metrics", nil)))
	Expect(err).NotTo(HaveOccurred(), "the metrics of pod %s", pod.Name)
	defer response.Body.Close()
	return harness.Must(io.ReadAll(response.Body))
}

func gauge(metrics []byte, name string) int {
	match := regexp.MustCompile(`(?m)^` + name + ` (\d+)$`).FindSubmatch(metrics)
	Expect(match).NotTo(BeEmpty(), "%s must be among the metrics:\n%s", name, metrics)
	return harness.Must(strconv.Atoi(string(match[1])))
}

func expectNoGrowth(ctx context.Context, loads []*workload, before map[holding]int) {
	Eventually(ctx, func(g Gomega) {
		for key, now := range measureHoldings(ctx, loads) {
			g.Expect(now).To(BeNumerically("<=", before[key]+holdingSlack[key.resource]), "%s of %s, from %d", key.resource, key.owner, before[key])
		}
	}).Should(Succeed())
}

func expectNoStrayObjects(ctx context.Context, ns *harness.Namespace, loads []*workload) {
	list := func(kinds string) ([]string, error) {
		output, err := ns.Kubectl(ctx, "get", kinds, "--output=name")
		return strings.Fields(output), err
	}
	const children = "pods,persistentvolumeclaims,services,secrets,networkpolicies"
	var want []string
	turns := 0
	for _, load := range loads {
		name := load.Name
		want = append(want, "pod/"+name, "persistentvolumeclaim/"+name, "service/"+name, "networkpolicy.networking.k8s.io/"+name,
			"secret/"+v1alpha1.WriterSecretName(name), "secret/"+v1alpha1.ObserverSecretName(name), "secret/"+v1alpha1.BridgeSecretName(name),
			"secret/"+v1alpha1.KeysSecretName(name))
		turns += len(load.seen)
	}
	Expect(list(children)).To(ConsistOf(want))
	Expect(list("piturns")).To(HaveLen(turns))

	harness.Must(ns.Kubectl(ctx, "delete", "pisessions", "--all", "--wait=false"))
	Eventually(ctx, list).WithArguments("pisessions," + children).Should(BeEmpty())
}
