package history

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/logfile"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

const (
	bufferBytes = 64 << 10
	// searchesBeforeMap is how often an edit searches the rows before a map of them pays off.
	searchesBeforeMap = 64
)

// errChanged means that a line was not the same when it was read again.
var errChanged = errors.New("the file changed while it was read")

// edit adds entries to a copy. They count once save has succeeded. When the disk fails, rows are
// still added, so that a turn gets its real entry ids on a full volume too.
type edit struct {
	snapshot
	store *Store
	base  snapshot

	data   disk.File
	out    *bufio.Writer
	buffer []byte
	err    error

	searches int
	byID     map[protocol.EntryID]int32
	branched bool
}

func (s *Store) edit(base snapshot) *edit { return &edit{snapshot: base, store: s, base: base} }

func (e *edit) lookup(id protocol.EntryID) int {
	e.searches++
	if e.searches == searchesBeforeMap {
		e.byID = make(map[protocol.EntryID]int32, len(e.rows))
		for i, r := range e.rows {
			e.byID[r.id] = int32(i)
		}
	}
	if e.byID == nil {
		return e.rowOf(id)
	}
	if i, ok := e.byID[id]; ok {
		return int(i)
	}
	return noRow
}

// parentOf returns the row of an entry's parent, and false if it names one that the copy lacks.
func (e *edit) parentOf(entry sessionfile.Entry) (int, bool) {
	if entry.ParentID == "" {
		return noRow, true
	}
	parent := e.lookup(entry.ParentID)
	return parent, parent != noRow
}

// add appends a line of source, whose entry has passed Check and is new.
func (e *edit) add(source io.ReaderAt, line sessionfile.Line, entry sessionfile.Entry, parent int) error {
	if len(e.rows) >= sessionfile.MaxEntries || e.Shared+e.Size+line.Size >= sessionfile.MaxFileBytes {
		return sessionfile.ErrTooLarge
	}
	r := rowForMatching(entry)
	r.id, r.parent = cloneID(entry.ID), int32(parent)
	r.copy, r.offset = int32(e.Number), uint32(e.Size)
	r.size, r.checksum = uint32(line.Size), line.Checksum
	if e.err == nil {
		e.err = e.write(source, line)
	}
	e.appendRow(r, entry)
	e.Size += line.Size + 1
	return nil
}

func (e *edit) appendRow(r row, entry sessionfile.Entry) {
	if e.byID != nil {
		e.byID[r.id] = int32(len(e.rows))
	}
	e.branched = e.branched || int(r.parent) != e.leaf()
	e.rows = append(e.rows, r)
	e.count(entry, r.id)
}

// addRebuilt appends a line of the bridge's own making.
func (e *edit) addRebuilt(data []byte, parent int) error {
	// The scanner cuts long strings short, of which parsing would make copies.
	source := bytes.NewReader(data)
	lines := sessionfile.NewScanner(source, 0, source.Size())
	lines.Scan()
	return e.addRebuiltLine(source, lines.Line(), parent)
}

func (e *edit) addRebuiltLine(source io.ReaderAt, line sessionfile.Line, parent int) error {
	entry, err := line.Parse()
	if err == nil {
		err = entry.Check()
	}
	if err == nil {
		err = e.add(source, line, entry, parent)
	}
	if err == nil {
		e.rows[e.leaf()].rebuilt = true
	}
	return err
}

// addGap gives a lost entry's id a place after parent.
func (e *edit) addGap(id protocol.EntryID, parent int, at time.Time) error {
	return e.addRebuilt(sessionfile.Gap(id, e.idOf(parent), at), parent)
}

func (e *edit) write(source io.ReaderAt, line sessionfile.Line) (err error) {
	if e.data == nil {
		if err := e.openData(); err != nil {
			return err
		}
	}
	if line.Whole {
		_, err = e.out.Write(line.JSON)
	} else {
		if e.buffer == nil {
			e.buffer = make([]byte, bufferBytes)
		}
		err = copyLine(e.out, source, line.Offset, line.Size, line.Checksum, e.buffer)
	}
	return cmp.Or(err, e.out.WriteByte('\n'))
}

func (e *edit) openData() error {
	flag := os.O_RDWR
	if e.base.Size == 0 {
		if err := e.store.FS.MkdirAll(e.store.Dir); err != nil {
			return err
		}
		flag |= os.O_CREATE | os.O_TRUNC
	}
	data, err := e.store.FS.OpenFile(e.store.dataName(e.Number), flag)
	if err != nil {
		return err
	}
	e.data = data
	e.out = bufio.NewWriterSize(io.NewOffsetWriter(data, e.base.Size), bufferBytes)
	return nil
}

// copyLine withholds the last piece of a line that fails its checksum, so that no reader takes it.
func copyLine(w io.Writer, source io.ReaderAt, offset, size int64, want uint32, buffer []byte) error {
	var sum uint32
	for end := offset + size; offset < end; {
		piece := buffer[:min(end-offset, int64(len(buffer)))]
		if n, err := source.ReadAt(piece, offset); n < len(piece) {
			if err == io.EOF {
				return errChanged
			}
			return err
		}
		offset += int64(len(piece))
		sum = sessionfile.Checksum(sum, piece)
		if offset == end && sum != want {
			return errChanged
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func (e *edit) changed() bool { return e.summary != e.base.summary }

// saveData syncs the new lines, or takes them back.
func (e *edit) saveData() error {
	if e.data == nil {
		return e.err
	}
	if e.err == nil {
		e.err = e.out.Flush()
	}
	if e.err == nil {
		e.err = e.data.Sync()
	}
	if e.err == nil && e.base.Size == 0 {
		e.err = e.store.FS.SyncDir(e.store.Dir)
	}
	if e.err != nil {
		_ = e.data.Truncate(e.base.Size) // only to give back space
	}
	err := errors.Join(e.err, e.data.Close())
	e.data = nil
	return err
}

// saveBatch makes the edit count. It follows saveData.
func (e *edit) saveBatch(index *logfile.File) error {
	if e.branched {
		e.Counts.BranchPoints = branchPoints(e.rows)
	}
	batch, err := e.batch(len(e.base.rows))
	if err != nil {
		return err
	}
	if _, err := index.Append(batch); err != nil {
		return err
	}
	return index.Sync()
}

// newIndex starts the index of a copy that the catalog does not list yet.
func (s *Store) newIndex(r record) (*logfile.File, error) {
	if err := s.FS.MkdirAll(s.Dir); err != nil {
		return nil, err
	}
	if err := s.FS.Remove(s.indexName(r.Number)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return logfile.Open(s.FS, s.indexName(r.Number), nil)
}
