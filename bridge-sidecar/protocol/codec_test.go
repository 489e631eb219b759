package protocol_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

func anyRecord(t *rapid.T) *protocol.Record {
	r := &protocol.Record{
		Seq:    rapid.Uint64().Draw(t, "seq"),
		Cursor: protocol.Cursor(rapid.OneOf(rapid.Just("b.e.1"), rapid.String()).Draw(t, "cursor")),
		Time:   time.Unix(0, rapid.Int64Min(0).Draw(t, "time")).UTC(),
		Turn:   protocol.TurnNumber(rapid.Int64Min(0).Draw(t, "turn")),
		Kind:   rapid.SampledFrom([]protocol.Kind{protocol.KindFrame, protocol.KindCommand, protocol.KindRaw, protocol.KindEvent}).Draw(t, "kind"),
	}
	// Text that looks like the envelope must not be taken for it.
	text := rapid.OneOf(rapid.String(), rapid.Just(`,"frame":{"op":"record"}`), rapid.Just("\u2028<&>😀"))
	if rapid.Bool().Draw(t, "keyed") {
		r.Origin, r.Generation, r.Key = protocol.OriginWriter, 3, protocol.Key(text.Draw(t, "key"))
		r.ID, _ = json.Marshal(text.Draw(t, "id"))
	}
	switch r.Kind {
	case protocol.KindRaw:
		r.Raw = rapid.SliceOfN(rapid.Byte(), 1, -1).Draw(t, "raw")
	case protocol.KindEvent:
		r.Event = &protocol.DialogOpened{Dialog: protocol.Dialog{Title: text.Draw(t, "title"), Frame: []byte(`{"id":1}`)}}
	default:
		quoted, _ := json.Marshal(text.Draw(t, "text"))
		r.Frame = fmt.Appendf(nil, "{ \"frame\" :\t%s,\"frame\":1.50,\"raw\":\"<\u2028\\u003c\"}", quoted)
	}
	return r
}

func TestARecordSurvivesTheWireByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		record := anyRecord(t)
		line, err := protocol.Marshal(record)
		if err != nil || !json.Valid(line) || bytes.ContainsRune(line, '\n') {
			t.Fatalf("encoded as %s, %v", line, err)
		}
		fast, err := protocol.Unmarshal(line)
		if err != nil || !reflect.DeepEqual(fast, record) {
			t.Fatalf("%s decodes as %+v, %v", line, fast, err)
		}
		plain := new(protocol.Record)
		if err := json.Unmarshal(line, plain); err != nil || !reflect.DeepEqual(plain, record) {
			t.Fatalf("encoding/json decodes %s as %+v, %v", line, plain, err)
		}
	})
}

func TestABatchDecodesAsItsLinesDoAndStopsAtTheFirstBadOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var batch []byte
		var want []protocol.Message
		for range rapid.IntRange(0, 6).Draw(t, "runs") {
			first := anyRecord(t)
			for i := range rapid.SampledFrom([]uint64{1, 2, 150}).Draw(t, "alike") {
				record := *first
				record.Seq, record.Cursor = i, first.Cursor+protocol.Cursor(fmt.Sprint(i))
				line, _ := protocol.Marshal(&record)
				batch, want = append(append(batch, line...), '\n'), append(want, &record)
			}
		}
		var got []protocol.Message
		var errs int
		for message, err := range protocol.UnmarshalBatch(append(batch, "\nbad\nworse"...)) {
			if err != nil {
				errs++
				continue
			}
			got = append(got, message)
		}
		if errs != 1 || !reflect.DeepEqual(got, want) {
			t.Fatalf("%d errors and %d messages, of which %d were sent, from %s", errs, len(got), len(want), batch)
		}
	})
}

func TestAFrameDeeperThanEncodingJSONAllowsPasses(t *testing.T) {
	frame := []byte(`{"tree":` + strings.Repeat("[", 20000) + strings.Repeat("]", 20000) + "}")
	for _, key := range []protocol.Key{"", "key"} {
		line, _ := protocol.Marshal(&protocol.Record{Seq: 1, Kind: protocol.KindFrame, Key: key, Frame: frame})
		if got, err := protocol.Unmarshal(line); err != nil || !bytes.Equal(got.(*protocol.Record).Frame, frame) {
			t.Errorf("with the key %q: %v", key, err)
		}
	}
}

func TestWhatALaterReleaseAddsIsTolerated(t *testing.T) {
	const head = `{"op":"record","seq":1,"cursor":"c","time":"2026-01-01T00:00:00Z",`
	stamp := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for line, want := range map[string]protocol.Message{
		`{"op":"novelty","seq":"x"}`:              &protocol.Unknown{Name: "novelty"},
		`{"op":"accepted","key":"k","novelty":1}`: &protocol.Accepted{Key: "k"},
		head + `"kind":"frame","novelty":1,"frame":{"a":1}}`: &protocol.Record{
			Seq: 1, Cursor: "c", Time: stamp, Kind: protocol.KindFrame, Frame: []byte(`{"a":1}`),
		},
		head + `"kind":"novelty","novelty":1}`: &protocol.Record{Seq: 1, Cursor: "c", Time: stamp, Kind: "novelty"},
		head + `"kind":"event","event":{"type":"novelty","a":1}}`: &protocol.Record{
			Seq: 1, Cursor: "c", Time: stamp, Kind: protocol.KindEvent,
			Event: &protocol.UnknownEvent{Type: "novelty", JSON: []byte(`{"type":"novelty","a":1}`)},
		},
	} {
		if got, err := protocol.Unmarshal([]byte(line)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s decodes as %+v, %v", line, got, err)
		}
	}
}

func TestWhatIsNoMessageIsRefused(t *testing.T) {
	for _, line := range []string{"", "null", "[]", "5", "{}", `{"op":1}`, `{"op":"ack"`, `{"op":"ack","cursor":1}`, `{"op":"record","seq":-1}`} {
		if got, err := protocol.Unmarshal([]byte(line)); err == nil {
			t.Errorf("%q decodes as %+v", line, got)
		}
	}
}

func TestACodeIsFoundThroughWrappingAndHasAStatus(t *testing.T) {
	code := protocol.CodeOf(fmt.Errorf("attaching: %w", protocol.Errorf(protocol.CodeCursorTrimmed, "gone")))
	if code != protocol.CodeCursorTrimmed || code.HTTPStatus() != http.StatusGone || protocol.CodeOf(nil) != "" {
		t.Errorf("got %q with status %d", code, code.HTTPStatus())
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, line := range fixtureLines(f) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if message, err := protocol.Unmarshal(line); (message == nil) == (err == nil) {
			t.Errorf("got %+v and %v", message, err)
		}
	})
}

func BenchmarkUnmarshalFrame(b *testing.B) {
	line, _ := protocol.Marshal(&protocol.Record{
		Seq: 123456, Cursor: "0123456789abcdef.01234567.123456", Time: time.Now(), Turn: 3,
		Kind: protocol.KindFrame, Frame: fmt.Appendf(nil, `{"delta":"%0278d"}`, 0),
	})
	b.ReportAllocs()
	for b.Loop() {
		if _, err := protocol.Unmarshal(line); err != nil {
			b.Fatal(err)
		}
	}
}
