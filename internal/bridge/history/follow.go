package history

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/logfile"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

const (
	tailBytes = 4 << 10
	// maxGaps bounds the breaks that one pass over a file mends, as each costs a read.
	maxGaps = 10_000
)

// follower is the copy that is kept up with a file of Pi's.
type follower struct {
	snapshot
	// index is nil until the catalog lists the copy.
	index *logfile.File
	// source stays open, so that entries can still be read from a file that a tool has deleted.
	source *os.File
}

func (f *follower) close() error {
	f.dropSource()
	if f.index == nil {
		return nil
	}
	return f.index.Close()
}

func (f *follower) dropSource() {
	if f.source != nil {
		_ = f.source.Close() // it was only read
		f.source = nil
	}
}

// gap is where reading stopped: at an entry whose parent is lost. What belongs there depends on
// the journal, which may not have reached that turn yet.
type gap struct {
	missing protocol.EntryID
	at      time.Time
	// next is the first entry after the gap that has a mark.
	next row
}

// pass is an edit of the follower.
type pass struct {
	*edit
	follower *follower
	gap      *gap
	gaps     int
	origin   *origin
	// readErr is why Pi's file could not be read to its end.
	readErr error
}

// begin makes c the conversation that is followed, and reads what is new in its file.
func (s *Store) begin(c protocol.Conversation) (*pass, error) {
	if s.active == nil || s.active.ID != c.ID || s.active.File != c.File {
		if err := s.follow(c); err != nil {
			return nil, err
		}
	}
	p := &pass{edit: s.edit(s.active.snapshot), follower: s.active}
	p.readNew()
	return p, nil
}

func (s *Store) follow(c protocol.Conversation) (err error) {
	f := &follower{}
	r, listed := s.newest(func(r record) bool { return r.ID == c.ID && r.File == c.File })
	if listed {
		if err := s.syncCatalog(); err != nil {
			return err
		}
		f.record = r
		f.index, err = logfile.Open(s.FS, s.indexName(r.Number), func(_ int64, batch []byte) error { return f.load(batch, true) })
		if err == nil {
			err = s.attachTrunk(&f.snapshot)
		}
		if err != nil {
			_ = f.close() // nothing was added
			f.index = nil
			err = damaged(r, err)
			if !errors.Is(err, ErrDamaged) {
				return err
			}
		}
	}
	// A damaged copy gives way to a new one, for which Pi's file is read from its start.
	if f.index == nil {
		f.snapshot = snapshot{record: s.newRecord(c.ID, c.File)}
		f.ParentID, f.Replaces = r.ParentID, r.Replaces
	}
	s.activate(f)
	return nil
}

func (s *Store) activate(f *follower) {
	_ = s.Close() // all that it wrote is synced
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active = f
}

