package faultfs

import (
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

type file struct {
	fs     *FS
	name   string
	node   *inode
	access int
}

func (f *file) usable() error {
	if _, ok := f.fs.open[f]; !ok {
		return fs.ErrClosed
	}
	return f.fs.alive()
}

func (f *file) writable() error {
	if f.access == os.O_RDONLY {
		return syscall.EBADF
	}
	return f.usable()
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	defer f.fs.lock()()
	err := f.usable()
	if err == nil && (f.access == os.O_WRONLY || offset < 0) {
		err = syscall.EINVAL
	}
	if err != nil {
		return 0, pathError("read", f.name, err)
	}
	n := copy(p, f.node.cache[min(offset, int64(len(f.node.cache))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	defer f.fs.lock()()
	if err := f.writable(); err != nil {
		return 0, pathError("write", f.name, err)
	}
	err := f.fs.operate()
	if err == nil && f.fs.failWrite.tick() {
		err = syscall.EIO
	}
	if err != nil {
		p = p[:f.fs.vol.rand.IntN(len(p)+1)]
	}
	if room := max(0, f.fs.room(f.node)-offset); int64(len(p)) > room {
		p = p[:room]
		if err == nil {
			err = syscall.ENOSPC
		}
	}
	if len(p) > 0 {
		f.node.change(change{offset: offset, data: slices.Clone(p)})
	}
	return len(p), pathError("write", f.name, err)
}

func (f *file) Size() (int64, error) {
	defer f.fs.lock()()
	return int64(len(f.node.cache)), pathError("stat", f.name, f.usable())
}

func (f *file) Truncate(size int64) error {
	defer f.fs.lock()()
	return pathError("truncate", f.name, f.resize(size))
}

func (f *file) Allocate(size int64) error {
	defer f.fs.lock()()
	return pathError("allocate", f.name, f.resize(max(size, int64(len(f.node.cache)))))
}

func (f *file) resize(size int64) error {
	if err := f.writable(); err != nil {
		return err
	}
	if err := f.fs.operate(); err != nil {
		return err
	}
	if size > f.fs.room(f.node) {
		return syscall.ENOSPC
	}
	f.node.change(change{offset: size, resize: true})
	return nil
}

func (f *file) Sync() error {
	defer f.fs.lock()()
	err := f.usable()
	if err == nil {
		err = f.fs.operate()
	}
	if err != nil {
		return pathError("sync", f.name, err)
	}
	if err := f.fs.syncFault(); err != nil {
		f.node.storeSome(f.fs.vol.rand, true)
		return pathError("sync", f.name, err)
	}
	f.node.storeAll()
	return nil
}

func (f *file) Close() error {
	defer f.fs.lock()()
	if _, ok := f.fs.open[f]; !ok {
		return pathError("close", f.name, fs.ErrClosed)
	}
	delete(f.fs.open, f)
	return nil
}
