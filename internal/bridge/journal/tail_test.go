package journal

import (
	"syscall"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

// lateMarks fails the write of a mark on its own, so that each reaches the file only with the next commit.
// A reader that is quicker than that write sees the same.
type lateMarks struct{ disk.FS }

func (l lateMarks) OpenFile(name string, flag int) (disk.File, error) {
	file, err := l.FS.OpenFile(name, flag)
	return lateMarksFile{file}, err
}

type lateMarksFile struct{ disk.File }

func (f lateMarksFile) WriteAt(p []byte, offset int64) (int, error) {
	if len(p) == controlSize {
		return 0, syscall.EIO
	}
	return f.File.WriteAt(p, offset)
}

func TestAReaderAheadOfTheLastMarkSeesNoDamage(t *testing.T) {
	j, _ := open(t, lateMarks{disk.OS(t.TempDir())}, Options{})
	check(t, j.Reserve(1<<10))
	reader, err := j.NewReader(0)
	check(t, err)
	defer reader.Close()
	for _, record := range []string{"one", "two", "three"} {
		commit(t, j, record)
		entry, err := reader.Next()
		check(t, err)
		wantEqual(t, "record", string(entry.Data), record)
	}
}
