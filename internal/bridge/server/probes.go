package server

import (
	"fmt"
	"io"
	"net/http"
	"runtime"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/engine"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// Probes serves /healthz, /readyz and /metrics. They need no token, and tell nothing of the conversation.
func Probes(e *engine.Engine) http.Handler {
	mux := http.NewServeMux()
	// Neither waits for the engine's goroutine: a slow disk is no reason to restart the bridge.
	alive := func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-e.Done():
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	}
	mux.HandleFunc("GET "+podspec.LivenessPath, alive)
	mux.HandleFunc("GET "+podspec.ReadinessPath, alive)
	mux.HandleFunc("GET "+podspec.MetricsPath, func(w http.ResponseWriter, r *http.Request) {
		metrics, err := e.Metrics(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		writeMetrics(w, metrics)
	})
	return mux
}

// writeMetrics writes Prometheus's text format itself. The client library would add megabytes to every
// bridge and launcher, for a handful of series with fixed names.
func writeMetrics(w io.Writer, m engine.Metrics) {
	describe := func(name, kind, help string) {
		fmt.Fprintf(w, "# HELP pi_bridge_%s %s\n# TYPE pi_bridge_%[1]s %[3]s\n", name, help, kind)
	}
	single := func(name, kind, help string, value any) {
		describe(name, kind, help)
		fmt.Fprintf(w, "pi_bridge_%s %v\n", name, value)
	}
	usage := m.State.Usage
	single("journal_bytes", "gauge", "Size of the journal.", m.State.Journal.SizeBytes)
	single("journal_full", "gauge", "1 while Pi's output waits for room.", oneIf(m.State.Journal.Full != ""))
	single("volume_capacity_bytes", "gauge", "Size of the session's volume.", m.State.Volume.CapacityBytes)
	single("volume_used_bytes", "gauge", "Bytes in use on the session's volume.", m.State.Volume.UsedBytes)
	single("unacknowledged_bytes", "gauge", "Journal bytes that the writer has not acknowledged.", m.UnacknowledgedBytes)
	single("takeovers_total", "counter", "Writers that superseded another.", m.Takeovers)
	single("pi_restarts_total", "counter", "Losses of Pi's process.", m.State.Pi.Restarts)

	describe("turns_total", "counter", "Turns that ended, by outcome.")
	for _, outcome := range []protocol.Outcome{protocol.OutcomeSucceeded, protocol.OutcomeFailed, protocol.OutcomeAborted} {
		fmt.Fprintf(w, "pi_bridge_turns_total{outcome=%q} %d\n", outcome, m.Outcomes[outcome])
	}
	describe("tokens_total", "counter", "Tokens of the turns that ended, by kind.")
	for i, tokens := range []int64{usage.InputTokens, usage.OutputTokens, usage.CacheReadTokens, usage.CacheWriteTokens} {
		fmt.Fprintf(w, "pi_bridge_tokens_total{kind=%q} %d\n", []string{"input", "output", "cache_read", "cache_write"}[i], tokens)
	}
	single("spent_tokens_total", "counter", "Tokens that count against the budget, those of child processes too.", m.State.Spend.Tokens)
	single("spent_dollars_total", "counter", "Cost that counts against the budget, in US dollars.", protocol.FormatCost(m.State.Spend.CostMicros))
	single("budget_blocked", "gauge", "1 while the budget lets no prompt run.", oneIf(m.State.BudgetRefusal != nil))

	describe("sync_duration_seconds", "histogram", "Time to write and sync one commit.")
	var count int64
	for i, n := range m.SyncTimes.Counts {
		count += n
		bound := "+Inf"
		if i < len(engine.SyncBuckets) {
			bound = fmt.Sprint(engine.SyncBuckets[i].Seconds())
		}
		fmt.Fprintf(w, "pi_bridge_sync_duration_seconds_bucket{le=%q} %d\n", bound, count)
	}
	fmt.Fprintf(w, "pi_bridge_sync_duration_seconds_sum %v\npi_bridge_sync_duration_seconds_count %d\n", m.SyncTimes.Sum.Seconds(), count)

	// It has the client library's name, which dashboards look for.
	fmt.Fprintf(w, "# HELP go_goroutines Goroutines that exist.\n# TYPE go_goroutines gauge\ngo_goroutines %d\n", runtime.NumGoroutine())
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
