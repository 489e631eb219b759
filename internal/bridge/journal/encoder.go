package journal

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

const writeBufferSize = 256 << 10

// encoder writes entries to one segment through a buffer of fixed size. Its
// first error stops all further writing.
type encoder struct {
	file       disk.File
	salt       uint64
	chain      uint64
	pos        position // after the last entry, which may still be in buf
	buf        []byte
	bufOffset  int64 // where buf belongs in the file
	allocated  int64
	seekPoints seekPoints
	err        error
}

// add writes an entry made of parts.
func (e *encoder) add(k kind, parts ...[]byte) {
	var size int64
	for _, part := range parts {
		size += int64(len(part))
	}
	crc := e.begin(k, size)
	for _, part := range parts {
		crc = crc32.Update(crc, castagnoli, part)
		e.makeRoom(len(part))
		if len(part) > cap(e.buf) {
			e.write(part)
		} else {
			e.buf = append(e.buf, part...)
		}
	}
	e.finish(k, size, crc)
}

// addFrom writes a record of the next size bytes of r.
func (e *encoder) addFrom(size int64, r io.Reader) {
	crc := e.begin(kindRecord, size)
	for left := size; left > 0 && e.err == nil; {
		e.makeRoom(1)
		start := len(e.buf)
		e.buf = e.buf[:start+int(min(left, int64(cap(e.buf)-start)))]
		if _, err := io.ReadFull(r, e.buf[start:]); err != nil {
			e.fail(fmt.Errorf("read a record of %d bytes: %w", size, err))
		}
		crc = crc32.Update(crc, castagnoli, e.buf[start:])
		left -= int64(len(e.buf) - start)
	}
	e.finish(kindRecord, size, crc)
}

// begin writes an entry's tag and returns its checksum so far.
func (e *encoder) begin(k kind, size int64) uint32 {
	if size < 0 || size > MaxEntrySize {
		e.fail(fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, MaxEntrySize))
	}
	e.makeRoom(tagSize)
	e.buf = le.AppendUint32(e.buf, makeTag(k, size))
	return crc32.Update(e.pos.seed(e.salt, k), castagnoli, e.buf[len(e.buf)-tagSize:])
}

func (e *encoder) finish(k kind, size int64, crc uint32) {
	e.makeRoom(crcSize)
	e.buf = le.AppendUint32(e.buf, crc)
	e.chain = extendChain(e.chain, crc)
	e.seekPoints.note(e.pos)
	e.pos.advance(k, size)
}

func (e *encoder) control(k kind, value uint64) {
	e.makeRoom(controlSize)
	e.buf = appendControl(e.buf, e.pos, e.salt, k, value)
	e.pos.offset += controlSize
}

// sync makes durable all that has been added.
func (e *encoder) sync() error {
	e.flush()
	if e.err == nil {
		e.err = e.file.Sync()
	}
	return e.err
}

// writeMarkEarly writes the mark that is alone in the buffer. It stays there to be
// written again with the next commit, so a failure here loses nothing.
func (e *encoder) writeMarkEarly() {
	_, _ = e.file.WriteAt(e.buf, e.bufOffset)
}

func (e *encoder) makeRoom(n int) {
	if len(e.buf)+n > cap(e.buf) {
		e.flush()
	}
}

func (e *encoder) flush() {
	e.write(e.buf)
	e.buf = e.buf[:0]
}

func (e *encoder) write(p []byte) {
	if e.err != nil || len(p) == 0 {
		return
	}
	_, e.err = e.file.WriteAt(p, e.bufOffset)
	e.bufOffset += int64(len(p))
	e.allocated = max(e.allocated, e.bufOffset)
}

func (e *encoder) fail(err error) { e.err = cmp.Or(e.err, err) }

// reserve allocates n bytes past the last entry, and what it takes to commit
// them. It takes slack more if it can, since growing the file slows the next sync.
func (e *encoder) reserve(n, slack int64) error {
	need := e.pos.offset + n + 2*controlSize
	if need <= e.allocated {
		return nil
	}
	var err error
	for _, more := range []int64{slack, min(slack, tightSlack), 0} {
		err = e.file.Allocate(need + more)
		if err == nil {
			e.allocated = need + more
		}
		if !disk.IsFull(err) {
			break
		}
	}
	return err
}
