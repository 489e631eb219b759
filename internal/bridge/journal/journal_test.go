package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

const dir = "journal"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("error = %v, want %v", got, want)
	}
}

func wantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s = %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func content(e Entry) (string, error) {
	if e.Body == nil {
		return string(e.Data), nil
	}
	data, err := io.ReadAll(e.Body)
	return string(data), err
}

// transcript is a Recovery that lists what it is given.
type transcript []string

func (tr *transcript) Restore(checkpoint []byte) error {
	*tr = append(*tr, "checkpoint:"+string(checkpoint))
	return nil
}

func (tr *transcript) Replay(e Entry) error {
	data, err := content(e)
	*tr = append(*tr, fmt.Sprintf("%d:%s", e.Seq, data))
	return err
}

func open(t testing.TB, fsys disk.FS, opts Options) (*Journal, transcript) {
	t.Helper()
	var tr transcript
	j, err := Open(fsys, dir, opts, &tr)
	check(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j, tr
}

func commit(t testing.TB, j *Journal, records ...string) {
	t.Helper()
	for _, record := range records {
		j.Append([]byte(record))
	}
	check(t, j.Commit())
}

func newReader(t testing.TB, j *Journal, after uint64) *Reader {
	t.Helper()
	r, err := j.NewReader(after)
	check(t, err)
	t.Cleanup(r.Close)
	return r
}

// drain reads until an error, and returns io.EOF as nil.
func drain(r *Reader) ([]string, error) {
	var records []string
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return records, err
		}
		data, err := content(e)
		if err != nil {
			return records, err
		}
		records = append(records, data)
	}
}

func wantRecords(t testing.TB, r *Reader, want ...string) {
	t.Helper()
	got, err := drain(r)
	check(t, err)
	wantEqual(t, "records", got, want)
}

func TestReadersSeeOnlyCommittedRecords(t *testing.T) {
	j, _ := open(t, disk.OS(t.TempDir()), Options{})
	r, changed := newReader(t, j, 0), j.Changed()
	wantEqual(t, "first number", j.Append([]byte("o"), nil, []byte("ne")), 1)
	j.Note([]byte("private"))
	wantEqual(t, "second number", j.Append(), 2)
	wantEqual(t, "pending", j.Pending(), 10+3*EntryOverhead)
	wantRecords(t, r)
	select {
	case <-changed:
		t.Fatal("readers were woken before the commit")
	default:
	}
	check(t, j.Commit())
	<-changed
	wantRecords(t, r, "one", "")
	commit(t, j, "three")
	wantRecords(t, r, "three")
	wantEqual(t, "first, last, next", []uint64{j.First(), j.Last(), j.Next()}, []uint64{1, 3, 4})
}

func TestRecoveryGetsTheLastCheckpointAndWhatFollows(t *testing.T) {
	fsys := disk.OS(t.TempDir())
	j, tr := open(t, fsys, Options{})
	wantEqual(t, "recovery of a new journal", tr, nil)
	commit(t, j, "a")
	check(t, j.Roll([]byte("old"), 0))
	check(t, j.Roll([]byte("new"), 4096))
	j.Note([]byte("n"))
	commit(t, j, "b")
	j.Append([]byte("never committed"))
	wantError(t, j.Roll(nil, 0), errPending)
	segments, size := j.Segments(), j.Size()
	check(t, j.Close())

	j, tr = open(t, fsys, Options{})
	wantEqual(t, "recovery", tr, transcript{"checkpoint:new", "0:n", "2:b"})
	wantEqual(t, "segments", j.Segments(), segments)
	wantEqual(t, "size", j.Size(), size)
	wantEqual(t, "repaired", j.Repaired(), 0)
	wantRecords(t, newReader(t, j, 0), "a", "b")
}

func TestEntriesOfEverySizeComeBackWhole(t *testing.T) {
	t.Parallel()
	fsys := disk.OS(t.TempDir())
	j, _ := open(t, fsys, Options{})
	checkpoint := strings.Repeat("c", InlineLimit+1)
	check(t, j.Roll([]byte(checkpoint), 0))
	var records []string
	want := transcript{"checkpoint:" + checkpoint}
	for _, size := range []int{0, readBufferSize + 1, writeBufferSize - EntryOverhead, writeBufferSize, InlineLimit, InlineLimit + 1} {
		data := strings.Repeat("0123456", size/7+1)[:size]
		a := j.Append([]byte(data[:size/3]), []byte(data[size/3:]))
		b := j.AppendFrom(int64(size), strings.NewReader(data+"not this"))
		records = append(records, data, data)
		want = append(want, fmt.Sprintf("%d:%s", a, data), fmt.Sprintf("%d:%s", b, data))
	}
	commit(t, j)
	wantRecords(t, newReader(t, j, 0), records...)
	for after, inline := range map[uint64]bool{9: true, 10: false} {
		e, err := newReader(t, j, after).Next()
		check(t, err)
		wantEqual(t, "has Data, has Body", []bool{e.Data != nil, e.Body != nil}, []bool{inline, !inline})
	}
	check(t, j.Close())
	_, tr := open(t, fsys, Options{})
	wantEqual(t, "recovery", tr, want)
}

