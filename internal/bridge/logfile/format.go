package logfile

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	magic   = "PILOGFIL"
	version = 1

	fixedSize  = 20
	slotSize   = 12
	headerSize = fixedSize + 2*slotSize
	prefixSize = 8

	// MaxEntrySize is the size of the largest entry.
	MaxEntrySize = 256 << 20
)

var (
	// ErrVersion means that a later release wrote the file.
	ErrVersion = errors.New("unknown log file format")
	// ErrTooLarge means that an entry exceeds MaxEntrySize.
	ErrTooLarge = errors.New("log entry is too large")
	// ErrReadOnly means that the file was opened with OpenReadOnly.
	ErrReadOnly = errors.New("log file is read-only")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

// DamageError means that bytes which were once synced are no longer intact.
type DamageError struct {
	Name   string
	Offset int64
	Reason string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("log file %s is damaged at offset %d: %s", e.Name, e.Offset, e.Reason)
}

func newHeader() []byte {
	h := le.AppendUint32([]byte(magic), version)
	h = append(h, 0, 0, 0, 0)
	_, _ = rand.Read(h[12:]) // never fails
	h = le.AppendUint32(h, crc32.Checksum(h, castagnoli))
	return append(h, bytes.Repeat(encodeSlot(headerSize), 2)...)
}

func encodeSlot(watermark int64) []byte {
	slot := le.AppendUint64(nil, uint64(watermark))
	return le.AppendUint32(slot, crc32.Checksum(slot, castagnoli))
}

// parseHeader sets the salt, the watermark and the slot to write next.
func (f *File) parseHeader(h []byte) error {
	if string(h[:8]) != magic || crc32.Checksum(h[:16], castagnoli) != le.Uint32(h[16:]) {
		return f.damage(0, "bad header")
	}
	if v := le.Uint32(h[8:]); v != version {
		return fmt.Errorf("%w: %s has version %d; use the release that wrote it", ErrVersion, f.name, v)
	}
	f.salt = le.Uint32(h[12:])
	for i := range 2 {
		slot := h[fixedSize+i*slotSize:]
		watermark := int64(le.Uint64(slot))
		intact := crc32.Checksum(slot[:8], castagnoli) == le.Uint32(slot[8:])
		if intact && watermark > f.synced {
			f.synced, f.slot = watermark, 1-i
		}
	}
	if f.synced < headerSize {
		return f.damage(fixedSize, "bad watermark")
	}
	return nil
}

func (f *File) checksum(offset int64, data []byte) uint32 {
	place := le.AppendUint32(le.AppendUint64(nil, uint64(offset)), uint32(len(data)))
	return crc32.Update(crc32.Update(f.salt, castagnoli, place), castagnoli, data)
}

func (f *File) damage(offset int64, reason string) error {
	return &DamageError{Name: f.name, Offset: offset, Reason: reason}
}
