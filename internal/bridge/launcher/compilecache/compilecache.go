// Package compilecache carries the code that Pi has compiled from one pod to the next. Pi keeps it in the temporary
// folder, which ends with the pod, and takes many seconds to compile a large extension.
//
// It is copied rather than linked to the volume, where it could not be bounded and a lack of room would fail an
// extension. Both compilers check an entry against its source, so a changed extension is compiled anew.
package compilecache

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/volume"
)

const (
	maxBytes = 32 << 20
	maxFiles = 4096
	// maxDepth is the number of parts in the names that Node.js gives, which are the longer.
	maxDepth = 3
	// freeShare is the part of the volume's free space that an archive may take.
	freeShare = 10
	// stampFile, in the temporary folder, names the compiler. What is newer than it is not in the archive.
	stampFile = ".pi-compiled-by"
)

// folders are those of jiti, which compiles extensions, and of Node.js. The first saves far more time.
var folders = []string{"jiti", "node-compile-cache"}

// Cache is the compiled code of one Pi.
type Cache struct {
	// Archive is a file on the volume. It is a zip, whose checksums make up for its not being synced.
	Archive string
	TempDir string
	// Compiler changes whenever Pi does. Another's code is dropped.
	Compiler string
}

// Restore fills the temporary folder from the archive, unless it has done so before. After an error the folder has
// some of the files, each of them whole.
func (c Cache) Restore() error {
	temp, err := os.OpenRoot(c.TempDir)
	if err != nil {
		return err
	}
	defer temp.Close()
	if stamp, err := c.readStamp(temp); err == nil {
		if stamp == c.Compiler {
			return nil
		}
		for _, folder := range folders {
			if err := temp.RemoveAll(folder); err != nil {
				return err
			}
		}
	}
	return errors.Join(c.extract(temp), temp.RemoveAll(stampFile), temp.WriteFile(stampFile, []byte(c.Compiler), 0o660))
}

func (c Cache) readStamp(temp *os.Root) (string, error) {
	file, err := temp.OpenFile(stampFile, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	stamp, err := io.ReadAll(io.LimitReader(file, int64(len(c.Compiler))+1))
	return string(stamp), err
}

func (c Cache) extract(temp *os.Root) error {
	// Tools can put anything in its place. O_NONBLOCK keeps a FIFO from hanging the open.
	file, err := os.OpenFile(c.Archive, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, min(info.Size(), 2*maxBytes))
	if err != nil {
		return fmt.Errorf("read %s: %w", c.Archive, err)
	}
	if archive.Comment != c.Compiler {
		return nil
	}
	room := uint64(maxBytes)
	for i, entry := range archive.File {
		if i >= maxFiles || entry.UncompressedSize64 > room || !isCompiled(entry.Name) {
			return fmt.Errorf("%s was not written by pi-bridge", c.Archive)
		}
		room -= entry.UncompressedSize64
		// A setup step may have run Pi already.
		if err := extractFile(temp, entry); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("copy %s from %s: %w", entry.Name, c.Archive, err)
		}
	}
	return nil
}

func isCompiled(name string) bool {
	folder, _, _ := strings.Cut(name, "/")
	return fs.ValidPath(name) && slices.Contains(folders, folder) && strings.Count(name, "/") < maxDepth
}

func extractFile(temp *os.Root, entry *zip.File) error {
	source, err := entry.Open()
	if err != nil {
		return err
	}
	defer source.Close()
	if err := temp.MkdirAll(path.Dir(entry.Name), 0o770); err != nil {
		return err
	}
	target, err := temp.OpenFile(entry.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o660)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err = errors.Join(err, target.Close()); err != nil {
		return errors.Join(err, temp.Remove(entry.Name))
	}
	return nil
}

// Save replaces the archive if anything was compiled since Restore. Nothing may be writing the folders.
func (c Cache) Save() error {
	stamp, err := os.Stat(filepath.Join(c.TempDir, stampFile))
	if err != nil {
		return err
	}
	temp := os.DirFS(c.TempDir)
	files := list(temp)
	if !slices.ContainsFunc(files, func(f cachedFile) bool { return f.written.After(stamp.ModTime()) }) {
		return nil
	}
	dir := filepath.Dir(c.Archive)
	if err := os.MkdirAll(dir, 0o770); err != nil {
		return err
	}
	free := volume.Volume(dir).Usage().FreeBytes
	partial := c.Archive + ".new"
	err = c.write(partial, temp, fitting(files, min(maxBytes, free/freeShare)))
	if err != nil {
		return errors.Join(err, os.RemoveAll(partial))
	}
	return os.Rename(partial, c.Archive)
}

type cachedFile struct {
	name    string
	size    int64
	written time.Time
}

// list returns the regular files of each folder, the newest first. It passes over what it can't read.
func list(temp fs.FS) []cachedFile {
	var all []cachedFile
	for _, folder := range folders {
		var files []cachedFile
		_ = fs.WalkDir(temp, folder, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || !isCompiled(name) {
				return nil
			}
			if info, err := entry.Info(); err == nil {
				files = append(files, cachedFile{name, info.Size(), info.ModTime()})
			}
			return nil
		})
		slices.SortStableFunc(files, func(a, b cachedFile) int { return b.written.Compare(a.written) })
		all = append(all, files...)
	}
	return all
}

func fitting(files []cachedFile, room int64) (names []string) {
	for _, file := range files {
		if file.size <= room && len(names) < maxFiles {
			room -= file.size
			names = append(names, file.name)
		}
	}
	return names
}

func (c Cache) write(target string, temp fs.FS, names []string) (err error) {
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o660)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	archive := zip.NewWriter(file)
	for _, name := range names {
		content, err := fs.ReadFile(temp, name)
		if err != nil {
			return err
		}
		// To inflate it would cost each start more than the room is worth.
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err != nil {
			return err
		}
		if _, err := entry.Write(content); err != nil {
			return err
		}
	}
	return errors.Join(archive.SetComment(c.Compiler), archive.Close())
}
