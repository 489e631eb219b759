// Package ledger keeps every ended turn, long after the journal has let its records go. It is a
// logfile with one Entry, as JSON, for each.
package ledger

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/logfile"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

const (
	fileName  = "turns.log"
	draftName = "new-turns.log" + disk.TempSuffix
)

// Entry is an ended turn.
type Entry struct {
	protocol.Turn
	// Digest stands for the prompt of a submitted turn.
	Digest string `json:"digest,omitempty"`
	// Notices is the whole reply of a command that started no run, if Reply is cut short.
	Notices string `json:"notices,omitempty"`
}

// Ledger is an open ledger. One goroutine may Put while any others read.
type Ledger struct {
	fsys disk.FS

	mu       sync.RWMutex
	file     *logfile.File
	byNumber map[protocol.TurnNumber]int64
	byName   map[string]int64
	highest  protocol.TurnNumber
}

// Open opens the ledger, or unless readOnly creates it.
func Open(fsys disk.FS, readOnly bool) (*Ledger, error) { return open(fsys, fileName, readOnly) }

func open(fsys disk.FS, name string, readOnly bool) (*Ledger, error) {
	l := &Ledger{fsys: fsys, byNumber: map[protocol.TurnNumber]int64{}, byName: map[string]int64{}}
	openFile := logfile.Open
	if readOnly {
		openFile = logfile.OpenReadOnly
	}
	var err error
	l.file, err = openFile(fsys, name, func(offset int64, data []byte) error {
		l.index(offset, data)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("opening the turn ledger: %w", err)
	}
	return l, nil
}

func (l *Ledger) index(offset int64, data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if number := protocol.TurnNumber(gjson.GetBytes(data, "number").Int()); number != 0 {
		l.byNumber[number], l.highest = offset, max(l.highest, number)
	}
	// A fork's own turns may have the names that turns had in its source.
	if name := gjson.GetBytes(data, "name").Str; name != "" && !gjson.GetBytes(data, "inherited").Bool() {
		l.byName[name] = offset
	}
}

// Put stores entries durably. Each takes the place of an earlier one with its number or name. If it
// fails for lack of room, those before the one that did not fit are stored.
func (l *Ledger) Put(entries ...Entry) error {
	for _, entry := range entries {
		if err := l.add(entry); err != nil {
			return cmp.Or(l.file.Sync(), err)
		}
	}
	return l.file.Sync()
}

func (l *Ledger) add(entry Entry) error {
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	offset, err := l.file.Append(data)
	if err == nil {
		l.index(offset, data)
	}
	return err
}

// Draft writes many turns to a ledger of their own, which can take this one's place in one quick step. Any
// goroutine may call it, one at a time. The caller must pass the draft to Replace, or Discard it,
// even if it comes with an error.
func (l *Ledger) Draft(turns iter.Seq2[protocol.Turn, error]) (*Ledger, error) {
	err := l.fsys.Remove(draftName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	draft, err := open(l.fsys, draftName, false)
	if err != nil {
		return nil, err
	}
	for turn, err := range turns {
		if err == nil {
			err = draft.add(Entry{Turn: turn})
		}
		if err != nil {
			return draft, err
		}
	}
	return draft, draft.file.Sync()
}

// AddMissing gives a draft the entries of another ledger that it has none in place of.
func (l *Ledger) AddMissing(from *Ledger) error {
	offsets := slices.Collect(maps.Values(from.byName))
	for number, offset := range from.byNumber {
		if _, replaced := l.byNumber[number]; !replaced {
			offsets = append(offsets, offset)
		}
	}
	for _, offset := range offsets {
		entry, err := from.read(offset, true)
		if err == nil {
			err = l.add(*entry)
		}
		if err != nil {
			return err
		}
	}
	return l.file.Sync()
}

// Replace gives the ledger the entries of a draft in place of its own, durably. After an error the
// ledger must not be used.
func (l *Ledger) Replace(draft *Ledger) error {
	l.mu.Lock()
	old := l.file
	l.file, l.byNumber, l.byName, l.highest = draft.file, draft.byNumber, draft.byName, draft.highest
	l.mu.Unlock()
	return errors.Join(old.Close(), l.fsys.Rename(draftName, fileName), l.fsys.SyncDir("."))
}

// Discard removes a draft. What it can't remove only takes up space.
func (l *Ledger) Discard() {
	_ = l.Close()
	_ = l.fsys.Remove(draftName)
}

// Number returns the entry with a number, or nil.
func (l *Ledger) Number(number protocol.TurnNumber) (*Entry, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	offset, ok := l.byNumber[number]
	return l.read(offset, ok)
}

// Named returns the entry that was submitted to this session under a name, or nil.
func (l *Ledger) Named(name string) (*Entry, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	offset, ok := l.byName[name]
	return l.read(offset, ok)
}

// Find returns the turn with a number, or nil. It looks first among the newer turns that the state has.
func (l *Ledger) Find(number protocol.TurnNumber, newer []state.Turn) (*protocol.Turn, error) {
	if i := slices.IndexFunc(newer, func(turn state.Turn) bool { return turn.Number == number }); i >= 0 {
		return &newer[i].Turn, nil
	}
	entry, err := l.Number(number)
	if entry == nil || err != nil {
		return nil, err
	}
	return &entry.Turn, nil
}

// FindNamed is Find for the turn that was submitted under a name.
func (l *Ledger) FindNamed(name string, newer []state.Turn) (*state.Turn, error) {
	if i := slices.IndexFunc(newer, func(turn state.Turn) bool { return turn.Name == name }); i >= 0 {
		return &newer[i], nil
	}
	entry, err := l.Named(name)
	if entry == nil || err != nil {
		return nil, err
	}
	return &state.Turn{Turn: entry.Turn, Digest: entry.Digest}, nil
}

// Turns yields what Find gives after one number and through another. A fork lacks the turns that its
// source had abandoned.
func (l *Ledger) Turns(after, through protocol.TurnNumber, newer []state.Turn) iter.Seq2[protocol.Turn, error] {
	return func(yield func(protocol.Turn, error) bool) {
		for number := min(max(after, 0), through) + 1; number <= through; number++ {
			turn, err := l.Find(number, newer)
			if err != nil {
				yield(protocol.Turn{}, err)
				return
			}
			if turn != nil && !yield(*turn, nil) {
				return
			}
		}
	}
}

// Highest returns the highest turn number, or 0.
func (l *Ledger) Highest() protocol.TurnNumber {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.highest
}

func (l *Ledger) read(offset int64, found bool) (*Entry, error) {
	if !found {
		return nil, nil
	}
	data, err := l.file.ReadAt(offset)
	if err != nil {
		return nil, err
	}
	entry := new(Entry)
	err = json.Unmarshal(data, entry)
	// An imported turn, or one of an earlier release, has only its usage.
	entry.Spend = cmp.Or(entry.Spend, entry.Usage.Spend())
	return entry, err
}

// Close closes the file.
func (l *Ledger) Close() error { return l.file.Close() }
