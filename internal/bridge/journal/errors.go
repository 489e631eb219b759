package journal

import (
	"errors"
	"fmt"
)

var (
	// ErrTrimmed means that the record asked for is no longer retained.
	ErrTrimmed = errors.New("record has been trimmed from the journal")
	// ErrFuture means that the position asked for is past the last record.
	ErrFuture = errors.New("position is past the end of the journal")
	// ErrVersion means that a later release wrote the journal.
	ErrVersion = errors.New("unknown journal format")
	// ErrTooLarge means that an entry exceeds MaxEntrySize.
	ErrTooLarge = errors.New("journal entry is too large")
	// ErrReadOnly means that the journal was opened with Options.ReadOnly.
	ErrReadOnly = errors.New("journal is read-only")
	// ErrClosed means that the journal or the reader has been closed.
	ErrClosed = errors.New("journal is closed")
)

// DamageError means that bytes which were once synced are missing or changed.
type DamageError struct {
	Segment string // the file's name in the disk.FS
	Offset  int64
	Reason  string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("journal segment %s is damaged at offset %d: %s", e.Segment, e.Offset, e.Reason)
}
