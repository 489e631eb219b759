package logfile

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

const name = "log"

// testdata/v1.log is frozen: every release must open it.
var v1Entries = []string{"alpha", "", "omega"}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func collect(entries *[]string) func(int64, []byte) error {
	return func(_ int64, data []byte) error {
		*entries = append(*entries, string(data))
		return nil
	}
}

func openWith(t testing.TB, fsys disk.FS, want ...string) *File {
	t.Helper()
	var got []string
	f, err := Open(fsys, name, collect(&got))
	check(t, err)
	t.Cleanup(func() { _ = f.Close() })
	if !slices.Equal(got, want) {
		t.Fatalf("entries = %q, want %q", got, want)
	}
	return f
}

func add(t testing.TB, f *File, entry string) int64 {
	t.Helper()
	offset, err := f.Append([]byte(entry))
	check(t, err)
	return offset
}

func fixture(t testing.TB, file string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", file))
	check(t, err)
	return data
}

func holding(t testing.TB, data []byte) *faultfs.FS {
	t.Helper()
	fsys := faultfs.New(1)
	check(t, disk.WriteFile(fsys, name, data))
	return fsys.Restart()
}

func TestEntriesCanBeReadByOffsetBesideAppend(t *testing.T) {
	fsys := disk.OS(t.TempDir())
	f := openWith(t, fsys)
	var readers sync.WaitGroup
	for _, entry := range v1Entries {
		offset := add(t, f, entry)
		readers.Go(func() {
			if data, err := f.ReadAt(offset); err != nil || string(data) != entry {
				t.Errorf("ReadAt(%d) = %q, %v; want %q", offset, data, err, entry)
			}
		})
	}
	readers.Wait()
	for _, offset := range []int64{-1, 0, headerSize + 1, f.Size()} {
		if data, err := f.ReadAt(offset); err == nil {
			t.Errorf("ReadAt(%d) = %q, where no entry starts", offset, data)
		}
	}
	check(t, f.Sync())
	openWith(t, fsys, v1Entries...)
}

func TestFormatVersion1StillOpens(t *testing.T) {
	openWith(t, holding(t, fixture(t, "v1.log")), v1Entries...)
}

func TestALaterFormatIsRefusedByName(t *testing.T) {
	data := fixture(t, "v1.log")
	le.PutUint32(data[8:], version+1)
	le.PutUint32(data[16:], crc32.Checksum(data[:16], castagnoli))
	if _, err := Open(holding(t, data), name, nil); !errors.Is(err, ErrVersion) {
		t.Fatalf("Open = %v, want ErrVersion", err)
	}
}

func TestATornTailIsCutUnlessReadOnly(t *testing.T) {
	fsys := holding(t, fixture(t, "torn-tail.log"))
	readOnly, err := OpenReadOnly(fsys, name, nil)
	check(t, err)
	if _, err := readOnly.Append(nil); !errors.Is(err, ErrReadOnly) || fsys.Ops() > 0 {
		t.Fatalf("Append = %v after %d operations, want ErrReadOnly and none", err, fsys.Ops())
	}
	if _, err := OpenReadOnly(fsys, "absent", nil); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("OpenReadOnly = %v, want fs.ErrNotExist", err)
	}
	if f := openWith(t, fsys, v1Entries...); f.Repaired() == 0 || fsys.Used() != f.Size() {
		t.Fatalf("repaired %d bytes and left %d, want %d left", f.Repaired(), fsys.Used(), f.Size())
	}
}

func TestDamageIsRefusedAndLeftAsItIs(t *testing.T) {
	for _, file := range []string{"bad-header.log", "flip-in-last-entry.log", "cut-below-watermark.log"} {
		fsys := holding(t, fixture(t, file))
		_, err := Open(fsys, name, nil)
		if damage := (*DamageError)(nil); !errors.As(err, &damage) || fsys.Ops() > 0 {
			t.Errorf("%s: Open = %v after %d operations, want damage and none", file, err, fsys.Ops())
		}
	}
}

func TestAnErrorFromVisitLeavesTheFileAlone(t *testing.T) {
	fsys := holding(t, fixture(t, "v1.log"))
	_, err := Open(fsys, name, func(int64, []byte) error { return fs.ErrNotExist })
	if !errors.Is(err, fs.ErrNotExist) || fsys.Ops() > 0 || fsys.OpenFiles() > 0 {
		t.Fatalf("Open = %v after %d operations, with %d files open", err, fsys.Ops(), fsys.OpenFiles())
	}
}

