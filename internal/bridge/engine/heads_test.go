package engine

import (
	"bytes"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

func TestAHeadIsTheSameWhateverCameBefore(t *testing.T) {
	s := &state.State{Epochs: []state.Epoch{{Name: "epoch"}}}
	s.Bridge.ID = "bridge"
	rapid.Check(t, func(t *rapid.T) {
		var h heads
		next := protocol.Record{Seq: rapid.Uint64Range(0, 1100).Draw(t, "first"), Time: time.Unix(1, 0)}
		for range 120 {
			next.Seq++
			record := next
			record.Kind = protocol.KindFrame
			switch rapid.IntRange(0, 20).Draw(t, "change") {
			case 1:
				record.Turn++
			case 2:
				record.Time = record.Time.Add(time.Nanosecond)
			case 3:
				record.Origin, record.Key = protocol.OriginWriter, "key"
			case 4:
				record.Kind = protocol.KindRaw
			}
			alone := record
			alone.Cursor = s.Cursor(record.Seq)
			if got, want := h.of(&record, s.Cursor), alone.AppendHead(nil); !bytes.Equal(got, want) {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}
