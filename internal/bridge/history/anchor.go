package history

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

const (
	// slack is how far a file's or an entry's time may lie before that of the frame that went with it.
	slack = 2 * time.Second
	// writeDelay is how long after its frame Pi may write an entry.
	writeDelay = 2 * time.Millisecond
	// maxCandidates bounds the files that are searched for a turn.
	maxCandidates = 32
)

// announcement is what a frame says of an entry: its mark, and between which times it was written.
type announcement struct {
	Mark  sessionfile.Mark `json:"mark"`
	Since int64            `json:"since,omitempty"`
	Until int64            `json:"until,omitempty"`
}

func announcementOf(entry sessionfile.Entry) announcement {
	return announcement{Mark: entry.Mark(), Since: max(entry.Time.UnixMilli(), 0), Until: max(entry.Seen.Add(writeDelay).UnixMilli(), 0)}
}

// Trail is what a turn's frames say of its entries, in a fixed size. It starts at the first message.
type Trail struct {
	First announcement `json:"first,omitzero"`
	Count int64        `json:"count,omitempty"`
	// Sum adds up the marks. It takes no account of order, as a hook's entry can overtake a frame.
	Sum sessionfile.Mark `json:"sum,omitempty"`
}

// Add takes the next entry that a frame of the turn announces. Its long strings may be cut short.
func (t *Trail) Add(entry sessionfile.Entry) {
	if t.Count == 0 && !entry.Kind().IsDialogue() {
		return
	}
	seen := announcementOf(entry)
	if t.Count == 0 {
		t.First = seen
	}
	t.Count++
	t.Sum += seen.Mark
}

// Run is a turn as the journal knows it.
type Run struct {
	// Conversation is the one that Pi was last known to be on.
	Conversation protocol.Conversation
	// Previous is the anchor of the turn that this one continues, if any.
	Previous  protocol.TurnEntries
	Trail     Trail
	StartedAt time.Time

	// The rest is for Settle.
	EndedAt time.Time
	// Interrupted is set when Pi is gone, and may have written entries whose frames never came.
	Interrupted bool
	// Announced yields, whole, what the turn's frames announced. It is used only when the trail and
	// the file disagree.
	Announced iter.Seq2[sessionfile.Entry, error]
}

// Anchor is a turn's place in the history.
type Anchor struct {
	// Entries is zero if nothing at all could be found out.
	Entries protocol.TurnEntries
	// Diverged is set when the turn does not continue Run.Previous.
	Diverged bool
	// Conversation is the one that the turn ran in.
	Conversation protocol.Conversation
	// Repair says what had to be made anew, if anything.
	Repair string
}

// Locate finds the first entry of a turn that is running. Entries.First is empty if Pi has not
// written it yet. The anchor holds even when the error says that the copy is behind.
func (s *Store) Locate(run Run) (Anchor, error) {
	p, first, err := s.search(run)
	if err != nil {
		return Anchor{Conversation: run.Conversation}, err
	}
	return p.anchor(run, first, first), p.finish()
}

// Settle anchors a turn that has ended, and makes its entries durable. The anchor is the best there
// is even when the error says that the copy is behind.
func (s *Store) Settle(run Run) (Anchor, error) {
	p, first, err := s.search(run)
	if err != nil {
		return Anchor{Conversation: run.Conversation}, err
	}
	last, whole := p.followTrail(run.Trail, first)
	if !whole {
		return p.rebuild(run)
	}
	if first == noRow && run.Interrupted {
		p.mendGaps()
		first = p.firstUnannounced(run)
		last = first
	}
	return p.anchor(run, first, p.includeUnannounced(run, last)), p.finish()
}

// search begins a pass over the conversation that holds the turn's first message, or else over the
// one that the journal knows.
func (s *Store) search(run Run) (*pass, int, error) {
	p, first, err := s.searchIn(run.Conversation, run)
	if err != nil || first != noRow || run.Trail.Count == 0 {
		return p, first, err
	}
	other, ok := s.searchOtherFiles(run)
	if !ok {
		return p, noRow, nil
	}
	_ = p.commit() // no turn depends on what is new there, and a later pass reads it again
	return s.searchIn(other, run)
}

func (s *Store) searchIn(c protocol.Conversation, run Run) (*pass, int, error) {
	p, err := s.begin(c)
	if err != nil || run.Trail.Count == 0 {
		return p, noRow, err
	}
	from := p.previousTurnEnd(run) + 1
	for {
		if first := p.match(from, run.Trail.First); first != noRow {
			return p, first, nil
		}
		if !p.gapBefore(run.Trail.First) {
			return p, noRow, nil
		}
		from = len(p.rows)
		p.mendGap()
	}
}

// previousTurnEnd returns the last row that is known to belong to an earlier turn.
func (p *pass) previousTurnEnd(run Run) int {
	if run.Previous.Last == "" {
		return noRow
	}
	return p.rowOf(run.Previous.Last)
}

// fits reports whether an entry can be the one that was announced.
func fits(r row, seen announcement) bool {
	return r.mark == seen.Mark && (r.kind != sessionfile.KindCustom || r.millis >= seen.Since)
}

