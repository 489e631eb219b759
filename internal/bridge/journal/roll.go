package journal

import (
	"errors"
	"os"
	"path"
	"slices"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

var errPending = errors.New("journal can't roll with entries pending")

// ShouldRoll reports whether the active segment has reached its size.
func (j *Journal) ShouldRoll() bool {
	return j.enc.pos.offset-j.checkpointSize >= j.opts.SegmentSize
}

// Roll starts a segment with a checkpoint, which must stand for all entries so
// far, and reserves space in it as Reserve does. Nothing may be pending. After an
// error that satisfies disk.IsFull the old segment is still active.
func (j *Journal) Roll(checkpoint []byte, reserve int64) error {
	if j.enc.err != nil {
		return j.enc.err
	}
	if j.Pending() > 0 {
		return errPending
	}
	old, seg := j.enc, j.active()
	id := segmentID{index: seg.index + 1, first: seg.end.next, base: seg.base + seg.end.offset}
	if err := j.startSegment(id, checkpoint, reserve); err != nil {
		return err
	}
	// The records are synced and nothing depends on these steps succeeding.
	mark := position{offset: seg.end.offset - controlSize}
	_, _ = old.file.WriteAt(appendControl(nil, mark, old.salt, kindSeal, old.salt), mark.offset)
	_ = old.file.Truncate(seg.end.offset)
	_ = old.file.Close()
	return nil
}

// startSegment creates a segment and makes it the active one.
func (j *Journal) startSegment(id segmentID, checkpoint []byte, reserve int64) error {
	name := path.Join(j.dir, id.fileName())
	temp := name + disk.TempSuffix
	file, err := j.fsys.OpenFile(temp, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	enc := encoder{file: file, salt: newSalt(), pos: id.start()}
	enc.chain = enc.salt
	enc.buf = appendHeader(make([]byte, 0, writeBufferSize), id, enc.salt)
	if id.index > 1 {
		enc.add(kindCheckpoint, checkpoint)
	}
	enc.control(kindCommit, enc.chain)
	enc.control(kindMark, enc.salt) // true by the time the file has its name
	if reserve > 0 {
		enc.fail(enc.reserve(reserve, j.slack()))
	}
	err = enc.sync()
	if err == nil {
		err = j.install(temp, name)
	}
	if err != nil {
		_ = file.Close()
		_ = j.fsys.Remove(temp) // or else the next Open does
		return err
	}

	j.enc, j.checkpointSize = enc, int64(len(checkpoint))
	j.mu.Lock()
	defer j.mu.Unlock()
	if n := len(j.segments); n > 1 {
		j.segments[n-2].seekPoints = nil // so that memory does not grow with the journal
	}
	j.segments = append(j.segments, &segment{segmentID: id, name: name, end: enc.pos})
	return nil
}

// install gives a new segment its name. Once that may have happened the old
// segment must never grow again, so a failure is sticky.
func (j *Journal) install(temp, name string) error {
	err := j.fsys.Rename(temp, name)
	if disk.IsFull(err) {
		return err
	}
	if err == nil {
		err = j.fsys.SyncDir(j.dir)
	}
	j.enc.fail(err)
	return err
}

// TrimThrough removes the segments that hold no record above seq, except the
// active one. Readers that still need them get ErrTrimmed.
func (j *Journal) TrimThrough(seq uint64) error {
	for j.enc.err == nil && len(j.segments) > 1 && j.segments[0].end.next-1 <= seq {
		if err := j.removeOldest(); err != nil {
			return err
		}
		// One at a time, or a power cut could keep a later removal only and leave a gap.
		j.enc.fail(j.fsys.SyncDir(j.dir))
	}
	return j.enc.err
}

func (j *Journal) removeOldest() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	seg := j.segments[0]
	if err := j.fsys.Remove(seg.name); err != nil {
		return err
	}
	j.segments = slices.Delete(j.segments, 0, 1)
	j.first.Store(j.segments[0].first)
	return seg.closeShared()
}
