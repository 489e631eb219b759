package journal

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

const (
	// maxSlack is the most that Reserve and Roll allocate beyond what is asked.
	maxSlack = 1 << 20
	// tightSlack is for a volume that lacks maxSlack. With none, each record would cost an allocation that
	// fails, which takes ext4 milliseconds.
	tightSlack = 32 << 10
)

// Journal is an open journal. First, Last, Changed, NewReader, Segments, Size
// and Repaired are safe in any goroutine. The other methods belong to one writer.
//
// An error in appending or committing is sticky: Commit returns it from then on,
// and nothing more reaches readers until the journal is opened again.
type Journal struct {
	fsys     disk.FS
	dir      string
	opts     Options
	repaired int64

	enc            encoder
	checkpointSize int64

	first, last atomic.Uint64
	closed      atomic.Bool

	// Only the writer changes segments and their ends, so it reads them unlocked.
	mu       sync.Mutex
	segments []*segment
	changed  chan struct{}
}

func (j *Journal) active() *segment { return j.segments[len(j.segments)-1] }

// Repaired returns the size of the torn tail that Open found.
func (j *Journal) Repaired() int64 { return j.repaired }

// Next returns the number that the next record will get.
func (j *Journal) Next() uint64 { return j.enc.pos.next }

// Append adds a record made of parts to the pending commit and returns its
// number. It does not keep the parts.
func (j *Journal) Append(parts ...[]byte) uint64 {
	j.enc.add(kindRecord, parts...)
	return j.Next() - 1
}

// AppendFrom is Append for a record of the next size bytes of r, which are never
// in memory together. A reader that fails or ends early is a sticky error.
func (j *Journal) AppendFrom(size int64, r io.Reader) uint64 {
	j.enc.addFrom(size, r)
	return j.Next() - 1
}

// Note adds a note to the pending commit.
func (j *Journal) Note(data []byte) { j.enc.add(kindNote, data) }

// Pending returns the bytes added since the last commit, overhead included.
func (j *Journal) Pending() int64 { return j.enc.pos.offset - j.active().end.offset }

// Commit makes the pending entries durable, as one, and then shows the records
// to readers. If it fails, the next Open may find either all of them or none.
func (j *Journal) Commit() error {
	if j.enc.err != nil || j.Pending() == 0 {
		return j.enc.err
	}
	j.enc.control(kindCommit, j.enc.chain)
	if err := j.enc.sync(); err != nil {
		return err
	}
	j.enc.control(kindMark, j.enc.salt)

	j.mu.Lock()
	seg := j.active()
	seg.end, seg.seekPoints = j.enc.pos, j.enc.seekPoints
	j.last.Store(seg.end.next - 1)
	close(j.changed)
	j.changed = make(chan struct{})
	j.mu.Unlock()

	j.enc.writeMarkEarly()
	return nil
}

// Reserve makes sure that a commit of n bytes more than are pending needs no free
// space. An error that satisfies disk.IsFull leaves the journal as it was.
func (j *Journal) Reserve(n int64) error {
	if j.enc.err != nil {
		return j.enc.err
	}
	return j.enc.reserve(n, j.slack())
}

func (j *Journal) slack() int64 { return min(j.opts.SegmentSize, maxSlack) }

// Segments describes the retained segments, oldest first, as of the last commit.
func (j *Journal) Segments() []Segment {
	j.mu.Lock()
	defer j.mu.Unlock()
	segments := make([]Segment, len(j.segments))
	for i, s := range j.segments {
		segments[i] = Segment{First: s.first, Last: s.end.next - 1, Size: s.end.offset}
	}
	return segments
}

// Size returns the bytes that the retained commits take, without the reserve.
func (j *Journal) Size() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.active().base + j.active().end.offset - j.segments[0].base
}

// First returns the number of the oldest retained record, or Last()+1 if there is none.
func (j *Journal) First() uint64 { return j.first.Load() }

// Last returns the number of the newest synced record, or 0 if there never was one.
func (j *Journal) Last() uint64 { return j.last.Load() }

// Changed returns a channel that is closed at the next commit, or at Close. To
// miss no record, take it before the call to Reader.Next that returns io.EOF.
func (j *Journal) Changed() <-chan struct{} {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.changed
}

// Close drops the pending entries and ends all readers with ErrClosed.
func (j *Journal) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed.Swap(true) {
		return nil
	}
	close(j.changed)
	j.enc.err = ErrClosed
	var errs []error
	for _, s := range j.segments {
		errs = append(errs, s.closeShared())
	}
	if j.enc.file != nil {
		errs = append(errs, j.enc.file.Close())
	}
	return errors.Join(errs...)
}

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
