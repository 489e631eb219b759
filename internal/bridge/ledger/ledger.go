// Package ledger keeps every ended turn, long after the journal has let its records go. It is a
// logfile with one Entry, as JSON, for each.
package ledger

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/logfile"
)

const fileName = "turns.log"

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
	file *logfile.File

	mu       sync.RWMutex
	byNumber map[protocol.TurnNumber]int64
	byName   map[string]int64
	highest  protocol.TurnNumber
}

// Open opens the ledger, or unless readOnly creates it.
func Open(fsys disk.FS, readOnly bool) (*Ledger, error) {
	l := &Ledger{byNumber: map[protocol.TurnNumber]int64{}, byName: map[string]int64{}}
	open := logfile.Open
	if readOnly {
		open = logfile.OpenReadOnly
	}
	var err error
	l.file, err = open(fsys, fileName, func(offset int64, data []byte) error {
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
		data, err := json.Marshal(entry)
		if err != nil {
			return err
		}
		offset, err := l.file.Append(data)
		if err != nil {
			return cmp.Or(l.file.Sync(), err)
		}
		l.index(offset, data)
	}
	return l.file.Sync()
}

// Number returns the turn with a number, or nil.
func (l *Ledger) Number(number protocol.TurnNumber) (*Entry, error) {
	l.mu.RLock()
	offset, ok := l.byNumber[number]
	l.mu.RUnlock()
	return l.read(offset, ok)
}

// Named returns the turn that was submitted to this session under a name, or nil.
func (l *Ledger) Named(name string) (*Entry, error) {
	l.mu.RLock()
	offset, ok := l.byName[name]
	l.mu.RUnlock()
	return l.read(offset, ok)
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
