// Package disk is the seam under everything the bridge stores. It offers only
// the operations whose behaviour at a power cut is well defined, so that the
// same code runs on a volume and on the simulated disk in package faultfs.
package disk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"syscall"
)

// FS is a directory tree. Names are slash-separated and relative to its root,
// which is ".". Creating, renaming or removing a file survives a power cut only
// after SyncDir on its directory.
type FS interface {
	// OpenFile takes the flags of os.OpenFile.
	OpenFile(name string, flag int) (File, error)
	Rename(oldName, newName string) error
	Remove(name string) error
	// ReadDir lists a directory, sorted by name.
	ReadDir(name string) ([]fs.DirEntry, error)
	// MkdirAll makes a directory and its parents, durably.
	MkdirAll(name string) error
	SyncDir(name string) error
}

// File is an open file. A change survives a power cut only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Allocate extends the file with zeros to at least size bytes, and takes
	// the space for them from the volume. When it fails the size is unchanged.
	Allocate(size int64) error
	// Sync flushes data and size to the device. After a failure, reads may
	// still see changes that no later Sync will store.
	Sync() error
}

// TempSuffix ends the name of a file that is not yet complete. A crash may
// leave one behind.
const TempSuffix = ".tmp"

// WriteFile replaces a file durably. After a crash it has either its old
// content or the new. Calls for one name must not overlap.
func WriteFile(fsys FS, name string, data []byte) error {
	return WriteFrom(fsys, name, bytes.NewReader(data))
}

// WriteFrom is WriteFile for content that is not in memory.
func WriteFrom(fsys FS, name string, content io.Reader) error {
	temp := name + TempSuffix
	err := writeSynced(fsys, temp, content)
	if err == nil {
		err = fsys.Rename(temp, name)
	}
	if err != nil {
		_ = fsys.Remove(temp) // only to give back space: the next call overwrites it
		return err
	}
	return fsys.SyncDir(path.Dir(name))
}

func writeSynced(fsys FS, name string, content io.Reader) error {
	f, err := fsys.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if _, err = io.Copy(io.NewOffsetWriter(f, 0), content); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// ReadFile returns the whole of a file.
func ReadFile(fsys FS, name string) ([]byte, error) {
	f, err := fsys.OpenFile(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.NewSectionReader(f, 0, math.MaxInt64))
}

// Resync makes durable what reads of f see between two offsets. Sync alone is
// not enough for data of unknown history: when an earlier process's sync
// failed, Linux kept the pages in its cache but marked them clean.
func Resync(f File, from, to int64) error {
	buf := make([]byte, min(to-from, 256<<10))
	for ; from < to; from += int64(len(buf)) {
		buf = buf[:min(to-from, int64(len(buf)))]
		if n, err := f.ReadAt(buf, from); n < len(buf) {
			return err
		}
		_, err := f.WriteAt(buf, from)
		if IsFull(err) {
			break // a full copy-on-write volume refuses overwrites, and must still open
		}
		if err != nil {
			return err
		}
	}
	return f.Sync()
}

// IsFull reports whether err means that the volume or its quota has no room.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
