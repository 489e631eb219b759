package sessionfile

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Change puts text in the place of a part of the JSON that an entry was parsed from.
type Change struct {
	from, to int
	text     string
}

// member finds the last member of a name, which is the one that Pi takes.
func member(object gjson.Result, name string) (key, value gjson.Result) {
	for k, v := range object.ForEach {
		if k.Str == name {
			key, value = k, v
		}
	}
	return key, value
}

// setMember replaces a member of an object that has some, or adds one.
func setMember(object gjson.Result, name, text string) Change {
	if key, value := member(object, name); key.Exists() {
		return Change{from: key.Index, to: value.Index + len(value.Raw), text: text}
	}
	end := object.Index + strings.LastIndexByte(object.Raw, '}')
	return Change{from: end, to: end, text: "," + text}
}

// KeepFrom gives a compaction another first kept entry.
func (e Entry) KeepFrom(id protocol.EntryID) Change {
	return setMember(e.doc, "firstKeptEntryId", `"firstKeptEntryId":`+quote(id))
}

// Migration returns what brings an entry of an older format to the current one. Position counts the
// file's entries, with the header as 0. Version 1 has no ids, and gets them from that.
func (e Entry) Migration(version, position int64) (changes []Change) {
	idAt := func(position int64) string {
		if position < 1 {
			return "null"
		}
		return fmt.Sprintf(`"%08x"`, position)
	}
	if version < 2 && e.Type != "" {
		changes = append(changes, setMember(e.doc, "id", `"id":`+idAt(position)), setMember(e.doc, "parentId", `"parentId":`+idAt(position-1)))
		if _, index := member(e.doc, "firstKeptEntryIndex"); index.Type == gjson.Number {
			changes = append(changes, setMember(e.doc, "firstKeptEntryIndex", `"firstKeptEntryId":`+idAt(index.Int())))
		}
	}
	if version < 3 && e.Role == "hookMessage" {
		changes = append(changes, setMember(e.message, "role", `"role":"custom"`))
	}
	return changes
}

// With returns a valid line of source with changes to its entry, and the source to read that from.
// Neither line is ever in memory whole.
func (l Line) With(source io.ReaderAt, changes ...Change) (Line, io.ReaderAt, error) {
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.from, b.from) })
	var parts multiReaderAt
	var done int64
	for _, change := range changes {
		parts = append(parts, io.NewSectionReader(source, l.Offset+done, l.lineOffset(change.from)-done),
			io.NewSectionReader(strings.NewReader(change.text), 0, int64(len(change.text))))
		done = l.lineOffset(change.to)
	}
	parts = append(parts, io.NewSectionReader(source, l.Offset+done, l.Size-done))
	lines := NewScanner(parts, 0, parts.size())
	lines.Scan()
	return lines.Line(), parts, lines.Err()
}

// lineOffset turns a place in JSON that lies outside strings into one in the line itself.
func (l Line) lineOffset(at int) int64 {
	place := int64(at)
	for _, cut := range l.cuts {
		if cut.at < at {
			place += cut.size
		}
	}
	return place
}

// multiReaderAt reads its parts as one.
type multiReaderAt []*io.SectionReader

func (j multiReaderAt) size() (size int64) {
	for _, part := range j {
		size += part.Size()
	}
	return size
}

func (j multiReaderAt) ReadAt(data []byte, offset int64) (n int, _ error) {
	for _, part := range j {
		if want := min(int64(len(data)-n), part.Size()-offset); want > 0 {
			read, err := part.ReadAt(data[n:][:want], offset)
			n += read
			if int64(read) < want {
				return n, err
			}
		}
		offset = max(offset-part.Size(), 0)
	}
	if n < len(data) {
		return n, io.EOF
	}
	return n, nil
}
