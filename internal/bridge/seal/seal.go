// Package seal writes and checks the checksums of an archived session.
package seal

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

const (
	// FileName is the seal's file, in the root of the tree.
	FileName = "seal.json"
	format   = 1
)

type manifest struct {
	Format int `json:"format"`
	// SHA256 maps the name of each file to its checksum.
	SHA256 map[string]string `json:"sha256"`
}

// Exists reports whether the tree is sealed, and if so makes sure that it stays so.
func Exists(fsys disk.FS) (bool, error) {
	file, err := fsys.OpenFile(FileName, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	// A writer that was killed may have given the file its name, and not have synced that.
	err = fsys.SyncDir(".")
	if errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EINVAL) {
		err = nil // A read-only volume has nothing to sync.
	}
	return true, errors.Join(err, file.Close())
}

// Write seals every file in the tree. None may change afterwards.
func Write(fsys disk.FS) error {
	sealed := manifest{Format: format, SHA256: map[string]string{}}
	if err := sealed.add(fsys, "."); err != nil {
		return fmt.Errorf("sealing: %w", err)
	}
	data, err := json.MarshalIndent(sealed, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(fsys, FileName, append(data, '\n'))
}

func (m *manifest) add(fsys disk.FS, dir string) error {
	entries, err := fsys.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case entry.IsDir():
			err = m.add(fsys, name)
		case name != FileName && !strings.HasSuffix(name, disk.TempSuffix):
			// Logs write their watermarks without a sync, and a seal must not cover what a power cut undoes.
			m.SHA256[name], err = checksum(fsys, name, os.O_RDWR)
		}
		if err != nil {
			return err
		}
	}
	return fsys.SyncDir(dir)
}

// checksum first syncs a file that it opens for writing.
func checksum(fsys disk.FS, name string, flag int) (string, error) {
	file, err := fsys.OpenFile(name, flag)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if flag == os.O_RDWR {
		if err := file.Sync(); err != nil {
			return "", err
		}
	}
	hash := sha256.New()
	_, err = io.Copy(hash, io.NewSectionReader(file, 0, math.MaxInt64))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Verify names each sealed file that is missing or has changed.
func Verify(fsys disk.FS) error {
	data, err := disk.ReadFile(fsys, FileName)
	if err != nil {
		return err
	}
	var sealed manifest
	if err := json.Unmarshal(data, &sealed); err != nil {
		return fmt.Errorf("%s: %w", FileName, err)
	}
	if sealed.Format != format {
		return fmt.Errorf("%s has format %d; this release reads format %d", FileName, sealed.Format, format)
	}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(sealed.SHA256)) {
		if !fs.ValidPath(name) {
			return fmt.Errorf("%s names %q, which is outside the archive", FileName, name)
		}
		sum, err := checksum(fsys, name, os.O_RDONLY)
		if err == nil && sum != sealed.SHA256[name] {
			err = fmt.Errorf("%s has changed since it was sealed", name)
		}
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}
