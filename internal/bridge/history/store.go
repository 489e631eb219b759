// Package history keeps the bridge's own copy of Pi's conversations, ties turns to their entries,
// and makes from that copy what resuming, reverting, forking and exporting need.
//
// The format, in one directory:
//
//	catalog.log    a logfile with one JSON record for each copy; a later one with its number replaces it
//	NUMBER.jsonl   a copy's entries as Pi wrote them, one a line, parents first
//	NUMBER.log     a logfile with one batch for each time that entries were added
//	turn-N.log     a logfile with frames of a turn that the journal has let go, and no copy held
//	commands.json  Pi's slash commands
//
// All is of version 1, but the index of a copy that shares its first entries with an earlier one, which
// is of version 2. Its NUMBER.jsonl has only the entries after those, and is made with the first.
//
// Entries are synced before their batch, and a first batch before its record, so whatever a crash
// leaves unreferenced is ignored and later overwritten.
package history

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/logfile"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

const (
	formatVersion  = 1
	sharingVersion = 2
	catalogName    = "catalog.log"
)

// Config says where a Store's data and Pi's files are.
type Config struct {
	// FS and Dir name the store's directory, which is made when first needed.
	FS  disk.FS
	Dir string
	// Sessions is where Pi's files are.
	Sessions sessionfile.Folder
	// Cwd is where Pi works, for conversations that come from elsewhere or from nothing.
	Cwd string
}

// Store holds the copies. One goroutine at a time may call Sync, Locate, Settle, Remake, Prepare, Publish,
// Prune, Restore, Held, KeepFrames, DropFrames, SetCommands and Close. Any may call the rest, of which
// only those that return a Draft write.
type Store struct {
	Config

	// largeRead is held while a client's read has a large entry in memory.
	largeRead sync.Mutex

	mu      sync.Mutex
	records []record
	highest int
	// active is the copy that follows a file of Pi's.
	active *follower
}

// record names a copy. Two may have one ID, as when a user copies a file and continues both.
type record struct {
	Version  int    `json:"version"`
	Number   int    `json:"number"`
	ID       string `json:"id"`
	File     string `json:"file,omitempty"`
	ParentID string `json:"parentId,omitempty"`
	// Replaces is the file that Pi left for this one at a revert.
	Replaces string `json:"replaces,omitempty"`
}

// Open reads the list of copies, and none of the copies. It writes nothing.
func Open(config Config) (*Store, error) {
	s := &Store{Config: config}
	catalog, err := logfile.OpenReadOnly(s.FS, s.name(catalogName), func(_ int64, data []byte) error {
		var r record
		if err := json.Unmarshal(data, &r); err != nil {
			return err
		}
		if r.Version != formatVersion {
			return laterVersion(r.Version)
		}
		s.remember(r)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return nil, fmt.Errorf("open the history in %s: %w", s.Dir, err)
	}
	return s, catalog.Close()
}

func laterVersion(version int) error {
	return fmt.Errorf("it has format version %d; use the release that wrote it", version)
}

// Close lets go of open files. Reads go on working.
func (s *Store) Close() error {
	s.mu.Lock()
	old := s.active
	s.active = nil
	s.mu.Unlock()
	if old == nil {
		return nil
	}
	return old.close()
}

func (s *Store) name(file string) string     { return path.Join(s.Dir, file) }
func (s *Store) dataName(number int) string  { return s.name(fmt.Sprintf("%06d.jsonl", number)) }
func (s *Store) indexName(number int) string { return s.name(fmt.Sprintf("%06d.log", number)) }

func (s *Store) newRecord(id, file string) record {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.highest++
	return record{Version: formatVersion, Number: s.highest, ID: strings.Clone(id), File: file}
}

func (s *Store) remember(r record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.highest = max(s.highest, r.Number)
	// Readers keep the slice that list gave them.
	at, known := slices.BinarySearchFunc(s.records, r.Number, func(r record, n int) int { return cmp.Compare(r.Number, n) })
	switch {
	case known:
		s.records = slices.Clone(s.records)
		s.records[at] = r
	case at == len(s.records):
		s.records = append(s.records, r)
	default:
		s.records = slices.Insert(slices.Clone(s.records), at, r)
	}
}

func (s *Store) list() []record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.records
}

// register adds a record to the catalog, durably.
func (s *Store) register(r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	catalog, err := logfile.Open(s.FS, s.name(catalogName), nil)
	if err != nil {
		return err
	}
	defer catalog.Close()
	if _, err := catalog.Append(data); err != nil {
		return err
	}
	if err := catalog.Sync(); err != nil {
		return err
	}
	s.remember(r)
	return nil
}

// syncCatalog makes the records that Open read durable. A process that died before its sync may
// have left one in the page cache alone, and turns must not come to rest on that.
func (s *Store) syncCatalog() error {
	catalog, err := logfile.Open(s.FS, s.name(catalogName), nil)
	if err != nil {
		return err
	}
	return catalog.Close()
}

// syncCopy makes durable all that view shows of a copy, as syncCatalog does for its record.
func (s *Store) syncCopy(number int) error {
	if s.active != nil && s.active.Number == number {
		return nil
	}
	index, err := logfile.Open(s.FS, s.indexName(number), nil)
	if err != nil {
		return markDamage(err)
	}
	return errors.Join(index.Close(), s.syncCatalog())
}

// newest returns the last record that fits.
func (s *Store) newest(fits func(record) bool) (record, bool) {
	for _, r := range slices.Backward(s.list()) {
		if fits(r) {
			return r, true
		}
	}
	return record{}, false
}

// find returns the copy of a conversation. Without a File, any with its ID will do.
func (s *Store) find(c protocol.Conversation) (record, bool) {
	return s.newest(func(r record) bool { return r.ID == c.ID && (c.File == "" || r.File == c.File) })
}

// Has reports whether the store has a copy of the conversation.
func (s *Store) Has(c protocol.Conversation) bool {
	_, ok := s.find(c)
	return ok
}

// view returns a copy as it stands. Unless rows are wanted, it may lack them.
func (s *Store) view(r record, rows bool) (snapshot, error) {
	s.mu.Lock()
	if s.active != nil && s.active.Number == r.Number {
		defer s.mu.Unlock()
		return s.active.snapshot, nil
	}
	s.mu.Unlock()
	view, err := s.read(r, rows)
	if err != nil {
		return snapshot{}, damaged(r, err)
	}
	return view, nil
}

// read takes a copy from its files, so its rows are the caller's own.
func (s *Store) read(r record, rows bool) (snapshot, error) {
	view := snapshot{record: r}
	index, err := logfile.OpenReadOnly(s.FS, s.indexName(r.Number), func(_ int64, batch []byte) error {
		return view.load(batch, rows)
	})
	if err != nil {
		return snapshot{}, err
	}
	_ = index.Close() // it was only read
	err = s.attachTrunk(&view)
	return view, err
}

// viewOf is view for a conversation. One that Pi has written nothing of yet is empty.
func (s *Store) viewOf(c protocol.Conversation, rows bool) (snapshot, error) {
	r, ok := s.find(c)
	if !ok {
		return snapshot{record: record{ID: c.ID, File: c.File}}, nil
	}
	return s.view(r, rows)
}

// ErrDamaged marks stored data that is missing or fails its checksum.
var ErrDamaged = errors.New("the bridge's copy is damaged")

func damaged(r record, err error) error {
	return fmt.Errorf("conversation %s: %w", r.ID, markDamage(err))
}

func markDamage(err error) error {
	if _, ok := errors.AsType[*logfile.DamageError](err); ok || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}
