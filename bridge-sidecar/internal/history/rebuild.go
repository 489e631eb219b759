package history

import (
	"errors"
	"fmt"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/sessionfile"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// walk matches a turn's frames to rows one by one, and fills in what is lost.
type walk struct {
	*pass
	run Run
	// first is the row of the turn's first message, and last that of the newest match.
	first, last int
	// skipped is set when a message had no entry, and could not be given one.
	skipped bool
}

// rebuild is Settle for a turn whose frames and entries disagree.
func (p *pass) rebuild(run Run) (Anchor, error) {
	w := walk{pass: p, run: run, first: none, last: p.floor(run)}
	err := w.all()
	if err == nil && w.first == none && w.skipped {
		if err = p.finish(); err == nil {
			return p.store.rebuildApart(run)
		}
	}
	if w.first == none {
		w.last = none
	}
	return p.anchor(run, w.first, p.extend(run, w.last)), errors.Join(err, p.finish())
}

// rebuildApart is for a turn that is nowhere, while its conversation has gone on without it. The
// turn gets a copy of its own, so that it does not become part of the one that Pi resumes.
func (s *Store) rebuildApart(run Run) (Anchor, error) {
	failed := Anchor{Conversation: run.Conversation, Entries: protocol.TurnEntries{ConversationID: run.Conversation.ID}}
	cut, err := s.Cut(run.Previous)
	if err != nil {
		return failed, err
	}
	draft, err := s.draft(cut.header(), "", cut.copyTo)
	if err != nil {
		return failed, err
	}
	draft.ParentID = run.Conversation.ID
	if err := s.Publish(draft); err != nil {
		return failed, err
	}
	p, err := s.begin(draft.Conversation())
	if err != nil {
		return failed, err
	}
	w := walk{pass: p, run: run, first: none, last: p.leaf()}
	err = w.all()
	anchor := p.anchor(run, w.first, w.last)
	anchor.Conversation = run.Conversation
	anchor.Repair = "No session file holds the turn; it was rebuilt from the journal."
	return anchor, errors.Join(err, p.finish())
}

func (w *walk) all() error {
	for frame, err := range w.run.Frames {
		if err == nil {
			if entry, ok := sessionfile.Announced(frame); ok {
				err = w.step(entry)
			}
		}
		if err != nil {
			return fmt.Errorf("rebuild the turn from the journal: %w", err)
		}
	}
	return nil
}

func (w *walk) step(entry sessionfile.Entry) error {
	mark, millis := entry.Mark(), max(entry.Time.UnixMilli(), 0)
	from := w.last + 1
	if entry.Kind() == sessionfile.KindNote && w.first != none {
		from = w.first // a hook's entry can overtake its frame
	}
	found := w.match(from, mark, millis)
	for found == none && w.gapBefore(mark, millis) {
		from = len(w.rows)
		w.cross()
		found = w.match(from, mark, millis)
	}
	if found == none {
		// If the file goes on from here with no gap, Pi itself has dropped the entry.
		if w.goesOn(millis) {
			w.skipped = true
			return nil
		}
		if added, err := w.remake(entry); !added {
			return err
		}
		found = w.leaf()
	}
	if w.first == none && entry.Kind().Spoken() {
		w.first = found
	}
	w.last = max(w.last, found)
	return nil
}

// goesOn reports whether the copy has a message that came after one of this time.
func (w *walk) goesOn(millis int64) bool {
	for _, r := range w.rows[w.last+1:] {
		if r.kind.Spoken() && r.millis >= millis {
			return true
		}
	}
	return false
}

// remake appends the entry that a frame announced.
func (w *walk) remake(entry sessionfile.Entry) (bool, error) {
	at, parent := entry.Time, w.leaf()
	if at.IsZero() {
		at = w.run.EndedAt
	}
	if entry.Type == "compaction" && w.lookup(protocol.EntryID(entry.Field("firstKeptEntryId"))) == none {
		// It would hide the messages that it meant to keep. Without it, Pi compacts again.
		return false, nil
	}
	if entry.ID != "" {
		return w.restore(entry, at)
	}
	err := w.addRebuilt(entry.Rebuild(sessionfile.NewEntryID(), w.idOf(parent), at), parent)
	return err == nil, err
}

// restore appends an entry that its frame held whole.
func (w *walk) restore(entry sessionfile.Entry, at time.Time) (bool, error) {
	if w.lookup(entry.ID) != none {
		return false, nil
	}
	parent, known := w.parentOf(entry)
	if !known {
		if err := w.addGap(entry.ParentID, w.leaf(), at); err != nil {
			return false, err
		}
		parent = w.leaf()
	}
	err := w.addRebuilt(entry.Rebuild(entry.ID, entry.ParentID, at), parent)
	return err == nil, err
}
