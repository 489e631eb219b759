package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// OS returns the tree under dir. It follows symbolic links, so dir must be a
// place where only the bridge writes.
func OS(dir string) FS { return osFS{dir: dir, mode: 0o700} }

// Shared is OS, but what it creates is open to the group as far as the umask allows.
func Shared(dir string) FS { return osFS{dir: dir, mode: 0o770} }

type osFS struct {
	dir string
	// mode is that of a new folder. A new file has the same, but can't be run.
	mode fs.FileMode
}

func (root osFS) resolve(op, name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	return filepath.Join(root.dir, name), nil
}

func (root osFS) OpenFile(name string, flag int) (File, error) {
	full, err := root.resolve("open", name)
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(full, flag, root.mode&^0o111)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (root osFS) Rename(oldName, newName string) error {
	from, err := root.resolve("rename", oldName)
	if err != nil {
		return err
	}
	to, err := root.resolve("rename", newName)
	if err != nil {
		return err
	}
	return os.Rename(from, to)
}

func (root osFS) Remove(name string) error {
	full, err := root.resolve("remove", name)
	if err != nil {
		return err
	}
	return os.Remove(full)
}

func (root osFS) ReadDir(name string) ([]fs.DirEntry, error) {
	full, err := root.resolve("readdir", name)
	if err != nil {
		return nil, err
	}
	return os.ReadDir(full)
}

func (root osFS) MkdirAll(name string) error {
	full, err := root.resolve("mkdir", name)
	if err != nil {
		return err
	}
	if err := mkdirSynced(full, root.mode); err != nil {
		return err
	}
	// Directories that exist may be the unsynced work of a killed process.
	for name = path.Clean(name); name != "."; {
		name = path.Dir(name)
		if err := root.SyncDir(name); err != nil {
			return err
		}
	}
	return nil
}

func mkdirSynced(dir string, mode fs.FileMode) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		if err := mkdirSynced(parent, mode); err != nil {
			return err
		}
	}
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(dir, mode); err != nil {
		return err
	}
	return syncDir(parent)
}

func (root osFS) SyncDir(name string) error {
	full, err := root.resolve("sync", name)
	if err != nil {
		return err
	}
	return syncDir(full)
}

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f osFile) Allocate(size int64) error {
	old, err := f.Size()
	if err != nil || size <= 0 {
		return err
	}
	err = f.fallocate(size)
	if errors.Is(err, errors.ErrUnsupported) {
		err = f.writeZeros(old, size)
	}
	if err != nil && size > old {
		// What was allocated before the failure is the last of the free space.
		return errors.Join(err, f.Truncate(old))
	}
	return err
}

func (f osFile) writeZeros(from, to int64) error {
	zeros := make([]byte, 64<<10)
	for ; from < to; from += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(to-from, int64(len(zeros)))], from); err != nil {
			return err
		}
	}
	return nil
}

// ErrLocked means that another holder has the lock.
var ErrLocked = errors.New("locked by another process")

// Lock takes an exclusive lock on the file at path, creating it if need be, or
// fails at once with ErrLocked. The lock lasts until the file is closed or the
// process ends. The caller must keep a reference to the file, since the garbage
// collector closes one that it finds unreachable.
func Lock(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = f.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	// The next holder may be another user of the group. Only the owner can do this, and has if it fails.
	_ = f.Chmod(0o660)
	return f, nil
}
