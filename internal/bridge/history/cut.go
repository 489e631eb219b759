package history

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// ErrNotCopied means that no copy holds an entry, as after a turn that ended on a full volume.
var ErrNotCopied = errors.New("the bridge's copy of the conversation lacks the entry")

// Cut is a selection of a conversation's entries. Nothing that happens later changes it.
type Cut struct {
	store *Store
	view  snapshot
	rows  []int32
	// fresh is the header of a new conversation that is made from the cut.
	fresh sessionfile.Header
}

// Cut returns the history through an anchor: the branch that ends at its last entry. Labels and
// compactions on the branch stay as they are; those that came later are no part of it.
func (s *Store) Cut(anchor protocol.TurnEntries) (*Cut, error) {
	now := time.Now().UTC().Truncate(time.Millisecond)
	cut := &Cut{store: s, fresh: sessionfile.Header{Version: sessionfile.Version, ID: sessionfile.NewConversationID(now), Time: now}}
	var failure error
	for _, r := range slices.Backward(s.list()) {
		if r.ID != anchor.ConversationID {
			continue
		}
		view, err := s.view(r, anchor.Last != "")
		failure = cmp.Or(failure, err)
		last := view.rowOf(anchor.Last)
		if err == nil && (last != noRow || anchor.Last == "") {
			cut.view, cut.rows = view, view.branch(last)
			cut.fresh.Version = max(cut.fresh.Version, view.Header.Version)
			return cut, nil
		}
	}
	if anchor.Last == "" {
		return cut, nil
	}
	return nil, cmp.Or(failure, fmt.Errorf("%w: %s of conversation %s", ErrNotCopied, anchor.Last, anchor.ConversationID))
}

// Whole returns every entry of a conversation, under its own id.
func (s *Store) Whole(c protocol.Conversation) (*Cut, error) {
	view, err := s.viewOf(c, true)
	if err != nil {
		return nil, err
	}
	header := view.ownHeader("")
	header.Cwd, header.Parent = "", ""
	return &Cut{store: s, view: view, rows: view.allRows(), fresh: header}, nil
}

// Active returns the branch that Pi continues when it opens a conversation.
func (s *Store) Active(c protocol.Conversation) (*Cut, error) {
	cut, err := s.Whole(c)
	if err == nil {
		cut.rows = cut.view.branch(cut.view.leaf())
	}
	return cut, err
}

// HasNoMessage reports whether the cut holds no message, or none but its last entry.
func (c *Cut) HasNoMessage(butLast bool) bool {
	rows := c.rows
	if butLast && len(rows) > 0 {
		rows = rows[:len(rows)-1]
	}
	return !slices.ContainsFunc(rows, func(i int32) bool { return c.view.rows[i].kind.IsDialogue() })
}

// Source returns the id of the conversation that was cut.
func (c *Cut) Source() string { return c.view.ID }

// Places numbers the cut's entries from 1.
func (c *Cut) Places() map[protocol.EntryID]int {
	places := make(map[protocol.EntryID]int, len(c.rows))
	for place, i := range c.rows {
		places[c.view.rows[i].id] = place + 1
	}
	return places
}

// Size returns how many bytes WriteTo writes.
func (c *Cut) Size() int64 { return c.size(c.fresh) }

// WriteTo writes the cut as a session file. Its header names no folder, as Pi would not open it on
// a machine that lacks that one.
func (c *Cut) WriteTo(w io.Writer) (int64, error) {
	if err := c.write(w, c.fresh); err != nil {
		return 0, err
	}
	return c.Size(), nil
}

// header returns the header of a conversation that continues the cut in the same place.
func (c *Cut) header() sessionfile.Header {
	header := c.fresh
	header.Cwd, header.Parent = cmp.Or(c.view.Header.Cwd, c.store.Cwd), c.view.File
	return header
}

func (c *Cut) size(header sessionfile.Header) int64 {
	size := int64(len(header.Line()))
	for _, i := range c.rows {
		size += int64(c.view.rows[i].size) + 1
	}
	return size
}

func (c *Cut) write(w io.Writer, header sessionfile.Header) error {
	if _, err := w.Write(header.Line()); err != nil {
		return err
	}
	return c.each(func(r *reader, i int32) error {
		if err := r.copy(w, i); err != nil {
			return err
		}
		_, err := w.Write([]byte{'\n'})
		return err
	})
}

// shareWith begins an empty copy with a branch.
func (c *Cut) shareWith(e *edit) error {
	return c.each(func(r *reader, i int32) error {
		_, entry, err := r.entry(i)
		if err == nil {
			e.share(c.view.rows[i], entry)
		}
		return err
	})
}

func (c *Cut) each(visit func(*reader, int32) error) error {
	r := c.store.reader(c.view)
	defer r.close()
	for _, i := range c.rows {
		if err := visit(r, i); err != nil {
			return err
		}
	}
	return nil
}

// reader reads the lines of a copy, and checks each.
type reader struct {
	store *Store
	view  snapshot
	// data is the file of the copy with the number opened.
	data   disk.File
	opened int32
	buffer []byte
}

func (s *Store) reader(view snapshot) *reader { return &reader{store: s, view: view} }

func (r *reader) open(row row) (err error) {
	if r.data != nil && r.opened == row.copy {
		return nil
	}
	r.close()
	r.opened = row.copy
	if r.data, err = r.store.FS.OpenFile(r.store.dataName(int(row.copy)), os.O_RDONLY); err != nil {
		r.data = nil
		return damaged(r.view.record, err)
	}
	if r.buffer == nil {
		r.buffer = make([]byte, bufferBytes)
	}
	return nil
}

func (r *reader) close() {
	if r.data != nil {
		_ = r.data.Close() // it was only read
	}
}

func (r *reader) damage(i int32) error {
	return damaged(r.view.record, fmt.Errorf("%w: entry %s in %s fails its checksum",
		ErrDamaged, r.view.rows[i].id, r.store.dataName(int(r.view.rows[i].copy))))
}

func (r *reader) copy(w io.Writer, i int32) error {
	row := r.view.rows[i]
	if err := r.open(row); err != nil {
		return err
	}
	err := copyLine(w, r.data, int64(row.offset), int64(row.size), row.checksum, r.buffer)
	if errors.Is(err, errChanged) {
		return r.damage(i)
	}
	return err
}

func (r *reader) entry(i int32) (sessionfile.Line, sessionfile.Entry, error) {
	row := r.view.rows[i]
	if err := r.open(row); err != nil {
		return sessionfile.Line{}, sessionfile.Entry{}, err
	}
	lines := sessionfile.NewScanner(r.data, int64(row.offset), int64(row.offset)+int64(row.size))
	lines.Scan()
	line := lines.Line()
	if err := lines.Err(); err != nil {
		return line, sessionfile.Entry{}, err
	}
	if line.Checksum != row.checksum {
		return line, sessionfile.Entry{}, r.damage(i)
	}
	entry, err := line.Parse()
	return line, entry, err
}
