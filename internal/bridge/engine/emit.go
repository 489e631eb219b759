package engine

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

var (
	closingBrace = []byte{'}'}
	errSealed    = errors.New("the archive is sealed")
)

// emit records an event and folds it into the state. It returns the record's number.
func (e *Engine) emit(event protocol.Event) uint64 {
	payload, err := protocol.MarshalEvent(event)
	e.fail(err)
	record := protocol.Record{Kind: protocol.KindEvent, Time: e.now, Event: event}
	if started, ok := event.(*protocol.TurnStarted); ok {
		record.Turn = started.Number
	}
	e.append(&record, payload)
	e.transition = true
	e.afterCommit(func() { e.logEvent(record.Seq, event) })
	return record.Seq
}

// append numbers a record, writes it with its payload, and folds it into the state.
func (e *Engine) append(record *protocol.Record, payload []byte) {
	e.journal.Append(e.head(record), payload, closingBrace)
	e.state.Apply(record)
}

// appendFrom is append for a payload that is not in memory.
func (e *Engine) appendFrom(record *protocol.Record, size int64, payload io.Reader) {
	head := e.head(record)
	e.journal.AppendFrom(int64(len(head))+size+1, io.MultiReader(bytes.NewReader(head), payload, bytes.NewReader(closingBrace)))
	e.state.Apply(record)
}

func (e *Engine) head(record *protocol.Record) []byte {
	if e.state.Sealed {
		e.fail(errSealed)
	}
	record.Seq = e.journal.Next()
	if e.state.Active != nil {
		record.Turn = e.state.Active.Number
	}
	return e.heads.of(record, e.state.Cursor)
}

// note records a private change of state, and folds it in.
func (e *Engine) note(note state.Note) {
	e.noteQuietly(note)
	e.transition = true
}

// noteQuietly is note for a change that does not wake those who watch the state.
func (e *Engine) noteQuietly(note state.Note) {
	if e.state.Sealed {
		e.fail(errSealed)
	}
	data, err := e.state.Note(note)
	e.fail(err)
	e.journal.Note(data)
}

// logEvent picks fields one by one, as events hold prompts and replies, which must stay out of logs.
func (e *Engine) logEvent(seq uint64, event protocol.Event) {
	level, fields := slog.LevelInfo, []any{"seq", seq}
	switch event := event.(type) {
	case *protocol.BridgeStarted:
		fields = append(fields, "id", event.ID, "incarnation", event.Incarnation, "version", event.Version)
	case *protocol.WriterAttached:
		fields = append(fields, "generation", event.Generation, "client", event.Client, "takeover", event.Takeover)
	case *protocol.PiReady:
		fields = append(fields, "process", event.Process, "version", event.Version, "resumed", event.Resumed)
	case *protocol.PiExited:
		if fields = append(fields, "process", event.Process, "reason", event.Reason); !event.Expected {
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
	e.config.Log.Log(context.Background(), level, event.EventType(), fields...)
}
