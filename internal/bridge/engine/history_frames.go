package engine

import (
	"bytes"
	"io"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// announced yields what a turn's committed frames announce, and then more.
func (e *Engine) announced(turn extent, more []sessionfile.Entry) iter.Seq2[sessionfile.Entry, error] {
	return func(yield func(sessionfile.Entry, error) bool) {
		for frame, err := range e.turnFrames(turn) {
			if err != nil {
				yield(sessionfile.Entry{}, err)
				return
			}
			entry, ok := rpc.Announced(rpc.Parse(frame.Data), frame.Time)
			if ok && !yield(entry, nil) {
				return
			}
		}
		for _, entry := range more {
			if !yield(entry, nil) {
				return
			}
		}
	}
}

// turnFrames yields the frames that were kept of a turn, and then those in the journal that may
// announce an entry.
func (e *Engine) turnFrames(turn extent) iter.Seq2[history.Frame, error] {
	return func(yield func(history.Frame, error) bool) {
		after := turn.start
		for frame, err := range e.history.store.KeptFrames(turn.number) {
			if err == nil && frame.Seq <= after {
				continue
			}
			after = frame.Seq
			if !yield(frame, err) || err != nil {
				return
			}
		}
		e.journaledFrames(max(after, e.oldest()), turn.end, rpc.MayAnnounce)(yield)
	}
}

// journaledFrames yields those committed frames, after one record and through another, that are
// wanted for their first bytes. It reads no other whole. Each is valid until the next.
func (e *Engine) journaledFrames(after, through uint64, wanted func(start []byte) bool) iter.Seq2[history.Frame, error] {
	return func(yield func(history.Frame, error) bool) {
		records := Records{journal: e.journal, after: after}
		defer records.Close()
		for records.after < min(through, e.journal.Last()) {
			var frame history.Frame
			record, err := records.Next()
			if err == nil {
				frame, err = frameIn(record, wanted)
			}
			if err != nil {
				yield(history.Frame{}, err)
				return
			}
			if frame.Data != nil && !yield(frame, nil) {
				return
			}
		}
	}
}

// frameIn returns no Data for a record that is no wanted frame.
func frameIn(record journal.Entry, wanted func(start []byte) bool) (history.Frame, error) {
	data := record.Data
	if record.Body != nil {
		data = make([]byte, maxHeadBytes)
		if _, err := io.ReadFull(record.Body, data); err != nil {
			return history.Frame{}, err
		}
	}
	// The kind stands before any text that a client or Pi chose.
	head, kind, _ := bytes.Cut(data, []byte(`"kind":"`))
	frame, ok := bytes.CutPrefix(kind, []byte(protocol.KindFrame+`","frame":`))
	if !ok || !wanted(frame) {
		return history.Frame{}, nil
	}
	if record.Body != nil {
		whole := make([]byte, int64(len(frame))+record.Size-maxHeadBytes)
		if _, err := io.ReadFull(record.Body, whole[copy(whole, frame):]); err != nil {
			return history.Frame{}, err
		}
		frame = whole
	}
	return history.Frame{Seq: record.Seq, Time: gjson.GetBytes(head, "time").Time(), Data: frame[:len(frame)-len(closingBrace)]}, nil
}
