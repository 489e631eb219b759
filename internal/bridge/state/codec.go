package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"reflect"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
)

// Note is a change of state that clients have no use for, or must not see. It is stored as its name, a
// space and its JSON.
type Note interface {
	apply(*State)
}

var (
	noteTypes = map[string]reflect.Type{}
	noteNames = map[reflect.Type]string{}
)

// register gives notes the names that they are stored under.
func register(notes map[string]Note) {
	for name, note := range notes {
		t := reflect.TypeOf(note)
		noteTypes[name], noteNames[t] = t, name
	}
}

// Note folds a note into the state and returns it as the journal stores it.
func (s *State) Note(note Note) ([]byte, error) {
	name, known := noteNames[reflect.TypeOf(note)]
	if !known {
		return nil, fmt.Errorf("note %T is not registered", note)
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
	data := entry.Data
	if entry.Body != nil {
		var err error
		if data, err = readUnlessFrame(entry); err != nil {
			return err
		}
	}
	switch {
	case entry.Seq == 0:
		return s.replayNote(data)
	case !isEvent(data):
		s.Apply(&protocol.Record{Seq: entry.Seq})
		return nil
	}
	var record protocol.Record
	if err := record.UnmarshalJSON(data); err != nil {
		return fmt.Errorf("record %d: %w", entry.Seq, err)
	}
	if unknown, ok := record.Event.(*protocol.UnknownEvent); ok {
		return fmt.Errorf("record %d is a %q event, from a later release", entry.Seq, unknown.Type)
	}
	s.Apply(&record)
	return nil
}

// readUnlessFrame reads a large entry whole only if the fold needs it.
func readUnlessFrame(entry journal.Entry) ([]byte, error) {
	head := make([]byte, 512)
	if _, err := io.ReadFull(entry.Body, head); err != nil || entry.Seq != 0 && !isEvent(head) {
		return head, err
	}
	return io.ReadAll(io.MultiReader(bytes.NewReader(head), entry.Body))
}

// isEvent relies on "kind" standing before any text that a client or Pi chose.
func isEvent(record []byte) bool {
	_, kind, _ := bytes.Cut(record, []byte(`"kind":"`))
	return bytes.HasPrefix(kind, []byte(protocol.KindEvent))
}

func (s *State) replayNote(data []byte) error {
	name, body, _ := bytes.Cut(data, []byte{' '})
	t, known := noteTypes[string(name)]
	if !known {
		return fmt.Errorf("the journal holds a %.40q note, from a later release", name)
	}
	note := reflect.New(t)
	if err := json.Unmarshal(body, note.Interface()); err != nil {
		return fmt.Errorf("note %s: %w", name, err)
	}
	note.Elem().Interface().(Note).apply(s)
	return nil
}
