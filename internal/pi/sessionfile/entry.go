package sessionfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Version is the format of the session files that the bridge writes.
const Version = 3

// MaxIDBytes bounds the id of an entry or a conversation.
const MaxIDBytes = 128

// Why a line is no entry.
var (
	ErrTorn    = errors.New("the line is cut short")
	ErrNotJSON = errors.New("the line is not a JSON object")
	ErrTooLong = fmt.Errorf("the line is longer than %d MiB", MaxLineBytes>>20)
)

// The roles of a message.
const (
	RoleUser       = "user"
	RoleAssistant  = "assistant"
	RoleToolResult = "toolResult"
	RoleBash       = "bashExecution"
	RoleCustom     = "custom"
	RoleSystem     = "system"
)

// Why a reply ended, beside being complete.
const (
	StopToolUse = "toolUse"
	StopError   = "error"
	StopAborted = "aborted"
	StopLength  = "length"
)

// Kind is the part that an entry plays in a turn. The values are stored.
type Kind uint8

// The kinds.
const (
	// KindSilent is an entry that no frame of Pi's announces, such as a label or a change of model.
	KindSilent Kind = iota
	KindUser
	KindAssistant
	KindToolResult
	// KindCustom is a message from an extension.
	KindCustom
	KindSystem
	// KindNote is a compaction, a context edit, a usage or an extension's own entry.
	KindNote
)

// IsDialogue reports whether the kind is a message of the dialogue itself.
func (k Kind) IsDialogue() bool { return KindUser <= k && k <= KindCustom }

// Entry is a parsed line: the header, or a node of the session tree.
type Entry struct {
	Type     string
	ID       protocol.EntryID
	ParentID protocol.EntryID
	Time     time.Time
	// Role is that of the message, for the types that hold one.
	Role string
	// Seen is when the frame came, for an entry that one announced.
	Seen time.Time

	doc gjson.Result
	// message is the entry itself for a custom_message, whose fields are not nested.
	message gjson.Result
}

// Parse reads the line as an entry. The result stays valid after the next Scan.
func (l Line) Parse() (Entry, error) {
	if l.TooLong {
		return Entry{}, ErrTooLong
	}
	if !l.Whole {
		// A copy could take another 64 MiB of the bridge's memory. The buffer is this line's own, and is not written again.
		return parse(l.JSON, unsafe.String(unsafe.SliceData(l.JSON), len(l.JSON)))
	}
	return Parse(l.JSON)
}

// Parse reads one JSON object as an entry.
func Parse(data []byte) (Entry, error) { return parse(data, string(data)) }

func parse(data []byte, text string) (Entry, error) {
	// Unlike gjson's check, this one bounds the depth.
	if !json.Valid(data) {
		start := bytes.Trim(data, " \t\x00")
		err := json.NewDecoder(bytes.NewReader(start)).Decode(new(json.RawMessage))
		if errors.Is(err, io.ErrUnexpectedEOF) && start[0] == '{' {
			return Entry{}, ErrTorn
		}
		return Entry{}, ErrNotJSON
	}
	doc := gjson.Parse(text)
	if !doc.IsObject() {
		return Entry{}, ErrNotJSON
	}
	return entryOf(doc), nil
}

func entryOf(doc gjson.Result) Entry {
	e := Entry{doc: doc}
	// Of two members with one name Pi takes the last, and gjson's Get the first.
	for key, value := range doc.ForEach {
		switch key.Str {
		case "type":
			e.Type = value.Str
		case "id":
			e.ID = protocol.EntryID(value.Str)
		case "parentId":
			e.ParentID = protocol.EntryID(value.Str)
		case "timestamp":
			e.Time = parseTime(value.Str)
		case "message":
			e.message = value
		}
	}
	switch e.Type {
	case "message":
		e.Role = e.message.Get("role").Str
	case "custom_message":
		e.Role, e.message = RoleCustom, doc
	default:
		e.message = gjson.Result{}
	}
	return e
}