func TestAFailedAppendLeavesTheFileUsable(t *testing.T) {
	fsys := faultfs.New(1)
	f := openWith(t, fsys)
	fsys.SetCapacity(fsys.Used() + 50)
	if _, err := f.Append(make([]byte, 100)); !disk.IsFull(err) {
		t.Fatalf("Append = %v, want a full disk", err)
	}
	add(t, f, "fits")
	check(t, f.Sync())
	openWith(t, fsys.PowerCycle(), "fits")
}

func TestAFailedSyncIsSticky(t *testing.T) {
	fsys := faultfs.New(1)
	f := openWith(t, fsys)
	add(t, f, "doomed")
	fsys.FailSyncAt(1)
	cause := f.Sync()
	if _, err := f.Append(nil); cause == nil || !errors.Is(err, cause) || !errors.Is(f.Sync(), cause) {
		t.Fatalf("after Sync = %v, Append = %v and Sync = %v", cause, err, f.Sync())
	}
}

// trial holds each recovery against what the writer was told.
type trial struct {
	t       *testing.T
	name    string
	rand    *rand.Rand
	written []string
	synced  int
}

// live is one process: it recovers, then writes until the first failure.
func (c *trial) live(fsys disk.FS, appends int) error {
	var got []string
	f, err := Open(fsys, name, collect(&got))
	if damage := (*DamageError)(nil); errors.As(err, &damage) {
		c.t.Fatalf("%s: %v", c.name, err)
	} else if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if len(got) < c.synced || !slices.Equal(got, c.written[:min(len(got), len(c.written))]) {
		c.t.Fatalf("%s: recovered %.8q, want at least %d of %.8q", c.name, got, c.synced, c.written)
	}
	c.written, c.synced = got, len(got)
	for range appends {
		entry := strings.Repeat(fmt.Sprintf("%08x", c.rand.Uint32()), []int{1, 63, 140}[c.rand.IntN(3)])
		c.written = append(c.written, entry)
		if _, err := f.Append([]byte(entry)); err != nil {
			return err
		}
		if c.rand.IntN(2) == 0 {
			if err := f.Sync(); err != nil {
				return err
			}
			c.synced = len(c.written)
		}
	}
	return nil
}

func TestPowerCutsLoseNothingSynced(t *testing.T) {
	want, err := faultfs.PowerCuts(1500)
	check(t, err)
	cuts := 0
	for seed := uint64(1); cuts < want; seed++ {
		// Each seed's first life is run again and again, to crash at every step of it.
		for step, crashed := 1, true; crashed; step++ {
			c := &trial{t: t, name: fmt.Sprintf("seed %d, step %d", seed, step), rand: rand.New(rand.NewPCG(seed, 1))}
			fsys := faultfs.New(seed<<16 + uint64(step))
			fsys.CrashAt(step)
			_ = c.live(fsys, 6)
			crashed = fsys.Crashed()
			for range c.rand.IntN(5) {
				if c.rand.IntN(2) == 0 {
					fsys = fsys.Restart()
				} else {
					fsys = fsys.PowerCycle()
					cuts++
				}
				[]func(int){fsys.CrashAt, fsys.FailWriteAt, fsys.FailSyncAt}[c.rand.IntN(3)](1 + c.rand.IntN(9))
				_ = c.live(fsys, c.rand.IntN(4))
			}
			check(t, c.live(fsys.PowerCycle(), 0))
			cuts++
		}
	}
	t.Logf("simulated %d power cuts", cuts)
}

// FuzzOpen checks that any bytes are either refused by name or stay as they were read.
func FuzzOpen(f *testing.F) {
	files, err := os.ReadDir("testdata")
	check(f, err)
	for _, file := range files {
		if !file.IsDir() {
			f.Add(fixture(f, file.Name()))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fsys := holding(t, data)
		var got []string
		log, err := Open(fsys, name, collect(&got))
		if damage := (*DamageError)(nil); errors.As(err, &damage) || errors.Is(err, ErrVersion) {
			after, err := disk.ReadFile(fsys, name)
			if err != nil || !bytes.Equal(after, data) {
				t.Fatalf("a refused file was changed (%v)", err)
			}
			return
		}
		check(t, err)
		add(t, log, "more")
		check(t, log.Sync())
		openWith(t, fsys.PowerCycle(), append(got, "more")...)
	})
}
