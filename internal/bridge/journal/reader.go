package journal

import (
	"io"
	"os"
	"sort"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

// Reader pulls synced records from the journal's files. It belongs to one
// goroutine, which must Close it. It never holds up the writer or trimming.
type Reader struct {
	journal *Journal
	want    uint64
	seg     *segment // nil until there is something to read
	end     uint64   // seg is known to hold the records below this
	dec     decoder
	closed  bool
}

// NewReader returns a reader whose first record is after+1. It fails with
// ErrTrimmed if that record is gone, and with ErrFuture if after exceeds Last.
func (j *Journal) NewReader(after uint64) (*Reader, error) {
	if after > j.Last() {
		return nil, ErrFuture
	}
	if err := j.reachable(after + 1); err != nil {
		return nil, err
	}
	return &Reader{journal: j, want: after + 1}, nil
}

func (j *Journal) reachable(seq uint64) error {
	switch {
	case j.closed.Load():
		return ErrClosed
	case seq < j.First():
		return ErrTrimmed
	}
	return nil
}

// Next returns the next record. It returns io.EOF when it has caught up, and may
// be called again later. Other errors are ErrTrimmed, ErrClosed, a *DamageError
// or the disk's own. A record's Body can fail in the same ways.
func (r *Reader) Next() (Entry, error) {
	var e Entry
	if err := r.next(&e); err != nil {
		r.dec.release()
		return Entry{}, err
	}
	return e, nil
}

func (r *Reader) next(e *Entry) error {
	if r.closed {
		return ErrClosed
	}
	if err := r.journal.reachable(r.want); err != nil {
		return err
	}
	if r.want >= r.end {
		if err := r.advance(); err != nil {
			return err
		}
	}
	for {
		k, length, err := r.dec.peek()
		if err != nil {
			return err
		}
		if k != kindRecord || r.dec.pos.next < r.want {
			r.dec.skip(k, length)
			continue
		}
		if _, err := r.dec.take(k, length, e); err != nil {
			return err
		}
		r.want++
		return nil
	}
}

// advance extends the decoder's reach to the wanted record.
func (r *Reader) advance() error {
	if r.want > r.journal.Last() {
		return io.EOF
	}
	// The buffer may end with the place of a mark that had not been written yet.
	r.dec.release()
	moved, err := r.locate()
	if err != nil || !moved {
		return err
	}
	r.dec.salt, err = readHeader(r.dec.file, r.seg.name, r.seg.segmentID)
	if err != nil {
		r.journal.mu.Lock()
		defer r.journal.mu.Unlock()
		r.leave()
	}
	return err
}

// locate finds the wanted record's segment, and reports whether it is another.
func (r *Reader) locate() (moved bool, err error) {
	j := r.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.reachable(r.want); err != nil {
		return false, err
	}
	seg := j.segments[sort.Search(len(j.segments), func(i int) bool { return j.segments[i].end.next > r.want })]
	moved = seg != r.seg
	if moved {
		r.leave()
		if seg.shared == nil {
			if seg.shared, err = j.fsys.OpenFile(seg.name, os.O_RDONLY); err != nil {
				return false, err
			}
		}
		seg.readers++
		r.seg = seg
		r.dec = decoder{file: sharedFile{seg.shared, j, seg.first}, name: seg.name, pos: seg.seek(r.want)}
	}
	r.end, r.dec.limit = seg.end.next, seg.end.offset
	return moved, nil
}

// leave lets go of the current segment. The caller holds Journal.mu.
func (r *Reader) leave() {
	r.dec.release()
	if r.seg != nil {
		r.seg.readers--
		if r.seg.readers == 0 {
			_ = r.seg.closeShared() // it was only read
		}
	}
	r.seg, r.end = nil, 0
}

// Close frees what the reader holds.
func (r *Reader) Close() {
	r.journal.mu.Lock()
	defer r.journal.mu.Unlock()
	r.leave()
	r.closed = true
}

func (s *segment) closeShared() error {
	file := s.shared
	if file == nil {
		return nil
	}
	s.shared = nil
	return file.Close()
}

// sharedFile names the cause when the file is closed under a reader.
type sharedFile struct {
	file    disk.File
	journal *Journal
	first   uint64
}

func (f sharedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	if err != nil {
		if cause := f.journal.reachable(f.first); cause != nil {
			return n, cause
		}
	}
	return n, err
}
