package jsonscan

import (
	"bytes"
	"iter"

	"github.com/tidwall/gjson"
)

// Members yields the name and the value of each member of a valid JSON object, in order. A value is
// a part of object, not a copy.
func Members(object []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		depth, start, colon := 0, 0, 0
		for i := 0; i < len(object); i++ {
			switch c := object[i]; {
			case c == '"':
				i = closingQuote(object, i)
			case c == '{' && depth == 0:
				depth, start = 1, i+1
			case c == '{' || c == '[':
				depth++
			case c == ':' && depth == 1:
				colon = i
			case (c == ',' || c == '}') && depth == 1 && colon > start:
				name := Preview(bytes.TrimSpace(object[start:colon])).Str
				if !yield(name, bytes.TrimSpace(object[colon+1:i])) {
					return
				}
				start = i + 1
			case c == '}' || c == ']':
				depth--
			}
		}
	}
}

func closingQuote(data []byte, opening int) int {
	i := opening + 1
	for ; i < len(data) && data[i] != '"'; i++ {
		if data[i] == '\\' {
			i++
		}
	}
	return i
}

// Preview parses a copy of a value, or of its Outline if it is long.
func Preview(value []byte) gjson.Result {
	if len(value) > 2*longString {
		value = Outline(bytes.NewReader(value[:2*longString]))
	}
	return gjson.ParseBytes(value)
}