func TestAReaderCanStartAfterAnyRecord(t *testing.T) {
	t.Parallel()
	fsys := faultfs.New(1)
	opts := Options{SegmentSize: 3 * seekPointSpacing}
	j, _ := open(t, fsys, opts)
	record := func(seq uint64) string { return fmt.Sprintf("%02000d", seq) }
	for j.Next() <= 190 {
		j.Note(nil)
		commit(t, j, record(j.Next()), record(j.Next()+1))
		if j.ShouldRoll() {
			check(t, j.Roll(nil, 0))
		}
	}
	reopened, _ := open(t, fsys, Options{ReadOnly: true})
	for _, j := range []*Journal{j, reopened} {
		for after := range j.Last() {
			e, err := newReader(t, j, after).Next()
			check(t, err)
			wantEqual(t, "record", fmt.Sprint(e.Seq, string(e.Data)), fmt.Sprint(after+1, record(after+1)))
		}
		_, err := j.NewReader(j.Last() + 1)
		wantError(t, err, ErrFuture)
	}
}

func TestTrimmingRemovesWholeSegmentsEvenUnderAStuckReader(t *testing.T) {
	fsys := faultfs.New(1)
	j, _ := open(t, fsys, Options{})
	commit(t, j, strings.Repeat("x", InlineLimit+1), "2")
	check(t, j.Roll(nil, 0))
	commit(t, j, "3", "4")
	check(t, j.Roll(nil, 0))
	commit(t, j, "5")
	stuck := newReader(t, j, 0)
	large, err := stuck.Next()
	check(t, err)

	check(t, j.TrimThrough(3))
	wantEqual(t, "first", j.First(), 3)
	wantEqual(t, "bytes on the volume", fsys.Used(), j.Size())
	_, err = content(large)
	wantError(t, err, ErrTrimmed)
	_, err = stuck.Next()
	wantError(t, err, ErrTrimmed)
	_, err = j.NewReader(1)
	wantError(t, err, ErrTrimmed)
	wantRecords(t, newReader(t, j, 2), "3", "4", "5")

	check(t, j.TrimThrough(99))
	wantEqual(t, "segments", j.Segments(), []Segment{{First: 5, Last: 5, Size: j.Size()}})
}

func TestALargeCheckpointDoesNotForceAnotherRoll(t *testing.T) {
	fsys, opts := faultfs.New(1), Options{SegmentSize: 1000}
	j, _ := open(t, fsys, opts)
	check(t, j.Roll(make([]byte, 5000), 0))
	wantEqual(t, "ShouldRoll", j.ShouldRoll(), false)
	j, _ = open(t, fsys.Restart(), opts)
	wantEqual(t, "ShouldRoll after a restart", j.ShouldRoll(), false)
	commit(t, j, strings.Repeat("x", 1000))
	wantEqual(t, "ShouldRoll when full", j.ShouldRoll(), true)
}

func TestTheReserveKeepsAFullVolumeWorking(t *testing.T) {
	fsys := faultfs.New(1)
	j, _ := open(t, fsys, Options{SegmentSize: 1000})
	check(t, j.Reserve(5000))
	fsys.SetCapacity(fsys.Used())
	if err := j.Reserve(1 << 20); !disk.IsFull(err) {
		t.Fatalf("Reserve = %v, want a full disk", err)
	}
	if err := j.Roll([]byte("state"), 5000); !disk.IsFull(err) {
		t.Fatalf("Roll = %v, want a full disk", err)
	}
	commit(t, j, "kept")
	j.Append(bytes.Repeat([]byte("t"), 2000))
	fsys.CrashAt(1)
	wantError(t, j.Commit(), faultfs.ErrCrashed)

	fsys = fsys.Restart()
	used := fsys.Used()
	j, tr := open(t, fsys, Options{SegmentSize: 1000})
	wantEqual(t, "recovery", tr, transcript{"1:kept"})
	wantEqual(t, "a repair was reported", j.Repaired() > 0, true)
	wantEqual(t, "space held after the repair", fsys.Used(), used)
	commit(t, j, strings.Repeat("x", 4900))

	fsys.SetCapacity(-1)
	check(t, j.Roll(nil, 0))
	wantEqual(t, "space held after a roll", fsys.Used(), j.Size())
}

func TestANearlyFullVolumeIsNotAskedForSpaceWithEachRecord(t *testing.T) {
	fsys := faultfs.New(1)
	j, _ := open(t, fsys, Options{})
	check(t, j.Reserve(maxSlack))
	fsys.SetCapacity(fsys.Used() + maxSlack/2)
	before := fsys.Ops()
	const records = 1000
	for i := range int64(records) {
		check(t, j.Reserve(2*maxSlack+i*100))
	}
	if operations := fsys.Ops() - before; operations > records/10 {
		t.Fatalf("%d reservations took %d operations", records, operations)
	}
}

