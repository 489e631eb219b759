package history

import (
	"bufio"
	"cmp"
	"io"
	"maps"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

const (
	// maxPageBytes ends a page of entries early. Its first entry is served whatever its size.
	maxPageBytes = 8 << 20
	// largeEntryBytes keeps what all other readers hold to some tens of MiB.
	largeEntryBytes = 256 << 10
	// maxTools bounds the tools that a summary tells apart; further ones are left out.
	maxTools        = 4096
	toolDetailChars = 180
)

// Info sums up a conversation.
func (s *Store) Info(c protocol.Conversation) (protocol.SessionInfo, error) {
	view, err := s.viewOf(c, false)
	return view.info(), err
}

// CountsAndCursor returns the counts of a conversation, and the newest of its entries that Pi itself wrote.
func (s *Store) CountsAndCursor(c protocol.Conversation) (protocol.Counts, protocol.EntryID, error) {
	view, err := s.viewOf(c, true)
	newest := view.leaf()
	for newest != noRow && view.rows[newest].rebuilt {
		newest--
	}
	return view.Counts, view.idOf(newest), err
}

func (s *snapshot) info() protocol.SessionInfo {
	return protocol.SessionInfo{
		Conversation: s.conversation(), ParentID: s.ParentID, Name: s.Name, Cwd: s.Header.Cwd,
		CreatedAt: s.Header.Time, UpdatedAt: cmp.Or(s.UpdatedAt, s.Header.Time), LeafID: s.Leaf, Counts: s.Counts,
	}
}

// Conversations lists the conversations that follow the one with the id after, oldest first.
func (s *Store) Conversations(after string, limit int) (protocol.ConversationPage, error) {
	page := protocol.ConversationPage{Conversations: []protocol.SessionInfo{}}
	var ids []string
	newest := map[string]record{}
	for _, r := range s.list() {
		if _, seen := newest[r.ID]; !seen {
			ids = append(ids, r.ID)
		}
		newest[r.ID] = r
	}
	start := slices.Index(ids, after) + 1
	if start == 0 && after != "" {
		return page, protocol.Errorf(protocol.CodeNotFound, "the session has no conversation %q", after)
	}
	ids, page.More = pageOf(ids, start, limit)
	for _, id := range ids {
		view, err := s.view(newest[id], false)
		if err != nil {
			return page, err
		}
		page.Conversations = append(page.Conversations, view.info())
	}
	return page, nil
}

func pageOf[T any](all []T, start, limit int) (page []T, more bool) {
	rest := all[min(start, len(all)):]
	return rest[:min(limit, len(rest))], limit < len(rest)
}

// locate returns a conversation and the row of an entry that a request names, or noRow for no entry.
func (s *Store) locate(c protocol.Conversation, id protocol.EntryID) (snapshot, int, error) {
	view, err := s.viewOf(c, true)
	if err != nil || id == "" {
		return view, noRow, err
	}
	at := view.rowOf(id)
	if at == noRow {
		err = protocol.Errorf(protocol.CodeNotFound, "conversation %s has no entry %q", c.ID, id)
	}
	return view, at, err
}

// EntryPage is a page of entries that is not read until it is written.
type EntryPage struct {
	cut  Cut
	more bool
}

// Entries selects the entries that follow after, in the order of the file.
func (s *Store) Entries(c protocol.Conversation, after protocol.EntryID, limit int) (*EntryPage, error) {
	view, at, err := s.locate(c, after)
	if err != nil {
		return nil, err
	}
	page := &EntryPage{cut: Cut{store: s, view: view}}
	for i, size := at+1, int64(0); i < len(view.rows); i++ {
		size += int64(view.rows[i].size)
		taken := len(page.cut.rows)
		if taken >= limit || taken > 0 && size > maxPageBytes {
			page.more = true
			break
		}
		page.cut.rows = append(page.cut.rows, int32(i))
	}
	return page, nil
}

// Write writes the page as a protocol.EntryPage, with each entry byte for byte.
func (p *EntryPage) Write(w io.Writer) error {
	// The buffer keeps its first error for Flush.
	out := bufio.NewWriterSize(w, bufferBytes)
	_, _ = out.WriteString(`{"entries":[`)
	err := p.cut.each(func(r *reader, i int32) error {
		if i != p.cut.rows[0] {
			_ = out.WriteByte(',')
		}
		return r.copy(out, i)
	})
	if err != nil {
		return err
	}
	_ = out.WriteByte(']')
	if p.more {
		_, _ = out.WriteString(`,"more":true`)
	}
	_, _ = out.WriteString("}\n")
	return out.Flush()
}

// inspect shows an entry to look, which must keep no part of it. Any number of clients may read at
// once, so they take turns at large entries.
func (r *reader) inspect(i int32, look func(sessionfile.Line, sessionfile.Entry)) error {
	if r.view.rows[i].size > largeEntryBytes {
		r.store.largeRead.Lock()
		defer r.store.largeRead.Unlock()
	}
	line, entry, err := r.entry(i)
	if err == nil {
		look(line, entry)
	}
	return err
}

// Timeline describes the end of the active branch, or of the branch above the entry before.
func (s *Store) Timeline(c protocol.Conversation, before protocol.EntryID, limit int) (protocol.TimelinePage, error) {
	page := protocol.TimelinePage{Items: []protocol.TimelineItem{}}
	view, at, err := s.locate(c, before)
	if err != nil {
		return page, err
	}
	next := int32(view.leaf())
	if at != noRow {
		next = view.rows[at].parent
	}
	r := s.reader(view)
	defer r.close()
	for ; next != noRow && len(page.Items) < limit; next = view.rows[next].parent {
		var item protocol.TimelineItem
		if err := r.inspect(next, func(_ sessionfile.Line, entry sessionfile.Entry) { item = entry.Item() }); err != nil {
			return page, err
		}
		item.ID, item.ParentID = view.idOf(int(next)), view.idOf(int(view.rows[next].parent))
		page.Items = append(page.Items, item)
	}
	slices.Reverse(page.Items)
	page.More = next != noRow
	return page, nil
}

// Tools sums up the calls of each tool on all branches, the most used first.
func (s *Store) Tools(c protocol.Conversation, offset, limit int) (protocol.ToolPage, error) {
	page := protocol.ToolPage{Tools: []protocol.ToolSummary{}}
	cut, err := s.Whole(c)
	if err != nil {
		return page, err
	}
	tools := toolSet{}
	err = cut.each(func(r *reader, i int32) error {
		if kind := cut.view.rows[i].kind; kind != sessionfile.KindAssistant && kind != sessionfile.KindToolResult {
			return nil
		}
		return r.inspect(i, tools.add)
	})
	sorted := slices.SortedFunc(maps.Values(tools), func(a, b protocol.ToolSummary) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
	})
	sorted, page.More = pageOf(sorted, offset, limit)
	page.Tools = append(page.Tools, sorted...)
	return page, err
}

