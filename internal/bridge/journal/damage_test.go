package journal

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

var update = flag.Bool("update", false, "rebuild the damaged fixtures from testdata/v1")

// testdata/v1 is frozen: every release must open it. It has three segments.
var v1Records = []string{"alpha", "beta", "gamma", "delta", "epsilon", "zeta", "omega"}

// image is a journal's files by name.
type image map[string][]byte

func loadImage(t testing.TB, fsys disk.FS) image {
	t.Helper()
	files, err := fsys.ReadDir(dir)
	check(t, err)
	img := image{}
	for _, file := range files {
		name := path.Join(dir, file.Name())
		img[name], err = disk.ReadFile(fsys, name)
		check(t, err)
	}
	return img
}

func fixture(t testing.TB, name string) image {
	t.Helper()
	return loadImage(t, disk.OS(filepath.Join("testdata", name)))
}

func (img image) name(i int) string { return slices.Sorted(maps.Keys(img))[i] }

func (img image) store(t testing.TB, fsys disk.FS) disk.FS {
	t.Helper()
	check(t, fsys.MkdirAll(dir))
	for name, data := range img {
		check(t, disk.WriteFile(fsys, name, data))
	}
	return fsys
}

// from returns segment i from where text is.
func (img image) from(i int, text string) []byte {
	data := img[img.name(i)]
	return data[bytes.Index(data, []byte(text)):]
}

func (img image) cut(i int, text string) {
	data := img[img.name(i)]
	img[img.name(i)] = data[:len(data)-len(img.from(i, text))+2]
}

func wantDamage(t testing.TB, err error, segment string) {
	t.Helper()
	if damage := (*DamageError)(nil); !errors.As(err, &damage) || damage.Segment != segment {
		t.Fatalf("error = %v, want damage in %s", err, segment)
	}
}

func TestFormatVersion1StillOpens(t *testing.T) {
	fsys := fixture(t, "v1").store(t, faultfs.New(1))
	var visited transcript
	report, err := Verify(fsys, dir, visited.Replay)
	check(t, err)
	wantEqual(t, "entries", visited,
		transcript{"1:alpha", "2:beta", "3:gamma", "0:first note", "4:delta", "5:epsilon", "0:second note", "6:zeta", "7:omega"})
	j, tr := open(t, fsys, Options{})
	wantEqual(t, "recovery", tr, transcript{"checkpoint:state after delta", "5:epsilon", "0:second note", "6:zeta", "7:omega"})
	wantEqual(t, "report", report, Report{Segments: j.Segments(), First: 1, Last: 7, Records: 7, Notes: 2, Size: j.Size()})
	commit(t, j, "more")
	wantRecords(t, newReader(t, j, 0), append(slices.Clone(v1Records), "more")...)
}

func TestALaterFormatIsRefusedByName(t *testing.T) {
	img := fixture(t, "v1")
	header := img[img.name(2)]
	le.PutUint32(header[8:], version+1)
	le.PutUint32(header[36:], crc32.Checksum(header[:36], castagnoli))
	_, err := Open(img.store(t, faultfs.New(1)), dir, Options{}, nil)
	wantError(t, err, ErrVersion)
}

type outcome int

const (
	repairedByOpen outcome = iota
	refusedByOpen
	foundByReader
)

var damagedFixtures = map[string]struct {
	make    func(image)
	outcome outcome
	segment int // the one named in the error
	intact  int // records that precede the damage
}{
	"cut-mid-record": {func(img image) { img.cut(2, "omega") }, repairedByOpen, 0, 5},
	"torn-commit": {func(img image) {
		clear(img.from(2, "zeta")[:4])
		clear(img.from(2, "omega")[len("omega")+crcSize+controlSize:])
	}, repairedByOpen, 0, 5},
	"flip-in-last-commit":    {func(img image) { img.from(2, "omega")[0] ^= 1 }, refusedByOpen, 2, 5},
	"zeroed-earlier-commit":  {func(img image) { clear(img.from(2, "epsilon")[:50]) }, refusedByOpen, 2, 4},
	"cut-in-checkpoint":      {func(img image) { img.cut(2, "state") }, refusedByOpen, 2, 4},
	"bad-header":             {func(img image) { img.from(2, magic)[30] ^= 1 }, refusedByOpen, 2, 4},
	"missing-middle-segment": {func(img image) { delete(img, img.name(1)) }, refusedByOpen, 0, 2},
	"missing-last-segment":   {func(img image) { delete(img, img.name(2)) }, refusedByOpen, 1, 4},
	"flip-in-older-segment":  {func(img image) { img.from(1, "delta")[0] ^= 1 }, foundByReader, 1, 3},
	"older-segment-cut":      {func(img image) { img.cut(1, "delta") }, foundByReader, 1, 3},
}

