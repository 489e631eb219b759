package history

import (
	"iter"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// span is a turn that was found in a file: the rows from first down to last.
type span struct {
	first, last int32
	// lastMessage is its last message.
	lastMessage int32
	parent      protocol.TurnNumber
}

// spans divides a tree into turns. A file does not say where a run ended, so every message of the
// user's starts a turn, as does a reply that an extension's message set off, or one on a new branch.
func (s *snapshot) spans() (spans []span, head protocol.TurnNumber) {
	turnOf := make([]int32, len(s.rows))
	for i, r := range s.rows {
		var turn int32
		if r.parent != noRow {
			turn = turnOf[r.parent]
		}
		at := int32(i)
		switch r.kind {
		case sessionfile.KindUser:
			spans = append(spans, span{first: at, last: at, lastMessage: at, parent: protocol.TurnNumber(turn)})
			turn = int32(len(spans))
		case sessionfile.KindAssistant, sessionfile.KindToolResult:
			before, trigger := s.dialogueBefore(at)
			if turn == 0 || spans[turn-1].lastMessage != before || trigger != at {
				spans = append(spans, span{first: trigger, parent: protocol.TurnNumber(turn)})
				turn = int32(len(spans))
			}
			spans[turn-1].last, spans[turn-1].lastMessage = at, at
		case sessionfile.KindNote:
			if turn > 0 && spans[turn-1].last == r.parent {
				spans[turn-1].last = at
			}
		}
		turnOf[i], head = turn, protocol.TurnNumber(turn)
	}
	return spans, head
}

// dialogueBefore returns the last message above a row that is not an extension's. If an extension
// spoke after a finished reply, wake is its message, and otherwise the row itself.
func (s *snapshot) dialogueBefore(at int32) (before, trigger int32) {
	const maxDistance = 1000
	trigger = at
	before = s.rows[at].parent
	for distance := 0; before != noRow && distance < maxDistance; distance++ {
		switch s.rows[before].kind {
		case sessionfile.KindCustom:
			trigger = before
		case sessionfile.KindAssistant:
			return before, trigger
		case sessionfile.KindUser, sessionfile.KindToolResult:
			return before, at
		}
		before = s.rows[before].parent
	}
	return noRow, trigger
}

// Turns returns the turns that are found in a draft, numbered from 1, and the one that it continues.
func (d *Draft) Turns() (turns iter.Seq2[protocol.Turn, error], head protocol.TurnNumber) {
	spans, head := d.spans()
	return func(yield func(protocol.Turn, error) bool) {
		r := d.store.reader(d.snapshot)
		defer r.close()
		for i, found := range spans {
			turn, err := r.turn(found)
			turn.Number = protocol.TurnNumber(i + 1)
			if !yield(turn, err) || err != nil {
				return
			}
		}
	}, head
}

func (r *reader) turn(found span) (protocol.Turn, error) {
	rows := r.view.rows
	turn := protocol.Turn{
		Origin: protocol.OriginImport, Parent: found.parent,
		Entries: &protocol.TurnEntries{ConversationID: r.view.ID, First: rows[found.first].id, Last: rows[found.last].id},
		Outcome: protocol.OutcomeFailed, Reason: protocol.ReasonNoReply, Message: "the session file holds no final reply",
	}
	for i := found.last; i >= found.first; i = rows[i].parent {
		if i != found.first && i != found.last && rows[i].kind != sessionfile.KindAssistant {
			continue
		}
		_, entry, err := r.entry(i)
		if err != nil {
			return turn, err
		}
		turn.Usage = turn.Usage.Add(entry.Usage())
		if i == found.last {
			turn.EndedAt = entry.Time
		}
		if i == found.lastMessage && rows[i].kind == sessionfile.KindAssistant {
			setOutcome(&turn, entry)
		}
		if i == found.first {
			turn.StartedAt = entry.Time
			turn.Prompt = sessionfile.OneLine(entry.Text(), sessionfile.DetailChars)
		}
	}
	return turn, nil
}

func setOutcome(turn *protocol.Turn, reply sessionfile.Entry) {
	text := reply.Reply()
	turn.Reply = rpc.Clip(text, protocol.MaxReplyBytes)
	turn.ReplyTruncated = len(text) > protocol.MaxReplyBytes
	switch reason, message := reply.Stop(); reason {
	case sessionfile.StopToolUse:
	case sessionfile.StopError:
		turn.Reason, turn.Message = protocol.ReasonModelError, sessionfile.OneLine(message, sessionfile.DetailChars)
	case sessionfile.StopLength:
		turn.Reason, turn.Message = protocol.ReasonOutputLimit, rpc.LengthMessage
	case sessionfile.StopAborted:
		turn.Outcome, turn.Reason, turn.Message = protocol.OutcomeAborted, protocol.ReasonAborted, ""
	default:
		turn.Outcome, turn.Reason, turn.Message = protocol.OutcomeSucceeded, protocol.ReasonCompleted, ""
	}
}

// Inherited yields those of a session's turns that lie on the cut, which is the history through the
// turn last. Turns come by rising number. Their entries, not their parents, decide: Pi can move
// within a conversation and between them without the journal's knowing where to.
func (c *Cut) Inherited(turns iter.Seq2[protocol.Turn, error], last protocol.TurnNumber) iter.Seq2[protocol.Turn, error] {
	return func(yield func(protocol.Turn, error) bool) {
		places := c.Places()
		var parent protocol.TurnNumber
		reached := 0
		for turn, err := range turns {
			if err != nil {
				yield(turn, err)
				return
			}
			if turn.Number > last {
				return
			}
			entries, place, ok := c.place(turn, places)
			// A turn with no entries of its own has only its parent to tell its branch.
			onCut := ok && place >= reached && (entries.First != "" || turn.Parent == parent)
			if !onCut && turn.Number != last {
				continue
			}
			turn.Entries, turn.Parent = &entries, parent
			turn.Inherited = true
			// Cursors, keys and names belong to the session in which the turn ran.
			turn.StartCursor, turn.EndCursor = "", ""
			turn.Key, turn.Name, turn.Generation = "", "", 0
			if !yield(turn, nil) {
				return
			}
			parent, reached = turn.Number, place
		}
	}
}

// place returns a turn's anchor within the cut, and the place of its last entry.
func (c *Cut) place(turn protocol.Turn, places map[protocol.EntryID]int) (protocol.TurnEntries, int, bool) {
	if turn.Entries == nil {
		return protocol.TurnEntries{}, 0, false
	}
	entries := *turn.Entries
	entries.ConversationID = c.fresh.ID
	first, last := places[entries.First], places[entries.Last]
	switch {
	case entries.First == "":
		return entries, last, last > 0 || entries.Last == ""
	case first == 0:
		return entries, 0, false
	case last < first:
		// Pi's own fork gives labels new ids, and can cut inside a turn.
		last = first
		for last < len(c.rows) && c.continues(c.rows[last]) {
			last++
		}
		entries.Last = c.view.rows[c.rows[last-1]].id
	}
	return entries, last, true
}

func (c *Cut) continues(i int32) bool {
	kind := c.view.rows[i].kind
	return kind != sessionfile.KindUser && kind != sessionfile.KindCustom
}
