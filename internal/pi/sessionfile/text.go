package sessionfile

import (
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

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
