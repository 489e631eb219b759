//go:build linux

package main

import (
	"bytes"
	"context"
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

	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// manager is the program that we ship, with the chart's configuration and role.
type manager struct {
	r       *measure.Run
	cmd     *exec.Cmd
	exited  chan struct{}
	address string
}

func startManager(r *measure.Run, api *apiServer, env ...string) *manager {
	free := measure.Must(net.Listen("tcp", "127.0.0.1:0"))(r)
	m := &manager{r: r, address: free.Addr().String(), exited: make(chan struct{})}
	bt.Must(r, free.Close())

	log := measure.Must(os.Create(filepath.Join(r.TempDir(), "log")))(r)
	defer log.Close()
	m.cmd = exec.Command(testenv.Build(r, "./cmd/manager"),
		"--config", testenv.Root(r, "config", "manager", "config.yaml"), "--kubeconfig", api.managerLogin,
		"--leader-elect", "--metrics-bind-address", m.address, "--health-probe-bind-address", "0", "--log-level", "error")
	m.cmd.Env, m.cmd.Stderr = slices.Concat(os.Environ(), env, []string{"POD_NAMESPACE=" + fleetNamespace}), log
	bt.Must(r, m.cmd.Start())
	go func() {
		defer close(m.exited)
		_ = m.cmd.Wait()
	}()
	r.Cleanup(func() {
		m.stop()
		if text, _ := os.ReadFile(log.Name()); len(text) > 0 {
			r.Logf("The manager's errors end with:\n%s", text[max(0, len(text)-2000):])
		}
	})
	return m
}

func (m *manager) stop() {
	_ = m.cmd.Process.Signal(syscall.SIGTERM)
	<-m.exited
}

func (m *manager) memory(field string) float64 { return measure.Memory(m.r, m.cmd.Process.Pid, field) }

// metric sums the series that start with prefix. It is 0 until the manager serves them.
func (m *manager) metric(prefix string) (sum float64) {
	// Without compression, which would cost the manager a megabyte each time.
	client := http.Client{Transport: &http.Transport{DisableCompression: true, DisableKeepAlives: true}, Timeout: bt.Patience}
	answer, err := client.Get("http://" + m.address + "/metrics")
	if err != nil {
		return 0
	}
	defer answer.Body.Close()
	for line := range bytes.Lines(measure.Must(io.ReadAll(answer.Body))(m.r)) {
		if bytes.HasPrefix(line, []byte(prefix)) {
			fields := strings.Fields(string(line))
			sum += measure.Must(strconv.ParseFloat(fields[len(fields)-1], 64))(m.r)
		}
	}
	return sum
}

func (m *manager) await(ctx context.Context, series string, least int) {
	m.until(ctx, series, func() bool { return m.metric(series) >= float64(least) })
}

func (m *manager) awaitEmptyQueues(ctx context.Context) {
	m.until(ctx, "empty queues", func() bool {
		return m.metric("workqueue_depth")+m.metric("controller_runtime_active_workers") == 0
	})
}

func (m *manager) until(ctx context.Context, what string, done func() bool) {
	for !done() {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-m.exited:
			m.r.Fatalf("waiting for %s: the manager ended with %v", what, m.cmd.ProcessState)
		case <-ctx.Done():
			m.r.Fatalf("waiting for %s: %v", what, ctx.Err())
		}
	}
}
