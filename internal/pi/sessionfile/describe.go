package sessionfile

import (
	"cmp"
	"iter"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// The lengths, in characters, of text that stands for more.
const (
	NameChars   = 128
	DetailChars = 220
)

// ToolCall is one call in a reply.
type ToolCall struct {
	Name string
	// Arguments is JSON.
	Arguments string
}

// ToolCalls yields the calls in a reply.
func (e Entry) ToolCalls() iter.Seq[ToolCall] {
	return func(yield func(ToolCall) bool) {
		if e.Role != RoleAssistant {
			return
		}
		for _, block := range e.message.Get("content").ForEach {
			call := ToolCall{Name: block.Get("name").Str, Arguments: block.Get("arguments").Raw}
			if block.Get("type").Str == "toolCall" && !yield(call) {
				return
			}
		}
	}
}

// ToolName returns the tool whose result this is.
func (e Entry) ToolName() string { return e.message.Get("toolName").Str }

// Status says how a message stands. It is empty for other entries.
func (e Entry) Status() protocol.ItemStatus {
	reason, _ := e.Stop()
	switch {
	case e.Role == "":
		return ""
	case reason == StopError, reason == StopAborted, reason == StopLength, e.message.Get("isError").Type == gjson.True,
		e.message.Get("cancelled").Type == gjson.True, e.message.Get("exitCode").Int() != 0:
		return protocol.ItemError
	case reason == StopToolUse:
		return protocol.ItemRunning
	}
	return protocol.ItemComplete
}

// Item describes the entry for a timeline.
func (e Entry) Item() protocol.TimelineItem {
	label, detail := e.describe()
	return protocol.TimelineItem{
		ID: e.ID, ParentID: e.ParentID, Type: OneLine(e.Type, NameChars), Timestamp: e.Time,
		Label: OneLine(label, NameChars), Detail: OneLine(detail, DetailChars), Status: e.Status(),
	}
}

func (e Entry) describe() (label, detail string) {
	switch cmp.Or(e.Role, "/"+e.Type) {
	case RoleUser:
		return "User", e.Text()
	case RoleAssistant:
		var calls []string
		for call := range e.ToolCalls() {
			calls = append(calls, call.Name+" "+OneLine(call.Arguments, 2*DetailChars))
			if len(calls) > DetailChars {
				break
			}
		}
		_, failure := e.Stop()
		return "Assistant", cmp.Or(e.Text(), strings.Join(calls, "; "), failure)
	case RoleToolResult:
		return "Tool result: " + e.ToolName(), e.Text()
	case RoleBash:
		return "Shell command", e.message.Get("command").Str
	case RoleCustom:
		return "Extension message: " + e.message.Get("customType").Str, e.Text()
	case RoleSystem:
		return "System prompt", ""
	case "/model_change":
		return "Model", e.Model()
	case "/thinking_level_change":
		return "Thinking level", e.Field("thinkingLevel")
	case "/compaction":
		return "Compaction", e.Field("summary")
	case "/branch_summary":
		return "Branch summary", e.Field("summary")
	case "/context_edit":
		return "Context edit", e.Field("targetId")
	case "/label":
		return "Label", e.Field("label")
	case "/session_info":
		return "Name", e.Field("name")
	case "/custom":
		return "Extension entry", e.Field("customType")
	}
	return cmp.Or(e.Role, e.Type), ""
}

// OneLine puts text on one line of at most limit characters, with no control characters.
func OneLine(text string, limit int) string {
	var out []rune
	space := false
	for _, r := range text {
		if unicode.IsSpace(r) || unicode.IsControl(r) {
			space = len(out) > 0
			continue
		}
		if space {
			out, space = append(out, ' '), false
		}
		out = append(out, r)
		if len(out) > limit {
			return string(out[:limit-1]) + "…"
		}
	}
	return string(out)
}

// textBytes is where joinTexts stops taking in further blocks. It is above protocol.MaxReplyBytes.
const textBytes = 64 << 10

// texts yields the JSON strings that hold a message's text.
func (e Entry) texts() iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		content := e.message.Get("content")
		if content.Type == gjson.String {
			yield(content)
			return
		}
		for _, block := range content.ForEach {
			text := block.Get("text")
			if block.Get("type").Str == "text" && text.Type == gjson.String && !yield(text) {
				return
			}
		}
	}
}

// Text returns the text blocks of a message, one a line, or the first of very many.
func (e Entry) Text() string { return e.joinTexts("\n") }

// Reply is Text with nothing between the blocks, as in a turn's reply.
func (e Entry) Reply() string { return e.joinTexts("") }

func (e Entry) joinTexts(separator string) string {
	var blocks []string
	size := 0
	for text := range e.texts() {
		blocks = append(blocks, text.Str)
		size += len(text.Str) + len(separator)
		if size > textBytes {
			break
		}
	}
	return strings.Join(blocks, separator)
}

// Span is a part of a line.
type Span struct{ Offset, Size int64 }

// TextSpans returns where the line has the text blocks of its entry, whole, inside their quotes.
func (l Line) TextSpans(entry Entry) (spans []Span) {
	// lineOffset would start from the first cut for each block.
	var left int64
	cuts := l.cuts
	for text := range entry.texts() {
		span := Span{Offset: int64(text.Index) + 1 + left, Size: int64(len(text.Raw)) - 2}
		for ; len(cuts) > 0 && cuts[0].at < text.Index+len(text.Raw); cuts = cuts[1:] {
			left += cuts[0].size
			if cuts[0].at > text.Index {
				span.Size += cuts[0].size
			} else {
				span.Offset += cuts[0].size
			}
		}
		spans = append(spans, span)
	}
	return spans
}
