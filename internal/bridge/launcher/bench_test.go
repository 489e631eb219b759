package launcher_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// BenchmarkOutput streams the stand-in's deltas to a bridge that confirms each piece as it arrives.
func BenchmarkOutput(b *testing.B) {
	standin := testenv.Build(b, "./test/standin")
	for name, pauseMillis := range map[string]int{"flood": 0, "paced": 1} {
		b.Run(name, func(b *testing.B) {
			br, l := running(b, []string{standin, "--session", "session.jsonl"})
			b.ResetTimer()
			br.send(command(1, fmt.Sprintf(`{"type":"prompt","message":"deltas %d %d exit 0"}`+"\n", b.N, pauseMillis)))
			var delays []time.Duration
			for {
				output, ok := must[link.Message](b)(br.conn.Receive()).(link.Output)
				if !ok {
					break
				}
				now := time.Now()
				br.send(link.Confirm{Process: 1, Offset: output.Offset + int64(len(output.Data))})
				var written int64
				_, delta, _ := strings.Cut(string(output.Data[:min(len(output.Data), 512)]), `"delta":"`)
				if _, err := fmt.Sscanf(delta, "%d x", &written); err == nil {
					delays = append(delays, now.Sub(time.Unix(0, written)))
				}
			}
			if slices.Sort(delays); len(delays) > 0 {
				b.ReportMetric(float64(delays[len(delays)/2].Microseconds()), "p50-µs")
				b.ReportMetric(float64(delays[len(delays)*99/100].Microseconds()), "p99-µs")
			}
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", l.cmd.Process.Pid))
			var peak float64
			_, rest, _ := strings.Cut(string(status), "VmHWM:")
			if _, err := fmt.Sscan(rest, &peak); err == nil {
				b.ReportMetric(peak/1024, "peak-RSS-MiB")
			}
		})
	}
}
