package journal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

const (
	benchReserve = 4 << 20
	benchBatch   = 2450 // records in about 1 MiB
)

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
		commitBatch(b, j, benchBatch)
	}
	return fsys, j
}

// BenchmarkCommit takes turns with a bare appending write and sync of the same
// bytes, so that both meet the same load. Rolling is included.
func BenchmarkCommit(b *testing.B) {
	for _, records := range []int{1, benchBatch} {
		b.Run(fmt.Sprintf("%d-records", records), func(b *testing.B) {
			fsys, j := filled(b, 0)
			file, err := fsys.OpenFile("bare", os.O_RDWR|os.O_CREATE)
			check(b, err)
			w, batch := io.NewOffsetWriter(file, 0), slices.Repeat(benchRecord, records)
			var ours, bare []time.Duration
			for b.Loop() {
				start := time.Now()
				commitBatch(b, j, records)
				ours = append(ours, time.Since(start))
				start = time.Now()
				_, err := w.Write(batch)
				check(b, errors.Join(err, file.Sync()))
				bare = append(bare, time.Since(start))
			}
			check(b, file.Close())
			reportTimes(b, "", ours, records)
			reportTimes(b, "bare-", bare, records)
		})
	}
}

func reportTimes(b *testing.B, prefix string, times []time.Duration, records int) {
	b.Helper()
	slices.Sort(times)
	var total time.Duration
	for _, d := range times {
		total += d
	}
	b.ReportMetric(float64(times[len(times)/2].Microseconds()), prefix+"p50-µs")
	b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), prefix+"p99-µs")
	b.ReportMetric(float64(len(times)*records)/total.Seconds(), prefix+"records/s")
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
