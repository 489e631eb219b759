package history

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// noRow stands for no row.
const noRow = -1

// row is all that stays in memory of an entry.
type row struct {
	id protocol.EntryID
	// offset is in the data file of copy, which is an earlier one for a shared row.
	offset uint32
	copy   int32
	// millis is the entry's time.
	millis   int64
	mark     sessionfile.Mark
	size     uint32
	checksum uint32
	// parent is an earlier row, or noRow.
	parent int32
	kind   sessionfile.Kind
	// rebuilt is set on a line that the bridge wrote in the place of Pi's.
	rebuilt bool
}

func (r row) isLine(line sessionfile.Line) bool {
	return r.checksum == line.Checksum && int64(r.size) == line.Size
}

// rowForMatching returns as much of a row as matching it to a frame takes.
func rowForMatching(entry sessionfile.Entry) row {
	return row{mark: entry.Mark(), kind: entry.Kind(), millis: max(entry.Time.UnixMilli(), 0)}
}

// summary is what a copy's entries add up to, and how far Pi's file has been read.
type summary struct {
	// IndexVersion is left out for 1.
	IndexVersion int                `json:"version,omitempty"`
	Header       sessionfile.Header `json:"header,omitzero"`
	Counts       protocol.Counts    `json:"counts"`
	Name         string             `json:"name,omitempty"`
	Model        string             `json:"model,omitempty"`
	Thinking     string             `json:"thinking,omitempty"`
	Leaf         protocol.EntryID   `json:"leaf,omitempty"`
	UpdatedAt    time.Time          `json:"updatedAt,omitzero"`
	// Size is the bytes in use in the copy's data file, and Shared those of its lines in others.
	Size   int64    `json:"size"`
	Shared int64    `json:"shared,omitempty"`
	Read   position `json:"read,omitzero"`
}

// position is a place in Pi's file.
type position struct {
	Offset int64 `json:"offset"`
	// Tail is the checksum of the bytes just before Offset. It tells a file that grew from one that
	// was written anew.
	Tail uint32 `json:"tail"`
	// Foreign is set once the file has shown another conversation's header.
	Foreign bool `json:"foreign,omitempty"`
}

// snapshot is a copy at one moment. Later changes only append to rows, so it needs no lock.
type snapshot struct {
	record `json:"-"`
	summary
	trunk trunk
	rows  []row
}

func (s *summary) count(e sessionfile.Entry, id protocol.EntryID) {
	s.Counts.Entries++
	s.Leaf = id
	if e.Time.After(s.UpdatedAt) {
		s.UpdatedAt = e.Time.UTC()
	}
	if model := e.Model(); model != "" && model != s.Model {
		s.Model = sessionfile.OneLine(model, sessionfile.DetailChars)
	}
	switch e.Type {
	case "session_info":
		s.Name = sessionfile.OneLine(e.Field("name"), sessionfile.DetailChars)
	case "thinking_level_change":
		s.Thinking = sessionfile.OneLine(e.Field("thinkingLevel"), sessionfile.NameChars)
	}
	switch e.Role {
	case "", sessionfile.RoleSystem:
		return
	case sessionfile.RoleUser:
		s.Counts.UserMessages++
	case sessionfile.RoleAssistant:
		s.Counts.AssistantMessages++
		for range e.ToolCalls() {
			s.Counts.ToolCalls++
		}
	case sessionfile.RoleToolResult:
		s.Counts.ToolResults++
	case sessionfile.RoleBash:
		s.Counts.BashExecutions++
	case sessionfile.RoleCustom:
		s.Counts.CustomMessages++
	}
	s.Counts.Messages++
}

func branchPoints(rows []row) (points int64) {
	children := make([]uint8, len(rows))
	for _, r := range rows {
		if r.parent != noRow && children[r.parent] < 2 {
			children[r.parent]++
			points += int64(children[r.parent] - 1)
		}
	}
	return points
}

// rowOf searches from the end, where nearly every entry that is asked for lies.
func (s *snapshot) rowOf(id protocol.EntryID) int {
	for i := len(s.rows) - 1; i >= 0; i-- {
		if s.rows[i].id == id {
			return i
		}
	}
	return noRow
}