// parseTime gives the zero time for one that could not be stored as JSON. Pi does without it too.
func parseTime(text string) time.Time {
	t, err := time.Parse(time.RFC3339Nano, text)
	t = t.UTC()
	if err != nil || t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

// IsHeader reports whether the line describes the file, in which case ID is the conversation's.
func (e Entry) IsHeader() bool { return e.Type == "session" }

// Check returns why the entry can't be a node of the tree.
func (e Entry) Check() error {
	switch {
	case e.Type == "":
		return errors.New(`the entry has no "type"`)
	case e.ID == "":
		return errors.New(`the entry has no "id"`)
	case len(e.ID) > MaxIDBytes || len(e.ParentID) > MaxIDBytes:
		return fmt.Errorf("an id is longer than %d bytes", MaxIDBytes)
	case e.ID == e.ParentID:
		return errors.New("the entry is its own parent")
	case e.Type == "message" && e.Role == "":
		return errors.New(`the entry's "message" has no "role"`)
	}
	return nil
}

// CheckReply returns why Pi would fail every turn after the entry. Pi writes no such entry itself, and
// checks none that it reads.
func (e Entry) CheckReply() error {
	switch reason, _ := e.Stop(); {
	case e.Role != RoleAssistant:
	case e.message.Get("content").Type == gjson.String:
		return errors.New(`the "content" of a reply must be a list, such as [{"type":"text","text":"…"}]`)
	case reason != StopError && reason != StopAborted && e.message.Get("timestamp").Exists() && !e.message.Get("usage").IsObject():
		return errors.New(`the reply has no "usage"; give it one with "input", "output", "cacheRead", "cacheWrite", "totalTokens" and "cost"`)
	}
	return nil
}

// Kind classifies the entry.
func (e Entry) Kind() Kind {
	switch e.Role {
	case RoleUser:
		return KindUser
	case RoleAssistant:
		return KindAssistant
	case RoleToolResult:
		return KindToolResult
	case RoleCustom:
		return KindCustom
	case RoleSystem:
		return KindSystem
	}
	switch e.Type {
	case "compaction", "context_edit", "usage":
		return KindNote
	case "custom":
		if e.Field("customType") != gapType {
			return KindNote
		}
	}
	return KindSilent
}

// Field returns a member of the entry that is a string.
func (e Entry) Field(name string) string { return e.doc.Get(name).Str }

// IsCompaction reports whether the entry sums up those before FirstKept.
func (e Entry) IsCompaction() bool { return e.Type == "compaction" }

// FirstKept returns the first entry that a compaction keeps.
func (e Entry) FirstKept() protocol.EntryID { return protocol.EntryID(e.Field("firstKeptEntryId")) }

// Version returns a header's format version.
func (e Entry) Version() int64 { return max(e.doc.Get("version").Int(), 1) }

// Model returns "provider/id" for a change of model or a reply.
func (e Entry) Model() string {
	provider, id := e.message.Get("provider").Str, e.message.Get("model").Str
	if e.Type == "model_change" {
		provider, id = e.Field("provider"), e.Field("modelId")
	}
	if provider == "" || id == "" {
		return ""
	}
	return provider + "/" + id
}

// Usage returns what a reply cost.
func (e Entry) Usage() protocol.Usage { return UsageOf(e.message) }

// UsageOf reads the "usage" of a message, an entry or the result of a compaction.
func UsageOf(object gjson.Result) protocol.Usage {
	usage := object.Get("usage")
	return protocol.Usage{
		InputTokens:      Bounded(usage.Get("input").Num),
		OutputTokens:     Bounded(usage.Get("output").Num),
		CacheReadTokens:  Bounded(usage.Get("cacheRead").Num),
		CacheWriteTokens: Bounded(usage.Get("cacheWrite").Num),
		CostMicros:       Bounded(usage.Get("cost.total").Num * 1e6),
	}
}

// Bounded rounds a number of Pi's, and keeps it from making a sum negative or overflowing it.
func Bounded(n float64) int64 { return int64(min(max(n, 0), 1<<40) + 0.5) }

// Stop returns why a reply ended, and the provider's error if that was why.
func (e Entry) Stop() (reason, message string) {
	return e.message.Get("stopReason").Str, e.message.Get("errorMessage").Str
}