func TestDamageIsRefusedAndATornTailIsRepaired(t *testing.T) {
	for name, tc := range damagedFixtures {
		t.Run(name, func(t *testing.T) {
			if *update {
				img := fixture(t, "v1")
				tc.make(img)
				check(t, os.RemoveAll(filepath.Join("testdata", name)))
				img.store(t, disk.OS(filepath.Join("testdata", name)))
			}
			img := fixture(t, name)
			fsys, intact := img.store(t, faultfs.New(1)), v1Records[:tc.intact]
			wantSalvage(t, fsys, intact)
			report, verifyErr := Verify(fsys, dir, nil)
			wantEqual(t, "last intact record", report.Last, uint64(tc.intact))
			j, err := Open(fsys, dir, Options{}, nil)
			switch tc.outcome {
			case repairedByOpen:
				check(t, errors.Join(err, verifyErr))
				wantEqual(t, "a repair was reported", j.Repaired() > 0, true)
				wantEqual(t, "torn bytes", report.Torn, j.Repaired())
				wantRecords(t, newReader(t, j, 0), intact...)
				again, _ := open(t, fsys, Options{})
				wantEqual(t, "second repair", again.Repaired(), 0)
				return
			case foundByReader:
				check(t, err)
				var got []string
				got, err = drain(newReader(t, j, 0))
				wantEqual(t, "records", got, intact)
			case refusedByOpen:
				wantEqual(t, "files", loadImage(t, fsys), img)
			}
			wantDamage(t, err, img.name(tc.segment))
			wantDamage(t, verifyErr, img.name(tc.segment))
		})
	}
}

func wantSalvage(t testing.TB, from disk.FS, want []string) {
	t.Helper()
	to := faultfs.New(1)
	report, err := Salvage(from, to, dir)
	check(t, err)
	wantEqual(t, "salvaged records", report.Records, uint64(len(want)))
	to = to.PowerCycle()
	j, _ := open(t, to, Options{})
	commit(t, j, "more")
	wantRecords(t, newReader(t, j, 0), append(slices.Clone(want), "more")...)
	_, err = Salvage(from, to, dir)
	wantError(t, err, fs.ErrExist)
}

func TestEveryFlippedBitBeforeTheLastMarkIsFound(t *testing.T) {
	t.Parallel()
	img := fixture(t, "v1")
	fsys := img.store(t, faultfs.New(1))
	for name, data := range img {
		for bit := range 8 * (len(bytes.TrimRight(data, "\x00")) - controlSize) {
			flipped := slices.Clone(data)
			flipped[bit/8] ^= 1 << (bit % 8)
			check(t, disk.WriteFile(fsys, name, flipped))
			_, err := Verify(fsys, dir, nil)
			wantDamage(t, err, name)
		}
		check(t, disk.WriteFile(fsys, name, data))
	}
}

func TestNoByteOfADamagedLargeRecordIsGivenOut(t *testing.T) {
	fsys := faultfs.New(1)
	j, _ := open(t, fsys, Options{})
	commit(t, j, strings.Repeat("x", InlineLimit+1))
	_, err := j.enc.file.WriteAt([]byte("y"), InlineLimit)
	check(t, err)
	_, err = newReader(t, j, 0).Next()
	wantDamage(t, err, j.active().name)
}

func TestEntriesOfALostCommitDoNotCompleteALaterOne(t *testing.T) {
	fsys := faultfs.New(1)
	j, _ := open(t, fsys, Options{})
	before := loadImage(t, fsys)
	commit(t, j, "old 1", "old 2")
	lost := loadImage(t, fsys)

	j, _ = open(t, before.store(t, fsys), Options{})
	commit(t, j, "new 1", "new 2")
	mixed := loadImage(t, fsys)
	copy(mixed.from(0, "new 2"), lost.from(0, "old 2"))
	data := mixed[mixed.name(0)]
	clear(data[len(data)-controlSize:])

	_, tr := open(t, mixed.store(t, fsys), Options{})
	wantEqual(t, "recovery", tr, nil)
}

// afterRead calls a hook after each read of its files.
type afterRead struct {
	disk.FS
	disk.File
	hook func()
}

func (a afterRead) OpenFile(name string, flag int) (disk.File, error) {
	var err error
	a.File, err = a.FS.OpenFile(name, flag)
	return a, err
}

func (a afterRead) ReadAt(p []byte, offset int64) (int, error) {
	defer a.hook()
	return a.File.ReadAt(p, offset)
}

func TestVerifyDoesNotTakeALiveWriterForDamage(t *testing.T) {
	fsys := faultfs.New(1)
	j, _ := open(t, fsys, Options{})
	check(t, j.Reserve(1000))
	report, err := Verify(afterRead{FS: fsys, hook: func() { commit(t, j, "more") }}, dir, nil)
	check(t, err)
	wantEqual(t, "Verify saw records", report.Records > 0, true)
}

// FuzzSegment puts any bytes in place of one segment. They may be refused, but
// what is served must be what was written.
func FuzzSegment(f *testing.F) {
	v1 := fixture(f, "v1")
	for _, name := range append(slices.Sorted(maps.Keys(damagedFixtures)), "v1") {
		img := fixture(f, name)
		for i := range len(img) {
			f.Add(uint8(i), img[img.name(i)])
		}
	}
	f.Fuzz(func(t *testing.T, i uint8, data []byte) {
		img := maps.Clone(v1)
		img[img.name(int(i)%len(img))] = data
		fsys := img.store(t, faultfs.New(1))
		report, verifyErr := Verify(fsys, dir, nil)
		if report.Last > 0 {
			wantSalvage(t, fsys, v1Records[:report.Last])
		}
		j, err := Open(fsys, dir, Options{}, &transcript{})
		var got []string
		if err == nil {
			got, err = drain(newReader(t, j, 0))
		}
		if damage := (*DamageError)(nil); err != nil && !errors.As(err, &damage) && !errors.Is(err, ErrVersion) {
			t.Fatalf("unnamed error: %v", err)
		}
		if err != nil && verifyErr == nil {
			t.Fatalf("Verify missed: %v", err)
		}
		wantEqual(t, "records", fmt.Sprint(got), fmt.Sprint(v1Records[:len(got)]))
	})
}
