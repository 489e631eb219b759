package journal

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

// segmentScan is what reading a whole segment shows.
type segmentScan struct {
	seg  *segment
	file disk.File
	size int64
	salt uint64

	committed  position // after the last whole commit; zero if there is none
	chain      uint64   // as of committed
	synced     int64    // offset of the last mark that was reached
	sealed     bool
	seekPoints seekPoints
	stop       *DamageError // why the entries end

	tornFrom, tornTo int64
}

// scanSegment checks a segment, which is the journal's last unless its end is
// known. With a *DamageError, the result still tells what precedes the damage.
func scanSegment(file disk.File, seg *segment) (*segmentScan, error) {
	s := &segmentScan{seg: seg, file: file}
	var err error
	if s.size, err = file.Size(); err != nil {
		return s, err
	}
	if s.salt, err = readHeader(file, seg.name, seg.segmentID); err != nil {
		return s, err
	}
	if err := s.walk(s.size); err != nil {
		return s, err
	}
	if seg.end.offset == 0 {
		return s, s.classifyTail()
	}
	if s.committed.offset+controlSize != seg.end.offset || s.committed.next != seg.end.next {
		return s, s.stop
	}
	return s, nil
}

func (s *segmentScan) decoder(limit int64) *decoder {
	return &decoder{file: s.file, name: s.seg.name, salt: s.salt, pos: s.seg.start(), limit: limit}
}

// walk follows the entries for as long as they are valid.
func (s *segmentScan) walk(limit int64) error {
	d := s.decoder(limit)
	defer d.release()
	s.seekPoints = nil
	err := s.follow(d)
	if !errors.As(err, &s.stop) {
		return err
	}
	s.seekPoints = slices.DeleteFunc(s.seekPoints, func(p position) bool { return p.offset >= s.committed.offset })
	return nil
}

func (s *segmentScan) follow(d *decoder) error {
	var e Entry
	for chain := s.salt; ; {
		at := d.pos
		k, length, err := d.peek()
		if err != nil {
			return err
		}
		if (k >= kindMark) != (at == s.committed) || (k == kindCheckpoint && at != s.seg.start()) {
			return d.damage("the entry is out of place")
		}
		crc, err := d.take(k, length, &e)
		if err != nil {
			return err
		}
		switch k {
		case kindRecord, kindNote, kindCheckpoint:
			chain = extendChain(chain, crc)
			s.seekPoints.note(at)
		case kindCommit:
			if le.Uint64(e.Data) != chain {
				d.pos = at
				return d.damage("the commit is not that of the entries before it")
			}
			s.committed, s.chain = d.pos, chain
		case kindMark, kindSeal:
			s.synced, s.sealed = at.offset, k == kindSeal
		}
	}
}

// classifyTail decides whether what follows the last commit is torn or damaged.
func (s *segmentScan) classifyTail() error {
	if s.committed.offset == 0 {
		return s.stop // the first commit was synced before the file got its name
	}
	if s.sealed {
		return &DamageError{Segment: s.seg.name, Offset: s.synced, Reason: "the segment after it is missing"}
	}
	mark, used, err := s.searchTail(s.stop.Offset)
	if err != nil {
		return err
	}
	if mark > 0 {
		// When a live journal is inspected, the entry may have been written since.
		if err := s.walk(mark + controlSize); err != nil {
			return err
		}
		if s.synced != mark {
			return s.stop
		}
		return nil
	}
	s.tornFrom = s.committed.offset
	if s.synced == s.committed.offset {
		s.tornFrom += controlSize
	}
	s.tornTo = max(used, s.tornFrom)
	return nil
}

// searchTail returns the offset of the first valid mark from offset on. If there
// is none it returns 0, and the offset from which the file holds only zeros.
func (s *segmentScan) searchTail(offset int64) (mark, used int64, err error) {
	const step = 4 * readBufferSize
	buf := make([]byte, step+controlSize) // reads overlap, for a mark that straddles two
	for used = offset; offset < s.size; offset += step {
		n, err := s.file.ReadAt(buf, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, 0, err
		}
		chunk := buf[:n]
		if bytes.Count(chunk, []byte{0}) == n {
			continue
		}
		if mark := s.findMark(chunk, offset); mark > 0 {
			return mark, 0, nil
		}
		used = offset + int64(len(bytes.TrimRight(chunk, "\x00")))
	}
	return 0, used, nil
}

func (s *segmentScan) findMark(chunk []byte, offset int64) int64 {
	salt := le.AppendUint64(nil, s.salt)
	for i := 0; i+controlSize <= len(chunk); i++ {
		skip := bytes.Index(chunk[i+tagSize:], salt)
		if skip < 0 {
			break
		}
		i += skip
		at := position{offset: offset + int64(i)}
		for _, k := range []kind{kindMark, kindSeal} {
			if bytes.HasPrefix(chunk[i:], appendControl(nil, at, s.salt, k, s.salt)) {
				return at.offset
			}
		}
	}
	return 0
}

// visit gives each committed checkpoint, record and note to fn.
func (s *segmentScan) visit(fn func(kind, Entry) error) error {
	d := s.decoder(s.committed.offset)
	defer d.release()
	var e Entry
	for d.pos.offset < d.limit {
		k, length, err := d.peek()
		if err != nil {
			return err
		}
		if k >= kindCommit {
			d.skip(k, length)
			continue
		}
		if _, err := d.take(k, length, &e); err != nil {
			return err
		}
		if err := fn(k, e); err != nil {
			return err
		}
	}
	return nil
}
