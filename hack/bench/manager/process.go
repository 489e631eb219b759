//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/pi-operator/pi-operator/hack/bench/internal/apiclient"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

const (
	// pollInterval is long, since each look at the metrics costs the manager some milliseconds.
	pollInterval     = 200 * time.Millisecond
	progressInterval = 20 * time.Second
	cpuSeconds       = "process_cpu_seconds_total"
)

// manager is the program that we ship, with the chart's configuration, role and memory limit.
type manager struct {
	f               *fleet
	r               *measure.Run
	cmd             *exec.Cmd
	exited          chan struct{}
	metrics, probes string
}

func freeAddress(r *measure.Run) string {
	free := measure.Must(net.Listen("tcp", "127.0.0.1:0"))(r)
	defer free.Close()
	return free.Addr().String()
}

func startManager(f *fleet, env ...string) *manager {
	r := f.r
	m := &manager{f: f, r: r, metrics: freeAddress(r), probes: freeAddress(r), exited: make(chan struct{})}
	var shipped appsv1.Deployment
	apiclient.ReadYAML(r, &shipped, "config", "manager", "deployment.yaml")
	limit := shipped.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().Value()

	profiles := freeAddress(r)
	f.log("a manager starts, with profiles at http://%s/debug/pprof", profiles)
	log := measure.Must(os.Create(filepath.Join(r.TempDir(), "log")))(r)
	defer log.Close()
	m.cmd = exec.Command(testenv.Build(r, "./cmd/manager"),
		"--config", testenv.Root(r, "config", "manager", "config.yaml"), "--kubeconfig", f.api.managerLogin,
		"--leader-elect", "--metrics-bind-address", m.metrics, "--health-probe-bind-address", m.probes, "--log-level", "error",
		"--pprof-bind-address", profiles)
	m.cmd.Args = append(m.cmd.Args, strings.Fields(*managerFlags)...)
	m.cmd.Env, m.cmd.Stderr = slices.Concat(os.Environ(), env, []string{"POD_NAMESPACE=" + managerNamespace, fmt.Sprint("MEMORY_LIMIT=", limit)}), log
	bt.Must(r, m.cmd.Start())
	go func() {
		defer close(m.exited)
		_ = m.cmd.Wait()
	}()
	r.Cleanup(func() {
		m.stop(syscall.SIGTERM)
		if text, _ := os.ReadFile(log.Name()); len(text) > 0 {
			r.Logf("The manager's errors end with:\n%s", text[max(0, len(text)-2000):])
		}
	})
	return m
}

func (m *manager) stop(signal syscall.Signal) {
	_ = m.cmd.Process.Signal(signal)
	<-m.exited
}

func (m *manager) memory(field string) float64 { return measure.Memory(m.r, m.cmd.Process.Pid, field) }

// get returns the body of a good answer, or nil.
func (m *manager) get(url string) []byte {
	// Without compression, which would cost the manager a megabyte each time.
	client := http.Client{Transport: &http.Transport{DisableCompression: true, DisableKeepAlives: true}, Timeout: bt.Patience}
	answer, err := client.Get(url)
	if err != nil {
		return nil
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return nil
	}
	return measure.Must(io.ReadAll(answer.Body))(m.r)
}

// metric sums the series that start with one of the prefixes. It is 0 until the manager serves them.
func (m *manager) metric(prefixes ...string) (sum float64) {
	for line := range strings.Lines(string(m.get("http://" + m.metrics + "/metrics"))) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) }) {
			fields := strings.Fields(line)
			sum += measure.Must(strconv.ParseFloat(fields[len(fields)-1], 64))(m.r)
		}
	}
	return sum
}

func (m *manager) await(series string, least int) {
	next := time.Now().Add(progressInterval)
	m.until(series, func() bool {
		value := m.metric(series)
		if time.Now().After(next) {
			m.f.log("%s is %.0f of %d", series, value, least)
			next = time.Now().Add(progressInterval)
		}
		return value >= float64(least)
	})
}

func (m *manager) awaitReady() {
	m.until("/readyz", func() bool { return m.get("http://"+m.probes+"/readyz") != nil })
}

func (m *manager) awaitEmptyQueues() {
	m.until("empty queues", func() bool {
		return m.metric("workqueue_depth", "pi_operator_reconciles_waiting", "controller_runtime_active_workers") == 0
	})
}

func (m *manager) until(what string, done func() bool) {
	for !done() {
		select {
		case <-time.After(pollInterval):
		case <-m.exited:
			m.r.Fatalf("waiting for %s: the manager ended with %v", what, m.cmd.ProcessState)
		case <-m.f.ctx.Done():
			m.r.Fatalf("waiting for %s: %v", what, context.Cause(m.f.ctx))
		}
	}
}