func TestAfterAFailureNothingMoreIsConfirmed(t *testing.T) {
	for name, fault := range map[string]func(*faultfs.FS, *Journal){
		"a failed write":           func(fsys *faultfs.FS, _ *Journal) { fsys.FailWriteAt(1) },
		"a failed sync":            func(fsys *faultfs.FS, _ *Journal) { fsys.FailSyncAt(1) },
		"a write past the reserve": func(fsys *faultfs.FS, _ *Journal) { fsys.SetCapacity(0) },
		"a source that ends early": func(_ *faultfs.FS, j *Journal) { j.AppendFrom(9, strings.NewReader("short")) },
		"a record over the limit":  func(_ *faultfs.FS, j *Journal) { j.AppendFrom(MaxEntrySize+1, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			fsys := faultfs.New(1)
			j, _ := open(t, fsys, Options{})
			commit(t, j, "safe")
			fault(fsys, j)
			j.Append([]byte("doomed"))
			cause := j.Commit()
			if cause == nil {
				t.Fatal("Commit succeeded")
			}
			fsys.SetCapacity(-1)
			j.Append([]byte("later"))
			for _, err := range []error{j.Commit(), j.Reserve(1), j.Roll(nil, 0), j.TrimThrough(1)} {
				wantError(t, err, cause)
			}
			wantRecords(t, newReader(t, j, 0), "safe")
		})
	}
}

func TestReadOnlyChangesNothing(t *testing.T) {
	fsys := faultfs.New(1)
	_, err := Open(fsys, dir, Options{ReadOnly: true}, nil)
	wantError(t, err, fs.ErrNotExist)
	j, _ := open(t, fsys, Options{})
	commit(t, j, "a")
	j.Append(make([]byte, writeBufferSize))

	fsys = fsys.Restart()
	j, tr := open(t, fsys, Options{ReadOnly: true})
	wantEqual(t, "recovery", tr, transcript{"1:a"})
	j.Append(make([]byte, writeBufferSize))
	for _, err := range []error{j.Commit(), j.Reserve(1), j.Roll(nil, 0), j.TrimThrough(1)} {
		wantError(t, err, ErrReadOnly)
	}
	wantRecords(t, newReader(t, j, 0), "a")
	wantEqual(t, "operations", fsys.Ops(), 0)
}

func TestCloseEndsReadersAndClosesEveryFile(t *testing.T) {
	fsys := faultfs.New(1)
	j, _ := open(t, fsys, Options{})
	commit(t, j, "a", "b")
	check(t, j.Roll(nil, 0))
	r, changed := newReader(t, j, 0), j.Changed()
	_, err := r.Next()
	check(t, err)
	check(t, j.Close())
	<-changed
	<-j.Changed()
	_, err = r.Next()
	wantError(t, err, ErrClosed)
	wantError(t, j.Commit(), ErrClosed)
	wantEqual(t, "open files", fsys.OpenFiles(), 0)
}

func TestACommitIsOneSyncAndRecordsCostNoAllocation(t *testing.T) {
	fsys := faultfs.New(1)
	j, _ := open(t, fsys, Options{})
	head, body := []byte("head"), []byte("body")
	wantEqual(t, "allocations per Append", testing.AllocsPerRun(1000, func() { j.Append(head, body) }), 0)
	before := fsys.Ops()
	commit(t, j)
	commit(t, j)
	wantEqual(t, "operations (write, sync, mark)", fsys.Ops()-before, 3)
	r := newReader(t, j, 0)
	wantEqual(t, "allocations per Next", testing.AllocsPerRun(1000, func() {
		_, err := r.Next()
		check(t, err)
	}), 0)
}

func TestReadersFollowAWriterThatRollsAndTrims(t *testing.T) {
	t.Parallel()
	const total = 3000
	j, _ := open(t, faultfs.New(1), Options{SegmentSize: 2000})
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			if err := follow(j, total); err != nil {
				t.Error(err)
			}
		})
	}
	for j.Next() <= total {
		commit(t, j, fmt.Sprint(j.Next()), fmt.Sprint(j.Next()+1))
		if j.ShouldRoll() {
			check(t, j.Roll(nil, 0))
			check(t, j.TrimThrough(j.Last()/2))
		}
	}
	readers.Wait()
}

// follow reads through record last, and skips ahead when it is overtaken.
func follow(j *Journal, last uint64) error {
	for {
		after := j.First() - 1
		r, err := j.NewReader(after)
		if err == nil {
			err = followFrom(j, r, after, last)
			r.Close()
		}
		if !errors.Is(err, ErrTrimmed) {
			return err
		}
	}
}

func followFrom(j *Journal, r *Reader, after, last uint64) error {
	for after < last {
		changed := j.Changed()
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			<-changed
			continue
		} else if err != nil {
			return err
		}
		after++
		if e.Seq != after || string(e.Data) != fmt.Sprint(after) {
			return fmt.Errorf("got record %d, %q, in place of %d", e.Seq, e.Data, after)
		}
	}
	return nil
}
