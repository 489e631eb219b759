package engine

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// SyncBuckets are the upper bounds of a Histogram's buckets.
var SyncBuckets = [...]time.Duration{
	250 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond,
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond,
	500 * time.Millisecond, 2500 * time.Millisecond,
}

// Histogram counts durations by SyncBuckets, and in one more bucket those above.
type Histogram struct {
	Counts [len(SyncBuckets) + 1]int64
	Sum    time.Duration
}

func (h *Histogram) observe(d time.Duration) {
	bucket, _ := slices.BinarySearch(SyncBuckets[:], d)
	h.Counts[bucket]++
	h.Sum += d
}

// Metrics are the figures for monitoring. All counts but those of SyncTimes come from the journal, and
// so outlast the process.
type Metrics struct {
	State     protocol.State
	Outcomes  map[protocol.Outcome]int64
	Takeovers int64
	SyncTimes Histogram
	// UnacknowledgedBytes is estimated within the segment that the acknowledged cursor is in.
	UnacknowledgedBytes int64
}

// Metrics returns the current figures.
func (e *Engine) Metrics(ctx context.Context) (m Metrics, err error) {
	m.State, err = e.change(ctx, func() error {
		w := e.state.Writer
		m.Outcomes, m.Takeovers, m.SyncTimes = maps.Clone(e.state.Outcomes), w.Takeovers, e.syncTimes
		for _, segment := range e.journal.Segments() {
			if before := max(w.Acked, segment.First-1); w.Held && segment.Last > before {
				m.UnacknowledgedBytes += segment.Size * int64(segment.Last-before) / int64(segment.Last-segment.First+1)
			}
		}
		return nil
	})
	return m, err
}

// logEvent picks fields one by one, as events hold prompts and replies, which must stay out of logs.
func logEvent(log *slog.Logger, seq uint64, event protocol.Event) {
	level, fields := slog.LevelInfo, []any{"seq", seq}
	switch event := event.(type) {
	case *protocol.BridgeStarted:
		fields = append(fields, "id", event.ID, "incarnation", event.Incarnation, "version", event.Version)
	case *protocol.WriterAttached:
		fields = append(fields, "generation", event.Generation, "client", event.Client, "takeover", event.Takeover)
	case *protocol.PiReady:
		fields = append(fields, "process", event.Process, "version", event.Version, "resumed", event.Resumed)
	case *protocol.PiExited:
		fields = append(fields, "process", event.Process, "reason", event.Reason)
		if !event.Expected {
			level = slog.LevelWarn
		}
	case *protocol.TurnStarted:
		fields = append(fields, "turn", event.Number, "origin", event.Origin)
	case *protocol.TurnEnded:
		fields = append(fields, "turn", event.Number, "outcome", event.Outcome, "reason", event.Reason)
	case *protocol.LifecycleChanged:
		fields = append(fields, "lifecycle", event.Lifecycle)
	case *protocol.JournalFull:
		level, fields = slog.LevelWarn, append(fields, "cause", event.Cause)
	case *protocol.JournalRepaired, *protocol.RecordsDropped, *protocol.FrameDropped, *protocol.OutputLost, *protocol.HistoryRepaired:
		level = slog.LevelWarn
	case *protocol.CommandResolved, *protocol.TurnAnchored:
		level = slog.LevelDebug
	}
	log.Log(context.Background(), level, event.EventType(), fields...)
}
