package disk_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("error = %v, want %v", got, want)
	}
}

func TestTheRealAndTheSimulatedDiskAgree(t *testing.T) {
	for name, fsys := range map[string]disk.FS{
		"real":      disk.OS(filepath.Join(t.TempDir(), "not", "yet")),
		"simulated": faultfs.New(1),
	} {
		t.Run(name, func(t *testing.T) {
			check(t, fsys.MkdirAll("a/b"))
			wantError(t, disk.WriteFile(fsys, "absent/f", nil), fs.ErrNotExist)
			check(t, disk.WriteFile(fsys, "a/f", []byte("hello")))
			_, err := fsys.OpenFile("a/f", os.O_RDWR|os.O_CREATE|os.O_EXCL)
			wantError(t, err, fs.ErrExist)

			f, err := fsys.OpenFile("a/f", os.O_RDWR)
			check(t, err)
			check(t, errors.Join(f.Truncate(2), f.Allocate(4), f.Allocate(1), f.Sync(), fsys.Rename("a/f", "a/g")))
			_, err = f.ReadAt(make([]byte, 5), 0)
			wantError(t, err, io.EOF)
			check(t, f.Close())
			wantError(t, f.Close(), fs.ErrClosed)

			if data, err := disk.ReadFile(fsys, "a/g"); err != nil || string(data) != "he\x00\x00" {
				t.Fatalf("ReadFile = %q, %v", data, err)
			}
			if list, err := fsys.ReadDir("a"); err != nil || len(list) != 2 || !list[0].IsDir() || list[1].Name() != "g" {
				t.Fatalf("ReadDir = %v, %v", list, err)
			}
			check(t, fsys.Remove("a/g"))
			wantError(t, fsys.Remove("a/g"), fs.ErrNotExist)
		})
	}
}

func TestNamesStayInsideTheRootAndFilesArePrivate(t *testing.T) {
	root := t.TempDir()
	fsys := disk.OS(filepath.Join(root, "inner"))
	check(t, fsys.MkdirAll("."))
	wantError(t, disk.WriteFile(fsys, "../f", nil), fs.ErrInvalid)
	check(t, disk.WriteFile(fsys, "f", nil))
	if info, err := os.Stat(filepath.Join(root, "inner", "f")); err != nil || info.Mode() != 0o600 {
		t.Fatalf("Stat = %v, %v; want mode 0600", info, err)
	}
}

func TestWriteFileIsAtomicAtEveryStep(t *testing.T) {
	for seed := range uint64(300) {
		fsys := faultfs.New(seed)
		check(t, disk.WriteFile(fsys, "f", []byte("old")))
		fsys.CrashAt(int(seed % 6))
		writeErr := disk.WriteFile(fsys, "f", []byte("new"))
		data, err := disk.ReadFile(fsys.PowerCycle(), "f")
		check(t, err)
		if got := string(data); got != "new" && (got != "old" || writeErr == nil) {
			t.Fatalf("seed %d: after WriteFile = %v the file holds %q", seed, writeErr, got)
		}
	}
}

func TestALockHasOneHolderAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	held, err := disk.Lock(path)
	check(t, err)
	_, err = disk.Lock(path)
	wantError(t, err, disk.ErrLocked)
	check(t, held.Close())
	held, err = disk.Lock(path)
	check(t, err)
	check(t, held.Close())
}