type toolSet map[string]protocol.ToolSummary

func (t toolSet) add(_ sessionfile.Line, entry sessionfile.Entry) {
	for call := range entry.ToolCalls() {
		t.update(call.Name, call.Arguments, func(tool *protocol.ToolSummary) {
			tool.Count++
			tool.LastStatus = protocol.ItemRunning
		})
	}
	if entry.Kind() == sessionfile.KindToolResult {
		t.update(entry.ToolName(), entry.Text(), func(tool *protocol.ToolSummary) {
			tool.LastStatus = entry.Status()
			if tool.LastStatus == protocol.ItemError {
				tool.ErrorCount++
			}
		})
	}
}

func (t toolSet) update(name, detail string, change func(*protocol.ToolSummary)) {
	name = sessionfile.OneLine(name, sessionfile.NameChars)
	tool, known := t[name]
	if !known && len(t) >= maxTools {
		return
	}
	tool.Name, tool.LastDetail = name, cmp.Or(sessionfile.OneLine(detail, toolDetailChars), tool.LastDetail)
	change(&tool)
	t[name] = tool
}

// WriteReply writes, as a protocol.Reply, the text of the cut's last assistant message. The search ends
// at the entry first, where the turn began. The text is never in memory, and is not decoded.
func (c *Cut) WriteReply(w io.Writer, first protocol.EntryID) error {
	start := slices.IndexFunc(c.rows, func(i int32) bool { return c.view.rows[i].id == first })
	if start < 0 {
		start = len(c.rows)
	}
	for _, i := range slices.Backward(c.rows[start:]) {
		if c.view.rows[i].kind == sessionfile.KindAssistant {
			return c.writeText(w, i)
		}
	}
	return protocol.Errorf(protocol.CodeNotFound, "Pi's history has no reply of this turn; the turn itself has the start of it")
}

func (c *Cut) writeText(w io.Writer, i int32) error {
	r := c.store.reader(c.view)
	defer r.close()
	var texts []sessionfile.Span
	err := r.inspect(i, func(line sessionfile.Line, entry sessionfile.Entry) { texts = line.TextSpans(entry) })
	if err != nil {
		return err
	}
	if _, err := io.WriteString(w, `{"reply":"`); err != nil {
		return err
	}
	start := int64(c.view.rows[i].offset)
	for _, text := range texts {
		if _, err := io.CopyBuffer(w, io.NewSectionReader(r.data, start+text.Offset, text.Size), r.buffer); err != nil {
			return err
		}
	}
	_, err = io.WriteString(w, "\"}\n")
	return err
}
