package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

func (f osFile) Sync() error {
	return f.syscall("fdatasync", unix.Fdatasync)
}

// SyncVolume syncs all that was written to the file system of dir, which is far quicker than a sync of each file.
func SyncVolume(dir *os.File) error { return os.NewSyscallError("syncfs", unix.Syncfs(int(dir.Fd()))) }

func (f osFile) fallocate(size int64) error {
	return f.syscall("fallocate", func(fd int) error { return unix.Fallocate(fd, 0, 0, size) })
}

func (f osFile) syscall(op string, call func(fd int) error) error {
	for {
		err := call(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: op, Path: f.Name(), Err: err}
		}
	}
}
