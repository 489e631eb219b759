package journal

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/disk"
)

const benchReserve = 4 << 20

var benchRecord = slices.Repeat([]byte("0123456789"), 42)

// commitBatch does what the bridge does for each batch of frames.
func commitBatch(b *testing.B, j *Journal, records int) {
	b.Helper()
	check(b, j.Reserve(benchReserve))
	for range records {
		j.Append(benchRecord)
	}
	check(b, j.Commit())
	if j.ShouldRoll() {
		check(b, j.Roll(benchRecord, benchReserve))
	}
}

func filled(b *testing.B, size int64) (disk.FS, *Journal) {
	b.Helper()
	fsys := disk.OS(b.TempDir())
	j, _ := open(b, fsys, Options{})
	for j.Size() < size {
		commitBatch(b, j, 2450)
	}
	return fsys, j
}

func BenchmarkCommit(b *testing.B) {
	_, j := filled(b, 0)
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		commitBatch(b, j, 1)
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Microseconds()), "p50-µs")
	b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
}

func BenchmarkAppendInBatches(b *testing.B) {
	const batch = 2450 // about 1 MiB
	_, j := filled(b, 0)
	for b.Loop() {
		commitBatch(b, j, batch)
	}
	b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "records/s")
}

func BenchmarkReplay(b *testing.B) {
	_, j := filled(b, 64<<20)
	b.ReportAllocs()
	for b.Loop() {
		r := newReader(b, j, 0)
		var err error
		for err == nil {
			_, err = r.Next()
		}
		if !errors.Is(err, io.EOF) {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N)*float64(j.Last())/b.Elapsed().Seconds(), "records/s")
}

func BenchmarkNewReaderNearTheEnd(b *testing.B) {
	_, j := filled(b, 11<<20)
	for b.Loop() {
		r, err := j.NewReader(j.Last() - 1)
		check(b, err)
		_, err = r.Next()
		check(b, err)
		r.Close()
	}
}

func BenchmarkOpen(b *testing.B) {
	for _, mib := range []int64{10, 1026} { // both end half-way through a segment
		b.Run(fmt.Sprintf("%dMiB", mib), func(b *testing.B) {
			fsys, j := filled(b, mib<<20)
			check(b, j.Close())
			for b.Loop() {
				j, err := Open(fsys, dir, Options{}, nil)
				check(b, err)
				check(b, j.Close())
			}
		})
	}
}
