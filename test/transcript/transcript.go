// Package transcript checks the records that daemons received against what the mock model said.
package transcript

import (
	"bytes"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/mockmodel"
)

// Transcript is records in the order of their arrival.
type Transcript []*protocol.Record

// Parse reads one record to a line. It drops a last line with no end, which a killed daemon may leave.
func Parse(output []byte) (Transcript, error) {
	var t Transcript
	for line := range bytes.Lines(output) {
		line, whole := bytes.CutSuffix(line, []byte("\n"))
		if !whole {
			break
		}
		record := new(protocol.Record)
		if err := record.UnmarshalJSON(line); err != nil {
			return nil, fmt.Errorf("line %d, %.200q, is no record: %w", len(t)+1, line, err)
		}
		t = append(t, record)
	}
	return t, nil
}

// Last returns the newest record. There must be one.
func (t Transcript) Last() *protocol.Record { return t[len(t)-1] }

// Delta returns the assistant's text that a record streams, if it streams any.
func Delta(record *protocol.Record) (string, bool) {
	event := gjson.GetBytes(record.Frame, "assistantMessageEvent")
	return event.Get("delta").Str, event.Get("type").Str == "text_delta"
}

// Deltas returns each piece of streamed text.
func (t Transcript) Deltas() []string {
	var deltas []string
	for _, record := range t {
		if delta, ok := Delta(record); ok {
			deltas = append(deltas, delta)
		}
	}
	return deltas
}

// Events returns the bridge's events of one type, such as *protocol.TurnEnded.
func Events[E protocol.Event](t Transcript) []E {
	var events []E
	for _, record := range t {
		if event, ok := record.Event.(E); ok {
			events = append(events, event)
		}
	}
	return events
}

// Check fails unless the records have no gap or repeat, and hold just the mock model's first n deltas, in order.
func (t Transcript) Check(n int) error {
	for i := 1; i < len(t); i++ {
		if t[i].Seq != t[i-1].Seq+1 {
			return fmt.Errorf("record %d came after record %d", t[i].Seq, t[i-1].Seq)
		}
	}
	deltas := t.Deltas()
	for i, delta := range deltas {
		if want := mockmodel.Delta(i); delta != want {
			return fmt.Errorf("got the delta %q in place of %q", delta, want)
		}
	}
	if len(deltas) != n {
		return fmt.Errorf("got %d deltas in place of %d", len(deltas), n)
	}
	return nil
}