// commit makes the pass durable, and shows it to readers.
func (p *pass) commit() error {
	if err := p.saveData(); err != nil || !p.changed() {
		return err
	}
	s, f := p.store, p.follower
	if err := p.saveIndex(); err != nil {
		// Only opening the index again tells what it holds now.
		return errors.Join(err, s.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f.snapshot = p.snapshot
	p.edit, p.origin = s.edit(f.snapshot), nil
	return nil
}

func (p *pass) saveIndex() (err error) {
	s, f := p.store, p.follower
	if f.index != nil {
		return p.saveBatch(f.index)
	}
	if parent, ok := s.copyOfFile(p.Header.Parent); ok {
		p.ParentID = parent.ID
	}
	if err := s.syncTrunk(p.trunk); err != nil {
		return err
	}
	if f.index, err = s.newIndex(p.record); err != nil {
		return err
	}
	if err := p.saveBatch(f.index); err != nil {
		return err
	}
	return s.register(p.record)
}

// finish commits, and returns all that went wrong.
func (p *pass) finish() error {
	if err := p.commit(); err != nil {
		return fmt.Errorf("copy conversation %s: %w", p.ID, err)
	}
	return p.readErr
}

// Sync copies what is new in a conversation's file. Entries that follow a lost one wait for Settle
// or Prepare.
func (s *Store) Sync(c protocol.Conversation) error {
	p, err := s.begin(c)
	if err != nil {
		return err
	}
	return p.finish()
}

// readNew reads on until the file ends or has a gap.
func (p *pass) readNew() {
	p.gap, p.readErr = nil, nil
	if p.File == "" {
		return
	}
	f := p.follower
	if f.source != nil {
		p.readErr = p.read(f.source)
		if p.gap != nil {
			return
		}
	}
	file, err := p.store.Sessions.Open(p.File)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		p.readErr = err
	case sameFile(file, f.source):
		_ = file.Close() // it was only read
	default:
		f.dropSource()
		f.source = file
		p.readErr = p.read(file)
	}
}

func sameFile(a, b *os.File) bool {
	first, errA := a.Stat()
	second, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func tailBefore(file io.ReaderAt, offset int64) uint32 {
	tail := make([]byte, min(offset, tailBytes))
	n, _ := file.ReadAt(tail, offset-int64(len(tail))) // a short read gives another checksum
	return sessionfile.Checksum(0, tail[:n])
}

func (p *pass) read(file *os.File) error {
	size, err := sessionfile.Size(file)
	if err != nil {
		return err
	}
	if size < p.Read.Offset || tailBefore(file, p.Read.Offset) != p.Read.Tail {
		p.Read = position{}
	}
	defer func() { p.Read.Tail = tailBefore(file, p.Read.Offset) }()
	lines := sessionfile.NewScanner(file, p.Read.Offset, size)
	for lines.Scan() {
		line := lines.Line()
		entry, err := line.Parse()
		if err != nil && !line.Terminated {
			break // Pi may be writing it
		}
		if err == nil {
			if err := p.take(file, line, entry); err != nil {
				return err
			}
		}
		if p.gap != nil {
			p.gap.next = firstMarked(entry, lines)
			break
		}
		p.Read.Offset = line.End
	}
	return lines.Err()
}

func firstMarked(entry sessionfile.Entry, rest *sessionfile.Scanner) row {
	for ahead := 0; entry.Mark() == 0 && ahead < 16 && rest.Scan(); ahead++ {
		entry, _ = rest.Line().Parse() // a bad line has no mark
	}
	return rowForMatching(entry)
}

// take adds a line of Pi's file, unless the copy has it or it is no entry of this conversation.
func (p *pass) take(file io.ReaderAt, line sessionfile.Line, entry sessionfile.Entry) error {
	if entry.IsHeader() {
		p.Read.Foreign = string(entry.ID) != p.ID
		if !p.Read.Foreign && p.Header.ID == "" && line.Whole {
			p.Header = entry.Header()
			p.findOrigin()
		}
		return nil
	}
	if entry.Check() != nil || p.lookup(entry.ID) != noRow {
		return nil
	}
	parent, known := p.parentOf(entry)
	switch {
	case p.Read.Foreign && parent == noRow:
		return nil
	case !known:
		p.gap = &gap{missing: cloneID(entry.ParentID), at: entry.Time}
		return nil
	}
	if p.shareWithOrigin(line, entry) {
		return nil
	}
	if keep := p.replacementForFirstKept(entry, parent); keep != noRow {
		changed, source, err := line.With(file, entry.KeepFrom(p.idOf(keep)))
		// The line may no longer be the one that was checked.
		again, _ := changed.Parse()
		if err != nil || again.ID != entry.ID || again.ParentID != entry.ParentID {
			return cmp.Or(err, errChanged)
		}
		return p.addRebuiltLine(source, changed, parent)
	}
	return p.add(file, line, entry, parent)
}

// replacementForFirstKept is for a compaction that keeps entries from one that is lost: Pi would keep none. It
// returns the start of the last turn that has rebuilt entries.
func (p *pass) replacementForFirstKept(entry sessionfile.Entry, parent int) int {
	if !entry.IsCompaction() {
		return noRow
	}
	id := entry.FirstKept()
	kept := p.lookup(id)
	if id == entry.ID || kept != noRow && (!p.rows[kept].rebuilt || p.rows[kept].kind != sessionfile.KindSilent) {
		return noRow
	}
	passed := false
	for i := parent; i != noRow; i = int(p.rows[i].parent) {
		r := p.rows[i]
		passed = passed || r.rebuilt && r.kind.IsDialogue()
		if passed && r.kind == sessionfile.KindUser {
			return i
		}
	}
	return noRow
}

// mendGap joins what follows the gap to the newest entry, and reads on.
func (p *pass) mendGap() {
	var err error
	p.gaps++
	if p.gaps > maxGaps {
		err = fmt.Errorf("the session file has more than %d breaks", maxGaps)
	} else if p.lookup(p.gap.missing) == noRow {
		err = p.addGap(p.gap.missing, p.leaf(), p.gap.at)
	}
	if err != nil {
		p.gap, p.readErr = nil, err
		return
	}
	p.readNew()
}

func (p *pass) mendGaps() {
	for p.gap != nil {
		p.mendGap()
	}
}
