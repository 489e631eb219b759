package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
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
	w := walk{pass: p, run: run, first: noRow, last: p.previousTurnEnd(run)}
	err := w.all()
	if err == nil && w.first == noRow && w.skipped {
		err = p.finish()
		if err == nil {
			return p.store.rebuildApart(run)
		}
	}
	if w.first == noRow && err != nil {
		return Anchor{Conversation: run.Conversation}, errors.Join(err, p.finish())
	}
	if w.first == noRow {
		w.last = noRow
	}
	return p.anchor(run, w.first, p.includeUnannounced(run, w.last)), errors.Join(err, p.finish())
}

// rebuildApart is for a turn that is nowhere, while its conversation has gone on without it.
func (s *Store) rebuildApart(run Run) (Anchor, error) {
	entries, err := s.Remake(run.Previous, run)
	if err != nil {
		return Anchor{Conversation: run.Conversation}, err
	}
	return Anchor{Entries: entries[0], Conversation: run.Conversation, Repair: RemadeMessage}, nil
}

// RemadeMessage reports what Remake did to a turn.
const RemadeMessage = "No session file holds the turn; it was rebuilt from the journal."

// Remake builds turns that follow one another from their frames alone. They get a conversation of
// their own, with no file, so that they do not become part of one that Pi resumes.
func (s *Store) Remake(previous protocol.TurnEntries, runs ...Run) ([]protocol.TurnEntries, error) {
	cut, err := s.Cut(previous)
	if err != nil {
		return nil, err
	}
	var anchors []protocol.TurnEntries
	draft, err := s.draft(cut.header(), "", func(e *edit) error {
		err := cut.shareWith(e)
		for i := 0; i < len(runs) && err == nil; i++ {
			w := walk{pass: &pass{edit: e}, run: runs[i], first: noRow, last: e.leaf()}
			err = w.all()
			anchors = append(anchors, protocol.TurnEntries{ConversationID: e.ID, First: e.idOf(w.first), Last: e.idOf(w.last), Rebuilt: true})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	draft.ParentID = previous.ConversationID
	return anchors, s.Publish(draft)
}

func (w *walk) all() error {
	for entry, err := range w.run.Announced {
		if err == nil {
			err = w.step(entry)
		}
		if err != nil {
			return fmt.Errorf("rebuild the turn from the journal: %w", err)
		}
	}
	return nil
}

func (w *walk) step(entry sessionfile.Entry) error {
	seen := announcementOf(entry)
	from := w.last + 1
	if entry.Kind() == sessionfile.KindNote && w.first != noRow {
		from = w.first // a hook's entry can overtake its frame
	}
	found := w.match(from, seen)
	for found == noRow && w.gapBefore(seen) {
		from = len(w.rows)
		w.mendGap()
		found = w.match(from, seen)
	}
	if found == noRow {
		// If the file goes on from here with no gap, Pi itself has dropped the entry.
		if w.hasMessageSince(seen.Since) {
			w.skipped = true
			return nil
		}
		if added, err := w.remake(entry); !added {
			return err
		}
		found = w.leaf()
	}
	if w.first == noRow && entry.Kind().IsDialogue() {
		w.first = found
	}
	w.last = max(w.last, found)
	return nil
}

// hasMessageSince reports whether the copy has a message that came after one of this time.
func (w *walk) hasMessageSince(millis int64) bool {
	return slices.ContainsFunc(w.rows[w.last+1:], func(r row) bool { return r.kind.IsDialogue() && r.millis >= millis })
}

// remake appends the entry that a frame announced.
func (w *walk) remake(entry sessionfile.Entry) (bool, error) {
	at, parent := cmp.Or(entry.Time, entry.Seen), w.leaf()
	if entry.IsCompaction() && w.lookup(entry.FirstKept()) == noRow {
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
	if w.lookup(entry.ID) != noRow {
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
