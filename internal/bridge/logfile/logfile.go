// Package logfile stores a list of entries in one append-only, checksummed file.
//
// Format version 1, with little-endian integers and CRC32C:
//
//	header  "PILOGFIL" version:u32 salt:u32 crc:u32 slot slot
//	slot    watermark:u64 crc:u32
//	entry   length:u32 crc:u32 data
//
// The checksum of the header or a slot covers the fields before it. That of an
// entry starts from the random salt and covers offset:u64, length:u32 and data,
// so that neither stale bytes nor the data of another entry pass for one.
//
// The watermark is a size up to which the file is known to have been synced.
// It is written after each sync, to the two slots in turn so that a torn write
// spares one, and the higher one counts. A bad entry below it is damage; one at
// or above it is a torn tail.
package logfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync/atomic"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

// File is an open log. One goroutine at a time may call Append, Sync and Close;
// any may call ReadAt and Size. An entry is durable only after Sync.
type File struct {
	file     disk.File
	name     string
	salt     uint32
	size     atomic.Int64
	synced   int64
	slot     int
	repaired int64
	err      error // refuses all further writing
}

// Open opens a log for appending, and creates it if its directory lacks it. It
// calls visit, if not nil, with each entry in order; data is valid during the
// call only. A torn tail is cut, and what is left is durable when Open returns.
// Damage gives a *DamageError and leaves the file as it is.
func Open(fsys disk.FS, name string, visit func(offset int64, data []byte) error) (*File, error) {
	f, err := load(fsys, name, os.O_RDWR, visit)
	if _, missing := errors.AsType[*missingError](err); missing {
		if err := disk.WriteFile(fsys, name, newHeader()); err != nil {
			return nil, err
		}
		return load(fsys, name, os.O_RDWR, nil)
	}
	if err != nil {
		return nil, err
	}
	if err := f.makeDurable(fsys); err != nil {
		_ = f.file.Close()
		return nil, err
	}
	return f, nil
}

// OpenReadOnly is like Open but changes nothing: it ignores a torn tail, and a
// missing file is an error that matches fs.ErrNotExist.
func OpenReadOnly(fsys disk.FS, name string, visit func(offset int64, data []byte) error) (*File, error) {
	f, err := load(fsys, name, os.O_RDONLY, visit)
	if err != nil {
		return nil, err
	}
	f.err = ErrReadOnly
	return f, nil
}

// missingError tells the log's own absence from an fs.ErrNotExist out of visit.
type missingError struct{ error }

func (e *missingError) Unwrap() error { return e.error }

func load(fsys disk.FS, name string, flag int, visit func(int64, []byte) error) (*File, error) {
	file, err := fsys.OpenFile(name, flag)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &missingError{err}
	} else if err != nil {
		return nil, err
	}
	f := &File{file: file, name: name}
	if err := f.scan(visit); err != nil {
		_ = file.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) scan(visit func(int64, []byte) error) error {
	size, err := f.file.Size()
	if err != nil {
		return err
	}
	if size < headerSize {
		return f.damage(0, "the header is cut short")
	}
	r := bufio.NewReaderSize(io.NewSectionReader(f.file, 0, size), 64<<10)
	buf := make([]byte, headerSize)
	if _, err := io.ReadFull(r, buf); err != nil {
		return err
	}
	if err := f.parseHeader(buf); err != nil {
		return err
	}
	offset := int64(headerSize)
	for offset < max(size, f.synced) {
		buf, err = f.read(r, offset, size, buf)
		if _, damaged := errors.AsType[*DamageError](err); damaged && offset >= f.synced {
			break
		}
		if err == nil && visit != nil {
			err = visit(offset, buf)
		}
		if err != nil {
			return err
		}
		offset += prefixSize + int64(len(buf))
	}
	f.size.Store(offset)
	f.repaired = size - offset
	return nil
}

// read takes the entry at offset from r, which ends at end.
func (f *File) read(r io.Reader, offset, end int64, buf []byte) ([]byte, error) {
	var prefix [prefixSize]byte
	if end-offset < prefixSize {
		return nil, f.damage(offset, "the entry is cut short")
	}
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	length := int64(le.Uint32(prefix[:]))
	if length > min(MaxEntrySize, end-offset-prefixSize) {
		return nil, f.damage(offset, "the entry is cut short")
	}
	buf = slices.Grow(buf[:0], int(length))[:length]
	if _, err := io.ReadFull(r, buf); err != nil {
		return nil, err
	}
	if f.checksum(offset, buf) != le.Uint32(prefix[4:]) {
		return nil, f.damage(offset, "checksum mismatch")
	}
	return buf, nil
}

// makeDurable makes durable the file that scan saw, less its torn tail.
func (f *File) makeDurable(fsys disk.FS) error {
	if f.repaired > 0 {
		if err := f.file.Truncate(f.Size()); err != nil {
			return err
		}
	}
	if err := disk.Resync(f.file, f.synced, f.Size()); err != nil {
		return err
	}
	// A failed sync may have torn the newer slot on the disk but not in the cache.
	if err := disk.Resync(f.file, fixedSize, headerSize); err != nil {
		return err
	}
	if f.synced < f.Size() {
		f.raiseWatermark()
	}
	return fsys.SyncDir(path.Dir(f.name))
}

// Append adds an entry and returns its offset. When the write fails, as on a
// full volume, the entry is taken back and the file stays usable.
func (f *File) Append(data []byte) (offset int64, err error) {
	if f.err != nil {
		return 0, f.err
	}
	if len(data) > MaxEntrySize {
		return 0, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, len(data), MaxEntrySize)
	}
	offset = f.Size()
	prefix := le.AppendUint32(le.AppendUint32(nil, uint32(len(data))), f.checksum(offset, data))
	if _, err = f.file.WriteAt(prefix, offset); err == nil {
		_, err = f.file.WriteAt(data, offset+prefixSize)
	}
	if err != nil {
		if cutErr := f.file.Truncate(offset); cutErr != nil {
			f.err = fmt.Errorf("take back a failed append: %w", cutErr)
		}
		return 0, err
	}
	f.size.Store(offset + prefixSize + int64(len(data)))
	return offset, nil
}

// Sync makes every entry durable. After a failure nothing tells what reached
// the disk, so Append and Sync keep failing until the file is opened again.
func (f *File) Sync() error {
	if f.err != nil || f.synced == f.Size() {
		return f.err
	}
	f.err = f.file.Sync()
	if f.err == nil {
		f.raiseWatermark()
	}
	return f.err
}

func (f *File) raiseWatermark() {
	f.synced = f.Size()
	// The entries are safe whether or not this write succeeds. If not, the
	// same slot is tried next time and the other stays whole.
	if _, err := f.file.WriteAt(encodeSlot(f.synced), int64(fixedSize+f.slot*slotSize)); err == nil {
		f.slot = 1 - f.slot
	}
}

// ReadAt returns the entry at an offset that Append or Open gave.
func (f *File) ReadAt(offset int64) ([]byte, error) {
	size := f.Size()
	if offset < headerSize || offset >= size {
		return nil, fmt.Errorf("log file %s has no entry at offset %d", f.name, offset)
	}
	return f.read(io.NewSectionReader(f.file, offset, size-offset), offset, size, nil)
}

// Size returns the bytes in use, which is the offset of the next entry.
func (f *File) Size() int64 { return f.size.Load() }

// Repaired returns the size of the torn tail that opening found.
func (f *File) Repaired() int64 { return f.repaired }

// Close closes the file. It does not sync.
func (f *File) Close() error {
	f.err = fs.ErrClosed
	return f.file.Close()
}
