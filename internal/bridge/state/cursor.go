package state

import (
	"strconv"
	"strings"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Epoch is the random name of one run of the bridge, which wrote the records from FirstSeq until the
// next epoch. A restored volume reuses sequence numbers, but never an epoch.
type Epoch struct {
	Name     string `json:"name"`
	FirstSeq uint64 `json:"firstSeq"`
}

// Cursor returns the cursor of a record, or for 0 the one before all records.
func (s *State) Cursor(seq uint64) protocol.Cursor {
	return protocol.Cursor(s.Bridge.ID + "." + s.epochOf(seq) + "." + strconv.FormatUint(seq, 10))
}

// epochOf gives the oldest epoch for a record that is older still.
func (s *State) epochOf(seq uint64) string {
	i := len(s.Epochs) - 1
	for i > 0 && s.Epochs[i].FirstSeq > seq {
		i--
	}
	return s.Epochs[i].Name
}

// Locate returns the record that a cursor names. oldest is the lowest that the journal can start after.
// With CodeCursorTrimmed the number is still returned, but could not be checked against its epoch.
func (s *State) Locate(cursor protocol.Cursor, oldest uint64) (uint64, error) {
	id, rest, _ := strings.Cut(string(cursor), ".")
	epoch, digits, _ := strings.Cut(rest, ".")
	seq, err := strconv.ParseUint(digits, 10, 64)
	switch {
	case err != nil || id == "" || epoch == "":
		return 0, protocol.Errorf(protocol.CodeBadRequest, "%.80q is not a cursor; pass one as the bridge gave it", cursor)
	case id != s.Bridge.ID:
		return 0, protocol.Errorf(protocol.CodeCursorForeign, "the cursor is from bridge %.40q and this is bridge %q; attach without a cursor", id, s.Bridge.ID)
	case seq < oldest:
		return seq, protocol.Errorf(protocol.CodeCursorTrimmed, "records %d to %d have been trimmed; attach after %q for the rest", seq+1, oldest, protocol.AfterFirst)
	case epoch != s.epochOf(seq):
		return 0, protocol.Errorf(protocol.CodeCursorDiverged,
			"this volume never held the cursor's record %d, as happens after a restore; attach without a cursor and read the history again", seq)
	case seq > s.Seq:
		return 0, protocol.Errorf(protocol.CodeCursorFuture, "the cursor names record %d and the journal ends at %d", seq, s.Seq)
	}
	return seq, nil
}
