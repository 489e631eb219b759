package journal

import (
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
	"sync"
)

// readBufferSize is what a reader holds unless its current entry is larger.
const readBufferSize = 32 << 10

// readBuffers[i] holds buffers of 1<<i bytes and an entry's overhead.
var readBuffers [21]sync.Pool

// Entry is a record or a note. Data and Body are valid until the call that
// gives the next entry.
type Entry struct {
	// Seq is the record's number, or 0 for a note.
	Seq  uint64
	Size int64
	// Data is nil when Size exceeds InlineLimit.
	Data []byte
	// Body is set instead of Data for a large entry, whose checksum has been
	// verified all the same. It is an *io.SectionReader.
	Body io.Reader
}

// decoder reads the entries of one segment, no further than limit.
type decoder struct {
	file  io.ReaderAt
	name  string
	salt  uint64
	pos   position
	limit int64

	buf    *[]byte
	window []byte // the part of buf that holds the bytes from pos on
}

// peek returns the kind and length of the next entry, which are not yet verified.
func (d *decoder) peek() (kind, int64, error) {
	if err := d.fill(tagSize); err != nil {
		return 0, 0, err
	}
	k, length := splitTag(le.Uint32(d.window))
	if k < kindRecord || k > kindSeal || length > MaxEntrySize || (k >= kindCommit && length != 8) {
		return 0, 0, d.damage("no entry starts here")
	}
	if d.pos.offset+EntryOverhead+length > d.limit {
		return 0, 0, d.cutShort()
	}
	return k, length, nil
}

// skip passes the entry that peek saw. If its tag was damaged, the next entry
// that is taken fails its checksum.
func (d *decoder) skip(k kind, length int64) {
	d.window = d.window[min(EntryOverhead+length, int64(len(d.window))):]
	d.pos.advance(k, length)
}

// take verifies the entry that peek saw, puts it in e and returns its checksum.
func (d *decoder) take(k kind, length int64, e *Entry) (uint32, error) {
	*e = Entry{Size: length}
	if k == kindRecord {
		e.Seq = d.pos.next
	}
	var got, want uint32
	if length > InlineLimit {
		var err error
		if got, want, err = d.checksumLarge(k, length); err != nil {
			return 0, err
		}
		e.Body = io.NewSectionReader(d.file, d.pos.offset+tagSize, length)
	} else {
		end := tagSize + int(length)
		if err := d.fill(end + crcSize); err != nil {
			return 0, err
		}
		got = crc32.Update(d.pos.seed(d.salt, k), castagnoli, d.window[:end])
		want = le.Uint32(d.window[end:])
		e.Data = d.window[tagSize:end:end]
	}
	if got != want {
		return 0, d.damage("checksum mismatch")
	}
	d.skip(k, length)
	return got, nil
}

func (d *decoder) checksumLarge(k kind, length int64) (got, want uint32, err error) {
	d.release()
	buf := borrowBuffer(4 * readBufferSize)
	defer returnBuffer(buf)
	got = d.pos.seed(d.salt, k)
	offset, end := d.pos.offset, d.pos.offset+tagSize+length
	for offset < end {
		chunk := (*buf)[:min(int64(len(*buf)), end-offset)]
		if _, err := d.readAtLeast(chunk, offset, len(chunk)); err != nil {
			return 0, 0, err
		}
		got = crc32.Update(got, castagnoli, chunk)
		offset += int64(len(chunk))
	}
	_, err = d.readAtLeast((*buf)[:crcSize], end, crcSize)
	return got, le.Uint32(*buf), err
}

// fill makes the window at least n bytes long.
func (d *decoder) fill(n int) error {
	if len(d.window) >= n {
		return nil
	}
	d.release()
	if d.pos.offset+int64(n) > d.limit {
		return d.cutShort()
	}
	d.buf = borrowBuffer(n)
	buf := (*d.buf)[:min(int64(len(*d.buf)), d.limit-d.pos.offset)]
	got, err := d.readAtLeast(buf, d.pos.offset, n)
	d.window = buf[:got]
	return err
}

func (d *decoder) readAtLeast(buf []byte, offset int64, n int) (int, error) {
	got, err := d.file.ReadAt(buf, offset)
	switch {
	case got >= n:
		return got, nil
	case errors.Is(err, io.EOF):
		return 0, d.cutShort()
	}
	return 0, err
}

// release gives up the buffer. The decoder stays usable.
func (d *decoder) release() {
	if d.buf != nil {
		returnBuffer(d.buf)
		d.buf, d.window = nil, nil
	}
}

func (d *decoder) cutShort() error { return d.damage("the entry is cut short") }

func (d *decoder) damage(reason string) *DamageError {
	return &DamageError{Segment: d.name, Offset: d.pos.offset, Reason: reason}
}

func sizeClass(n int) int { return bits.Len(uint(max(n-EntryOverhead, readBufferSize) - 1)) }

func borrowBuffer(n int) *[]byte {
	class := sizeClass(n)
	if buf, ok := readBuffers[class].Get().(*[]byte); ok {
		return buf
	}
	return new(make([]byte, 1<<class+EntryOverhead))
}

func returnBuffer(buf *[]byte) { readBuffers[sizeClass(len(*buf))].Put(buf) }
