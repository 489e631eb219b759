package faultfs

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// OpenFile implements disk.FS.
func (f *FS) OpenFile(name string, flag int) (disk.File, error) {
	defer f.lock()()
	node, err := f.openNode(path.Clean(name), flag)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	opened := &file{fs: f, name: name, node: node, access: flag & (os.O_WRONLY | os.O_RDWR)}
	f.open[opened] = struct{}{}
	return opened, nil
}

func (f *FS) openNode(name string, flag int) (*inode, error) {
	if flag&(os.O_CREATE|os.O_TRUNC) != 0 {
		_ = f.operate()
	}
	node := f.vol.names[name]
	switch {
	case f.crashed:
		return nil, ErrCrashed
	case f.vol.dirs[name]:
		return nil, syscall.EISDIR
	case node == nil && (flag&os.O_CREATE == 0 || !f.vol.dirs[path.Dir(name)]):
		return nil, syscall.ENOENT
	case node == nil:
		node = &inode{}
		f.vol.relink(link{to: name, node: node})
	case flag&os.O_EXCL != 0:
		return nil, syscall.EEXIST
	case flag&os.O_TRUNC != 0:
		node.change(change{resize: true})
	}
	return node, nil
}

// Rename implements disk.FS.
func (f *FS) Rename(oldName, newName string) error {
	defer f.lock()()
	from, to := path.Clean(oldName), path.Clean(newName)
	err := f.operate()
	switch node := f.vol.names[from]; {
	case err != nil:
	case f.vol.dirs[from] || f.vol.dirs[to]:
		err = syscall.EISDIR
	case node == nil || !f.vol.dirs[path.Dir(to)]:
		err = syscall.ENOENT
	case from != to:
		f.vol.relink(link{from: from, to: to, node: node})
	}
	return pathError("rename", oldName, err)
}

// Remove implements disk.FS.
func (f *FS) Remove(name string) error {
	defer f.lock()()
	name = path.Clean(name)
	err := f.operate()
	switch node := f.vol.names[name]; {
	case err != nil:
	case node != nil:
		f.vol.relink(link{from: name, node: node})
	case !f.vol.dirs[name]:
		err = syscall.ENOENT
	case len(f.vol.list(name)) > 0:
		err = syscall.ENOTEMPTY
	default:
		f.vol.syncDir(name)
		delete(f.vol.dirs, name)
	}
	return pathError("remove", name, err)
}

// ReadDir implements disk.FS.
func (f *FS) ReadDir(name string) ([]fs.DirEntry, error) {
	defer f.lock()()
	name = path.Clean(name)
	if err := f.alive(); err != nil {
		return nil, pathError("readdir", name, err)
	}
	if !f.vol.dirs[name] {
		return nil, pathError("readdir", name, syscall.ENOENT)
	}
	return f.vol.list(name), nil
}

// MkdirAll implements disk.FS.
func (f *FS) MkdirAll(name string) error {
	defer f.lock()()
	if err := f.operate(); err != nil {
		return pathError("mkdir", name, err)
	}
	for dir := path.Clean(name); !f.vol.dirs[dir]; dir = path.Dir(dir) {
		if f.vol.names[dir] != nil {
			return pathError("mkdir", name, syscall.ENOTDIR)
		}
	}
	for dir := path.Clean(name); !f.vol.dirs[dir]; dir = path.Dir(dir) {
		f.vol.dirs[dir] = true
	}
	return nil
}

// SyncDir implements disk.FS.
func (f *FS) SyncDir(name string) error {
	defer f.lock()()
	name = path.Clean(name)
	err := f.operate()
	if err == nil && !f.vol.dirs[name] {
		err = syscall.ENOENT
	}
	if err == nil {
		err = f.syncFault()
	}
	if err == nil {
		f.vol.syncDir(name)
	}
	return pathError("sync", name, err)
}

func (v *volume) list(dir string) []fs.DirEntry {
	var entries []fs.DirEntry
	for name, node := range v.names {
		if path.Dir(name) == dir {
			entries = append(entries, fs.FileInfoToDirEntry(info{path.Base(name), int64(len(node.cache)), 0o600}))
		}
	}
	for name := range v.dirs {
		if name != dir && path.Dir(name) == dir {
			entries = append(entries, fs.FileInfoToDirEntry(info{path.Base(name), 0, fs.ModeDir | 0o700}))
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

type info struct {
	name string
	size int64
	mode fs.FileMode
}

func (i info) Name() string      { return i.name }
func (i info) Size() int64       { return i.size }
func (i info) Mode() fs.FileMode { return i.mode }
func (i info) IsDir() bool       { return i.mode.IsDir() }
func (info) ModTime() time.Time  { return time.Time{} }
func (info) Sys() any            { return nil }