func (p *pass) match(from int, seen announcement) int {
	for i := from; i < len(p.rows); i++ {
		if fits(p.rows[i], seen) {
			return i
		}
	}
	return noRow
}

// gapBefore reports whether reading stopped at a gap that lies before an announced entry.
func (p *pass) gapBefore(seen announcement) bool {
	if p.gap == nil {
		return false
	}
	// An extension's message after the gap may be a later one with the same words.
	next := p.gap.next
	return p.gap.at.UnixMilli() < seen.Since || fits(next, seen) && (next.kind != sessionfile.KindCustom || next.millis <= seen.Until)
}

// searchOtherFiles looks for the turn in other files, as an extension can move Pi to one without a word.
func (s *Store) searchOtherFiles(run Run) (protocol.Conversation, bool) {
	since := run.StartedAt
	if run.Trail.First.Since > 0 {
		since = time.UnixMilli(run.Trail.First.Since)
	}
	names := s.Sessions.Recent(run.Conversation.File, since.Add(-slack))
	names = names[:min(len(names), maxCandidates)]
	// The turn is also in files that were forked later from the one that it ran in.
	for _, name := range slices.Backward(names) {
		id := s.conversationWithTrail(name, run.Trail)
		if id != "" && (id != run.Conversation.ID || name != run.Conversation.File) {
			return protocol.Conversation{ID: id, File: name}, true
		}
	}
	return protocol.Conversation{}, false
}

// conversationWithTrail returns the id of the conversation in a file, if the trail starts there.
func (s *Store) conversationWithTrail(name string, trail Trail) (id string) {
	file, err := s.Sessions.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	size, _ := sessionfile.Size(file) // 0 if it is no longer fit to be read
	for lines := sessionfile.NewScanner(file, 0, size); lines.Scan(); {
		entry, err := lines.Line().Parse()
		switch {
		case err != nil:
		case id == "":
			id = string(entry.ID)
			if !entry.IsHeader() || !sessionfile.ValidConversationID(id) {
				return ""
			}
		case fits(rowForMatching(entry), trail.First):
			return id
		}
	}
	return ""
}

// followTrail returns the row at which the trail ends, and whether the rows up to it are the trail's.
func (p *pass) followTrail(trail Trail, first int) (last int, whole bool) {
	if first == noRow {
		return noRow, trail.Count == 0
	}
	count, sum := int64(1), p.rows[first].mark
	last = first
	for i := first + 1; i < len(p.rows) && count < trail.Count; i++ {
		if r := p.rows[i]; int(r.parent) == last {
			last = i
			sum += r.mark
			if r.mark != 0 {
				count++
			}
		}
	}
	return last, count == trail.Count && sum == trail.Sum
}

// firstUnannounced returns the first message of a turn whose Pi died before it could announce one.
func (p *pass) firstUnannounced(run Run) int {
	first, previousTurnEnd := noRow, p.previousTurnEnd(run)
	for i := p.leaf(); i > previousTurnEnd && p.rows[i].millis >= run.StartedAt.Add(-slack).UnixMilli(); i = int(p.rows[i].parent) {
		if p.rows[i].kind.IsDialogue() {
			first = i
		}
	}
	return first
}

// includeUnannounced takes in the entries that came after the last announced one, but before the turn's end.
func (p *pass) includeUnannounced(run Run, last int) int {
	if last == noRow {
		return noRow
	}
	if run.Interrupted {
		p.mendGaps()
	}
	for i := last + 1; i < len(p.rows) && int(p.rows[i].parent) == last; i++ {
		if r := p.rows[i]; !run.Interrupted && (r.mark != 0 || r.millis > run.EndedAt.UnixMilli()) {
			break
		}
		last = i
	}
	return last
}

func (p *pass) continuesPrevious(i int, run Run) bool {
	previousTurnEnd := p.previousTurnEnd(run)
	if previousTurnEnd == noRow {
		return run.Previous.Last == "" && p.ID == run.Conversation.ID
	}
	for i > previousTurnEnd {
		i = int(p.rows[i].parent)
	}
	return i == previousTurnEnd
}

func (p *pass) anchor(run Run, first, last int) Anchor {
	a := Anchor{Conversation: run.Conversation, Entries: protocol.TurnEntries{ConversationID: p.ID}}
	a.Conversation.ID, a.Conversation.File = p.ID, p.File
	if first == noRow {
		if run.Previous.Last != "" {
			a.Entries.ConversationID, a.Entries.Last = run.Previous.ConversationID, run.Previous.Last
		}
		return a
	}
	a.Entries.First, a.Entries.Last = p.idOf(first), p.idOf(last)
	a.Diverged = !p.continuesPrevious(first, run)
	rebuilt := 0
	for i := last; i >= first; i = int(p.rows[i].parent) {
		if p.rows[i].rebuilt && p.rows[i].kind != sessionfile.KindSilent {
			rebuilt++
		}
	}
	a.Entries.Rebuilt = rebuilt > 0
	switch {
	case rebuilt > 0:
		a.Repair = fmt.Sprintf("The session file lacks %d of the turn's entries; they were rebuilt from the journal.", rebuilt)
	case p.gaps > 0:
		a.Repair = "The session file lacks entries from between two turns; what follows them was joined to what came before."
	}
	return a
}
