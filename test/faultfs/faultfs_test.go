package faultfs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var twoSectors = bytes.Repeat([]byte("x"), 2*sectorSize)

// dirty returns a durable, empty file with two sectors written but not synced.
func dirty(t *testing.T, fsys *FS) disk.File {
	t.Helper()
	check(t, disk.WriteFile(fsys, "f", nil))
	f, err := fsys.OpenFile("f", os.O_RDWR)
	check(t, err)
	_, err = f.WriteAt(twoSectors, 0)
	check(t, err)
	return f
}

func read(t *testing.T, fsys *FS) []byte {
	t.Helper()
	data, err := disk.ReadFile(fsys, "f")
	check(t, err)
	return data
}

func TestAPowerCutDropsTearsAndReordersWritesAsTheSeedSays(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(200) {
		a, b := New(seed), New(seed)
		dirty(t, a)
		dirty(t, b)
		data := read(t, a.PowerCycle())
		if !bytes.Equal(data, read(t, b.PowerCycle())) {
			t.Fatalf("seed %d gave two outcomes", seed)
		}
		switch kept := bytes.Count(data, []byte("x")); {
		case kept == 0:
			seen["dropped"] = true
		case kept == len(twoSectors):
			seen["kept"] = true
		case kept%sectorSize != 0:
			seen["torn"] = true
		case data[0] == 0:
			seen["reordered"] = true
		}
	}
	if len(seen) != 4 {
		t.Fatalf("saw only %v", seen)
	}
}

func TestAPowerCutKeepsAnySubsetOfDirectoryChanges(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(200) {
		fsys := New(seed)
		check(t, errors.Join(disk.WriteFile(fsys, "a", nil), disk.WriteFile(fsys, "b", nil)))
		check(t, errors.Join(fsys.Remove("a"), fsys.Rename("b", "c")))
		list, err := fsys.PowerCycle().ReadDir(".")
		check(t, err)
		names := ""
		for _, entry := range list {
			names += entry.Name()
		}
		seen[names] = true
	}
	if got, want := fmt.Sprint(seen), "map[ab:true ac:true b:true c:true]"; got != want {
		t.Fatalf("saw %s, want %s", got, want)
	}
}

func TestAFailedSyncLosesWritesThatOnlyResyncBringsBack(t *testing.T) {
	lost := 0
	for seed := range uint64(40) {
		fsys := New(seed)
		f := dirty(t, fsys)
		fsys.FailSyncAt(1)
		if err := f.Sync(); !errors.Is(err, syscall.EIO) || !bytes.Equal(read(t, fsys), twoSectors) {
			t.Fatalf("Sync = %v, want EIO with the cache unchanged", err)
		}
		resync := seed%2 == 0
		if resync {
			check(t, disk.Resync(f, 0, 2*sectorSize))
		}
		check(t, f.Sync())
		if !bytes.Equal(read(t, fsys.PowerCycle()), twoSectors) {
			if lost++; resync {
				t.Fatalf("seed %d: data was lost after Resync", seed)
			}
		}
	}
	if lost == 0 {
		t.Fatal("a second Sync always stored the data")
	}
}

func TestACrashedProcessCannotTouchItsSuccessor(t *testing.T) {
	old := New(1)
	f := dirty(t, old)
	next := old.Restart()
	for _, err := range []error{f.Truncate(0), old.Remove("f"), disk.WriteFile(old, "f", nil)} {
		if !errors.Is(err, ErrCrashed) {
			t.Errorf("error = %v, want ErrCrashed", err)
		}
	}
	if !bytes.Equal(read(t, next), twoSectors) {
		t.Fatal("a kill lost the page cache")
	}
}

func TestARemovedFileHoldsItsSpaceUntilClosed(t *testing.T) {
	fsys := New(1)
	f := dirty(t, fsys)
	fsys.SetCapacity(fsys.Used())
	check(t, fsys.Remove("f"))
	if err := disk.WriteFile(fsys, "g", twoSectors); !disk.IsFull(err) {
		t.Fatalf("WriteFile = %v, want a full disk", err)
	}
	check(t, f.Close())
	check(t, disk.WriteFile(fsys, "g", twoSectors))
}
