package journal

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	// InlineLimit is the size of the largest entry that is read into memory.
	InlineLimit = 1 << 20
	// MaxEntrySize is the size of the largest record, note or checkpoint.
	MaxEntrySize = 128 << 20
	// EntryOverhead is what an entry takes on disk beyond its data.
	EntryOverhead = tagSize + crcSize

	magic      = "PIJOURNL"
	version    = 1
	headerSize = 40

	tagSize     = 4
	crcSize     = 4
	lengthBits  = 28
	controlSize = EntryOverhead + 8 // a commit, mark or seal
)

type kind uint32

const (
	kindRecord kind = iota + 1
	kindNote
	kindCheckpoint
	kindCommit
	kindMark
	kindSeal
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

func makeTag(k kind, length int64) uint32 { return uint32(k)<<lengthBits | uint32(length) }

func splitTag(tag uint32) (kind, int64) {
	return kind(tag >> lengthBits), int64(tag & (1<<lengthBits - 1))
}

// position is a place between two entries of a segment.
type position struct {
	offset int64
	next   uint64 // the number of the first record after it
}

// seed returns the value from which the checksum of an entry at p starts.
func (p position) seed(salt uint64, k kind) uint32 {
	if k >= kindMark {
		p.next = 0 // marks must be recognisable beyond damage, where the count is lost
	}
	return uint32(salt + uint64(p.offset) + p.next*0x9E3779B1)
}

func (p *position) advance(k kind, length int64) {
	p.offset += EntryOverhead + length
	if k == kindRecord {
		p.next++
	}
}

func extendChain(chain uint64, crc uint32) uint64 { return (chain ^ uint64(crc)) * 0x100000001B3 }

// appendControl appends a commit, mark or seal that is to be stored at p.
func appendControl(buf []byte, p position, salt uint64, k kind, value uint64) []byte {
	start := len(buf)
	buf = le.AppendUint64(le.AppendUint32(buf, makeTag(k, 8)), value)
	return le.AppendUint32(buf, crc32.Update(p.seed(salt, k), castagnoli, buf[start:]))
}

func newSalt() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // never fails
	return le.Uint64(b[:])
}

func appendHeader(buf []byte, id segmentID, salt uint64) []byte {
	start := len(buf)
	buf = le.AppendUint32(append(buf, magic...), version)
	buf = le.AppendUint64(le.AppendUint64(le.AppendUint64(buf, id.index), id.first), salt)
	return le.AppendUint32(buf, crc32.Checksum(buf[start:], castagnoli))
}

// readHeader checks that r is the segment that its name says, and returns its salt.
func readHeader(r io.ReaderAt, name string, id segmentID) (uint64, error) {
	h := make([]byte, headerSize)
	if n, err := r.ReadAt(h, 0); n < len(h) && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if string(h[:8]) != magic || crc32.Checksum(h[:36], castagnoli) != le.Uint32(h[36:]) {
		return 0, &DamageError{Segment: name, Reason: "bad header"}
	}
	if v := le.Uint32(h[8:]); v != version {
		return 0, fmt.Errorf("%w: %s has version %d; use the release that wrote it", ErrVersion, name, v)
	}
	if le.Uint64(h[12:]) != id.index || le.Uint64(h[20:]) != id.first {
		return 0, &DamageError{Segment: name, Reason: "the header is that of another segment"}
	}
	return le.Uint64(h[28:]), nil
}
