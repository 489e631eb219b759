package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"reflect"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/bridge/records"
)

// Note is a change of state that clients have no use for, or must not see. It is stored as its name, a
// space and its JSON.
type Note interface {
	apply(*State)
}

var noteNames = map[reflect.Type]string{}

func init() {
	for name, note := range notes {
		noteNames[reflect.TypeOf(note)] = name
	}
}

// Note folds a note into the state and returns it as the journal stores it.
func (s *State) Note(note Note) ([]byte, error) {
	name, known := noteNames[reflect.TypeOf(note)]
	if !known {
		return nil, fmt.Errorf("note %T has no name", note)
	}
	body, err := json.Marshal(note)
	if err != nil {
		return nil, fmt.Errorf("encoding note %s: %w", name, err)
	}
	note.apply(s)
	return append([]byte(name+" "), body...), nil
}

// Replay folds a stored entry into the state.
func (s *State) Replay(entry journal.Entry) error {
	if entry.Seq == 0 {
		return s.replayNote(entry)
	}
	parts, err := records.Split(entry)
	if err != nil {
		return err
	}
	record := protocol.Record{Seq: entry.Seq}
	if parts.Kind == protocol.KindEvent {
		record.Time = parts.Time()
		if record.Event, err = parts.Event(); err != nil {
			return fmt.Errorf("record %d: %w", entry.Seq, err)
		}
	}
	if unknown, ok := record.Event.(*protocol.UnknownEvent); ok {
		return fmt.Errorf("record %d is a %q event, from a later release", entry.Seq, unknown.Type)
	}
	s.Apply(&record)
	return nil
}

func (s *State) replayNote(entry journal.Entry) (err error) {
	data := entry.Data
	if entry.Body != nil {
		if data, err = io.ReadAll(entry.Body); err != nil {
			return err
		}
	}
	name, body, _ := bytes.Cut(data, []byte{' '})
	kind, known := notes[string(name)]
	if !known {
		return fmt.Errorf("the journal holds a %.40q note, from a later release", name)
	}
	note := reflect.New(reflect.TypeOf(kind))
	if err := json.Unmarshal(body, note.Interface()); err != nil {
		return fmt.Errorf("note %s: %w", name, err)
	}
	note.Elem().Interface().(Note).apply(s)
	return nil
}
