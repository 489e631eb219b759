package sessionfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// maxListed bounds the names that one search for recent files looks at.
const maxListed = 20_000

// DamagedSuffix is added to the name of a session file that Replace set aside.
const DamagedSuffix = ".damaged"

// Why a file is not read.
var (
	ErrOutside    = errors.New("it is outside the sessions folder")
	ErrNotRegular = errors.New("it is not a regular file")
	ErrTooLarge   = fmt.Errorf("a conversation holds at most %d GiB and %d entries", MaxFileBytes>>30, MaxEntries)
)

// Folder is where session files are. Its methods take absolute names as Pi sees them.
type Folder struct {
	// Dir is the sessions folder as Pi sees it.
	Dir string
	// Root, if set, is the same folder as the bridge sees it, and no name or link leads out of it.
	// Without it Pi and the bridge are one user on one machine, and a file may be anywhere.
	Root string
}

// Holds reports whether the bridge may look at name.
func (f Folder) Holds(name string) bool {
	relative, err := filepath.Rel(f.Dir, name)
	return filepath.IsAbs(name) && (f.Root == "" || err == nil && filepath.IsLocal(relative))
}

// openRoot returns a root, which the caller closes, and name inside it.
func (f Folder) openRoot(name string) (*os.Root, string, error) {
	if !f.Holds(name) {
		return nil, "", &fs.PathError{Op: "open", Path: name, Err: ErrOutside}
	}
	dir, inside := f.Root, ""
	if dir == "" {
		if target, err := filepath.EvalSymlinks(name); err == nil {
			name = target
		}
		dir, inside = filepath.Dir(name), filepath.Base(name)
	} else {
		inside, _ = filepath.Rel(f.Dir, name) // Holds has tried it
	}
	root, err := os.OpenRoot(dir)
	return root, inside, err
}

func (f Folder) open(name string, flag int) (*os.File, error) {
	root, inside, err := f.openRoot(name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Without O_NONBLOCK, opening a FIFO waits for its writer.
	return root.OpenFile(inside, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|flag, 0)
}

// Open opens a regular file for reading.
func (f Folder) Open(name string) (*os.File, error) {
	file, err := f.open(name, 0)
	if err != nil {
		return nil, err
	}
	if _, err := Size(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Size returns the size of a file that is fit to be read.
func Size(file *os.File) (int64, error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return 0, err
	case !info.Mode().IsRegular():
		return 0, &fs.PathError{Op: "read", Path: file.Name(), Err: ErrNotRegular}
	case info.Size() > MaxFileBytes:
		return 0, &fs.PathError{Op: "read", Path: file.Name(), Err: ErrTooLarge}
	}
	return info.Size(), nil
}

// Replace durably makes name a file with what write gives. What had that name before is kept
// beside it, under DamagedSuffix.
func (f Folder) Replace(name string, write func(io.Writer) error) error {
	return f.replace(name, true, write)
}

// Share lets the volume's group append to a file, since Pi may not be the user that it was.
func (f Folder) Share(name string) error {
	if f.Root == "" {
		return nil
	}
	file, err := f.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Mode()&0o060 == 0o060 {
		return err
	}
	if err := file.Chmod(info.Mode() | 0o060); err == nil {
		return nil
	}
	// Only its owner can change a file's mode, but the folder lets us put another in its place.
	return f.replace(name, false, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

func (f Folder) replace(name string, keepOld bool, write func(io.Writer) error) error {
	if f.Root == "" && f.Holds(name) {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
	}
	root, inside, err := f.openRoot(name)
	if err != nil {
		return err
	}
	defer root.Close()
	dir := filepath.Dir(inside)
	if err := root.MkdirAll(dir, 0o770); err != nil {
		return err
	}
	temp := filepath.Join(dir, "."+rand.Text()+".tmp")
	if err := f.writeSynced(root, temp, write); err != nil {
		_ = root.Remove(temp) // only to give back space
		return err
	}
	if _, err := root.Lstat(inside); err == nil && keepOld {
		_ = root.RemoveAll(inside + DamagedSuffix) // if this matters, the rename says so
		err = root.Rename(inside, inside+DamagedSuffix)
		if err != nil {
			return errors.Join(err, root.Remove(temp))
		}
	}
	if err := root.Rename(temp, inside); err != nil {
		return errors.Join(err, root.Remove(temp))
	}
	parent, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

func (f Folder) writeSynced(root *os.Root, name string, write func(io.Writer) error) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if f.Root != "" {
		// Pi may run as another user of the volume's group, and the umask would keep it from appending.
		_ = file.Chmod(0o664) // a file system that refuses this has no modes
	}
	buffer := bufio.NewWriterSize(file, wholeLineBytes)
	if err = write(buffer); err == nil {
		err = errors.Join(buffer.Flush(), file.Sync())
	}
	return errors.Join(err, file.Close())
}

// Remove deletes a file.
func (f Folder) Remove(name string) error {
	root, inside, err := f.openRoot(name)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Remove(inside)
}

// Recent returns the session files that changed since a time, the newest first: those beside the
// file near, in Dir, and in the folders directly below either. What can't be listed is left out.
func (f Folder) Recent(near string, since time.Time) []string {
	changed := map[string]time.Time{}
	budget := maxListed
	var list func(dir string, depth int)
	list = func(dir string, depth int) {
		file, err := f.open(dir, syscall.O_DIRECTORY)
		if err != nil {
			return
		}
		defer file.Close()
		infos, _ := file.Readdir(max(budget, 1)) // what came before an error still counts
		budget -= len(infos)
		for _, info := range infos {
			name := filepath.Join(dir, info.Name())
			if info.IsDir() && depth > 0 {
				list(name, depth-1)
			} else if strings.HasSuffix(name, ".jsonl") && !info.ModTime().Before(since) {
				changed[name] = info.ModTime()
			}
		}
	}
	list(filepath.Dir(near), 1)
	if f.Dir != filepath.Dir(near) {
		list(f.Dir, 1)
	}
	return slices.SortedFunc(maps.Keys(changed), func(a, b string) int { return changed[b].Compare(changed[a]) })
}
