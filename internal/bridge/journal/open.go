package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

// DefaultSegmentSize is the default of Options.SegmentSize.
const DefaultSegmentSize = 4 << 20

// Options configure Open.
type Options struct {
	// SegmentSize is how far a segment grows past its checkpoint before
	// ShouldRoll says yes.
	SegmentSize int64
	// ReadOnly changes no file: a torn tail is ignored, and a missing journal
	// is an error that matches fs.ErrNotExist.
	ReadOnly bool
}

// Recovery is given the content of the last segment, in order.
type Recovery interface {
	// Restore takes the checkpoint, and may keep it. It is not called for a
	// journal that has never been rolled.
	Restore(checkpoint []byte) error
	// Replay takes each record and note committed since.
	Replay(Entry) error
}

// Open opens the journal in dir, or creates one. What it gives to r, which may
// be nil, is durable. An existing journal opens on a full volume. Damage in the
// last segment or a missing segment gives a *DamageError and changes no file.
//
// The caller must keep other writers away, with disk.Lock.
func Open(fsys disk.FS, dir string, opts Options, r Recovery) (*Journal, error) {
	if opts.SegmentSize <= 0 {
		opts.SegmentSize = DefaultSegmentSize
	}
	j := &Journal{fsys: fsys, dir: dir, opts: opts, changed: make(chan struct{})}
	if err := j.open(r); err != nil {
		_ = j.Close()
		return nil, err
	}
	j.first.Store(j.segments[0].first)
	j.last.Store(j.enc.pos.next - 1)
	return j, nil
}

func (j *Journal) open(r Recovery) error {
	if !j.opts.ReadOnly {
		if err := j.fsys.MkdirAll(j.dir); err != nil {
			return err
		}
	}
	l, err := list(j.fsys, j.dir)
	switch {
	case err != nil:
		return err
	case l.gap != nil:
		return l.gap
	case len(l.segments) == 0 && j.opts.ReadOnly:
		return errNoJournal(j.dir)
	case len(l.segments) == 0:
		return j.startSegment(segmentID{index: 1, first: 1}, nil, 0)
	}
	j.segments = l.segments
	s, err := j.resume()
	if err != nil {
		return err
	}
	if j.opts.ReadOnly {
		err = j.makeReadOnly(s)
	} else {
		err = j.repair(s, l.temps)
	}
	if err != nil {
		return err
	}
	return j.replay(s, r)
}

func errNoJournal(dir string) error { return fmt.Errorf("no journal in %s: %w", dir, fs.ErrNotExist) }

// resume places the encoder after the last whole commit and its mark.
func (j *Journal) resume() (*segmentScan, error) {
	flag := os.O_RDWR
	if j.opts.ReadOnly {
		flag = os.O_RDONLY
	}
	seg := j.active()
	file, err := j.fsys.OpenFile(seg.name, flag)
	if err != nil {
		return nil, err
	}
	j.enc = encoder{file: file, buf: make([]byte, 0, writeBufferSize)}
	s, err := scanSegment(file, seg)
	if err != nil {
		return nil, err
	}
	j.enc.salt, j.enc.chain = s.salt, s.chain
	j.enc.pos, j.enc.bufOffset = s.committed, s.committed.offset
	j.enc.seekPoints, j.enc.allocated = s.seekPoints, s.size
	j.enc.control(kindMark, s.salt)
	seg.end, seg.seekPoints = j.enc.pos, s.seekPoints
	j.repaired = s.tornTo - s.tornFrom
	return s, nil
}

// makeReadOnly refuses all writing. It first flushes a last commit that a killed
// writer may have left in the page cache, which changes nothing in the file.
func (j *Journal) makeReadOnly(s *segmentScan) error {
	j.enc.err = ErrReadOnly
	if s.synced < s.committed.offset {
		if err := s.file.Sync(); !errors.Is(err, syscall.EROFS) {
			return err
		}
	}
	return nil
}

// repair clears away what a crash left unfinished, and syncs the rest.
func (j *Journal) repair(s *segmentScan, temps []string) error {
	for _, name := range temps {
		if err := j.fsys.Remove(name); err != nil {
			return err
		}
	}
	if err := j.fsys.SyncDir(j.dir); err != nil {
		return err
	}
	if err := j.erase(s.tornFrom, s.tornTo); err != nil {
		return err
	}
	if err := disk.Resync(s.file, s.synced, max(s.tornFrom, s.committed.offset)); err != nil {
		return err
	}
	j.enc.writeMarkEarly()
	return nil
}

// erase overwrites a torn tail with zeros. Truncating would give up the reserve,
// so that is only for a full volume that can't overwrite in place.
func (j *Journal) erase(from, to int64) error {
	zeros := make([]byte, min(to-from, writeBufferSize))
	for offset := from; offset < to; offset += int64(len(zeros)) {
		_, err := j.enc.file.WriteAt(zeros[:min(to-offset, int64(len(zeros)))], offset)
		if disk.IsFull(err) {
			j.enc.allocated = from
			return j.enc.file.Truncate(from)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) replay(s *segmentScan, r Recovery) error {
	return s.visit(func(k kind, e Entry) error {
		if k == kindCheckpoint {
			j.checkpointSize = e.Size
		}
		if r == nil {
			return nil
		}
		if k != kindCheckpoint {
			return r.Replay(e)
		}
		checkpoint := make([]byte, e.Size)
		copy(checkpoint, e.Data)
		if e.Body != nil {
			if _, err := io.ReadFull(e.Body, checkpoint); err != nil {
				return err
			}
		}
		return r.Restore(checkpoint)
	})
}
