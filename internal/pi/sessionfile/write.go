package sessionfile

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// gapType is the customType of an entry that holds the place of a lost one.
const gapType = "pi-operator.gap"

var conversationID = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$`)

// WellFormedID reports whether Pi would take id for a conversation, which also makes it safe in a file's name.
func WellFormedID(id string) bool { return conversationID.MatchString(id) }

// ValidConversationID reports whether id is well formed, and short enough for the bridge.
func ValidConversationID(id string) bool { return len(id) <= MaxIDBytes && WellFormedID(id) }

// NewConversationID returns a version 7 UUID, as Pi does.
func NewConversationID(now time.Time) string {
	id := binary.BigEndian.AppendUint64(nil, uint64(now.UnixMilli()))[2:]
	id = append(id, random(10)...)
	id[6], id[8] = id[6]&0x0f|0x70, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// NewEntryID returns a random id. It is longer than Pi's, so that it meets none of those.
func NewEntryID() protocol.EntryID { return protocol.EntryID(hex.EncodeToString(random(8))) }

func random(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.Read(data) // never fails
	return data
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// Header is the first line of a session file.
type Header struct {
	Version int64     `json:"version"`
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	// Cwd, if set, is where Pi works. Pi does not start if there is no such folder.
	Cwd string `json:"cwd,omitempty"`
	// Parent is the file that this one came from.
	Parent string `json:"parent,omitempty"`
}

// Header returns the fields of a header.
func (e Entry) Header() Header {
	return Header{Version: e.Version(), ID: string(e.ID), Time: e.Time, Cwd: e.Field("cwd"), Parent: e.Field("parentSession")}
}

// ScanHeader reads a session file through its header. As Pi does, it passes over lines that are not JSON.
func ScanHeader(file *bufio.Reader) (Header, bool) {
	for {
		line, err := file.ReadBytes('\n')
		if json.Valid(line) || err != nil {
			entry, _ := Parse(line) // A bad line is no header.
			return entry.Header(), entry.IsHeader() && entry.ID != ""
		}
	}
}

// Line returns the header as Pi reads it, with its LF.
func (h Header) Line() []byte {
	line := fmt.Appendf(nil, `{"type":"session","version":%d,"id":%s,"timestamp":%q`, h.Version, quote(h.ID), timestamp(h.Time))
	if h.Cwd != "" {
		line = fmt.Appendf(line, `,"cwd":%s`, quote(h.Cwd))
	}
	if h.Parent != "" {
		line = fmt.Appendf(line, `,"parentSession":%s`, quote(h.Parent))
	}
	return append(line, "}\n"...)
}

// FileName returns the name that Pi would give the file.
func (h Header) FileName() string {
	return strings.NewReplacer(":", "-", ".", "-").Replace(timestamp(h.Time)) + "_" + h.ID + ".jsonl"
}

// quote returns text as JSON, with null for none.
func quote[T ~string](text T) string {
	if text == "" {
		return "null"
	}
	data, _ := json.Marshal(text) // a string always marshals
	return string(data)
}

func entryPrefix(entryType string, id, parent protocol.EntryID, at time.Time) []byte {
	return fmt.Appendf(nil, `{"type":%q,"id":%s,"parentId":%s,"timestamp":%q`, entryType, quote(id), quote(parent), timestamp(at))
}

// Gap returns an entry that the model never sees. Under the id of a lost entry, it joins that one's
// children to the tree again with no change to their lines.
func Gap(id, parent protocol.EntryID, at time.Time) []byte {
	return fmt.Appendf(entryPrefix("custom", id, parent, at), `,"customType":%q}`, gapType)
}

// Rebuild returns the line that Pi would have written for an entry that a frame announced.
func (e Entry) Rebuild(id, parent protocol.EntryID, at time.Time) []byte {
	switch {
	case e.ID != "":
		return []byte(e.doc.Raw)
	case e.Type == "compaction":
		return appendMembers(entryPrefix(e.Type, id, parent, at), e.doc, "summary", "firstKeptEntryId", "tokensBefore", "details", "usage")
	case e.Role == RoleCustom:
		return appendMembers(entryPrefix("custom_message", id, parent, at), e.message, "customType", "content", "display", "details")
	}
	return append(appendMember(entryPrefix(e.Type, id, parent, at), "message", e.message), '}')
}

// appendMember copies a value once, as it may be as large as a frame.
func appendMember(line []byte, name string, value gjson.Result) []byte {
	line = fmt.Appendf(line, ",%q:", name)
	return append(slices.Grow(line, len(value.Raw)+len("}")), value.Raw...)
}

func appendMembers(line []byte, from gjson.Result, names ...string) []byte {
	for _, name := range names {
		if value := from.Get(name); value.Exists() {
			line = appendMember(line, name, value)
		}
	}
	return append(line, '}')
}