func (s *snapshot) idOf(i int) protocol.EntryID {
	if i == noRow {
		return ""
	}
	return s.rows[i].id
}

// leaf returns the row that Pi continues from when it opens the file.
func (s *snapshot) leaf() int { return len(s.rows) - 1 }

// branch returns the rows from the root to last.
func (s *snapshot) branch(last int) []int32 {
	var path []int32
	for i := int32(last); i != noRow; i = s.rows[i].parent {
		path = append(path, i)
	}
	slices.Reverse(path)
	return path
}

func (s *snapshot) allRows() []int32 {
	all := make([]int32, len(s.rows))
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

func (s *snapshot) conversation() protocol.Conversation {
	return protocol.Conversation{ID: s.ID, File: s.File, Model: s.Model, ThinkingLevel: s.Thinking}
}

// A batch is the summary as a line of JSON, and then each new row, little-endian:
//
//	millis:i64 mark:u64 size:u32 checksum:u32 parent:i32 kind:u8 rebuilt:u8 idLength:u8 id
//
// In version 2 the first row stands for all the shared ones. Its parent is -2, its mark the number of the
// copy that holds the last of them, its id that one's, and its size their count. A reader of version 1 takes
// that for damage, and so makes a copy of its own from Pi's file.
const rowBytes = 31

var le = binary.LittleEndian

// batch encodes what was added to the first rows.
func (s *snapshot) batch(first int) ([]byte, error) {
	out, err := json.Marshal(s.summary)
	rows := s.rows[first:]
	if first < s.trunk.rows {
		rows = append([]row{s.trunk.row()}, s.rows[s.trunk.rows:]...)
	}
	out = append(slices.Grow(out, len(rows)*(rowBytes+8)+1), '\n')
	for _, r := range rows {
		out = le.AppendUint64(out, uint64(r.millis))
		out = le.AppendUint64(out, uint64(r.mark))
		out = le.AppendUint32(out, r.size)
		out = le.AppendUint32(out, r.checksum)
		out = le.AppendUint32(out, uint32(r.parent))
		rebuilt := byte(0)
		if r.rebuilt {
			rebuilt = 1
		}
		out = append(append(out, byte(r.kind), rebuilt, byte(len(r.id))), r.id...)
	}
	return out, err
}

// load takes a batch. The rows are only the copy's own until attachTrunk.
func (s *snapshot) load(batch []byte, rows bool) error {
	offset := s.Size
	head, rest, _ := bytes.Cut(batch, []byte{'\n'})
	s.summary = summary{}
	if err := json.Unmarshal(head, &s.summary); err != nil {
		return err
	}
	if s.IndexVersion > sharingVersion {
		return laterVersion(s.IndexVersion)
	}
	if !rows {
		return nil
	}
	s.rows = slices.Grow(s.rows, len(rest)/(rowBytes+8))
	for len(rest) > 0 {
		if len(rest) < rowBytes || len(rest) < rowBytes+int(rest[30]) {
			return fmt.Errorf("%w: row %d is cut short", ErrDamaged, len(s.rows))
		}
		end := rowBytes + int(rest[30])
		r := row{
			id: protocol.EntryID(rest[rowBytes:end]), offset: uint32(offset), copy: int32(s.Number),
			millis: int64(le.Uint64(rest)), mark: sessionfile.Mark(le.Uint64(rest[8:])),
			size: le.Uint32(rest[16:]), checksum: le.Uint32(rest[20:]), parent: int32(le.Uint32(rest[24:])),
			kind: sessionfile.Kind(rest[28]), rebuilt: rest[29] != 0,
		}
		rest = rest[end:]
		if r.parent == trunkParent && s.trunk.rows+len(s.rows) == 0 {
			s.trunk = trunkOf(r)
			continue
		}
		if r.parent < noRow || int(r.parent) >= s.trunk.rows+len(s.rows) {
			return fmt.Errorf("%w: row %d has no earlier parent", ErrDamaged, len(s.rows))
		}
		s.rows = append(s.rows, r)
		offset += int64(r.size) + 1
	}
	return nil
}

// cloneID copies an id out of the line that it points into, which would otherwise stay in memory.
func cloneID(id protocol.EntryID) protocol.EntryID {
	return protocol.EntryID(strings.Clone(string(id)))
}
