package journal

import (
	"io"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

// wantAllocatedBelow counts the whole process, so its tests can't be parallel.
func wantAllocatedBelow(t *testing.T, limit uint64, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	if got := after.TotalAlloc - before.TotalAlloc; got >= limit {
		t.Fatalf("allocated %d bytes, want less than %d", got, limit)
	}
}

func TestAHugeRecordIsNeverInMemory(t *testing.T) {
	const size = 90 << 20
	fsys := disk.OS(t.TempDir())
	j, _ := open(t, fsys, Options{})
	wantAllocatedBelow(t, 2<<20, func() {
		j.AppendFrom(size, rand.NewChaCha8([32]byte{}))
		check(t, j.Commit())
		reopened, err := Open(fsys, dir, Options{ReadOnly: true}, nil)
		check(t, err)
		e, err := newReader(t, reopened, 0).Next()
		check(t, err)
		n, err := io.Copy(io.Discard, e.Body)
		check(t, err)
		wantEqual(t, "size", n, size)
		check(t, reopened.Close())
	})
}

func TestAStuckReaderHoldsOneSmallBuffer(t *testing.T) {
	const readers = 100
	j, _ := open(t, disk.OS(t.TempDir()), Options{})
	for range 2000 {
		j.Append(benchRecord)
	}
	commit(t, j)
	wantAllocatedBelow(t, readers*48<<10, func() {
		for range readers {
			_, err := newReader(t, j, 0).Next()
			check(t, err)
		}
	})
}
