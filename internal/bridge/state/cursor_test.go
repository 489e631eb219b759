package state

import (
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// restored was copied at record 30 of epoch b, and went on from there as epoch c.
func restored() *State {
	return &State{Seq: 40, Bridge: protocol.Bridge{ID: "id"}, Epochs: []Epoch{{"a", 1}, {"b", 21}, {"c", 31}}}
}

func TestEachKindOfBadCursorHasItsOwnError(t *testing.T) {
	for cursor, want := range map[protocol.Cursor]protocol.Code{
		"id.a.10": "", "id.a.20": "", "id.b.21": "", "id.b.30": "", "id.c.40": "",
		"id.a.9":   protocol.CodeCursorTrimmed,
		"id.c.41":  protocol.CodeCursorFuture,
		"no.c.40":  protocol.CodeCursorForeign,
		"id.b.31":  protocol.CodeCursorDiverged,
		"id.b.500": protocol.CodeCursorDiverged,
		"id.x.25":  protocol.CodeCursorDiverged,
		"40":       protocol.CodeBadRequest,
		"id.c.-1":  protocol.CodeBadRequest,
	} {
		if _, err := restored().Locate(cursor, 10); protocol.CodeOf(err) != want {
			t.Errorf("%s gave %v, not %q", cursor, err, want)
		}
	}
}

func FuzzOnlyACursorThatWasIssuedIsLocated(f *testing.F) {
	for _, seed := range []string{"id.a.10", "id.c.040", "..", "id.c.18446744073709551616"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		s := restored()
		seq, err := s.Locate(protocol.Cursor(cursor), 10)
		if err != nil {
			if protocol.CodeOf(err) == "" {
				t.Fatalf("%q gave an error with no code: %v", cursor, err)
			}
			return
		}
		if issued := string(s.Cursor(seq)); seq < 10 || seq > s.Seq || cursor[:len("id.a.")] != issued[:len("id.a.")] {
			t.Fatalf("%q was taken for %s", cursor, issued)
		}
	})
}
