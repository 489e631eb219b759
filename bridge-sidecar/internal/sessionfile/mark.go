package sessionfile

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/tidwall/gjson"
)

// markedBytes is how much of each value goes into a mark. It is short, so that a frame or a line
// has the same mark when its long strings are cut.
const markedBytes = 64

// Mark is what an entry has in common with the frame that announced it, as no message frame carries
// an entry id. Marks are stored, so the way to compute them can't change. 0 is no mark.
type Mark uint64

// Mark returns the entry's mark. Only an extension's messages can be expected to repeat one: their
// entries don't keep the message's time.
func (e Entry) Mark() Mark {
	switch kind := e.Kind(); {
	case kind == KindSilent:
		return 0
	case kind == KindCustom:
		return markOf(e.Role, e.message.Get("customType").Str, e.opening())
	case kind != KindNote:
		return markOf(e.Role, e.message.Get("timestamp").Raw, e.message.Get("toolCallId").Str, e.opening())
	case e.Type == "compaction":
		return markOf(e.Type, e.doc.Get("tokensBefore").Raw, e.Field("summary"))
	}
	return markOf(e.Type, string(e.ID))
}

func (e Entry) opening() string {
	content := e.message.Get("content")
	if content.IsArray() {
		return content.Get("0.text").Str
	}
	return content.Str
}

func markOf(values ...string) Mark {
	var data []byte
	for _, value := range values {
		data = append(append(data, value[:min(len(value), markedBytes)]...), 0)
	}
	sum := sha256.Sum256(data)
	return Mark(binary.LittleEndian.Uint64(sum[:]) | 1)
}

// Announced returns the entry that a frame of Pi's says was appended. It has an ID and a ParentID
// only if the frame gave the entry itself. Its Time is no later than the real entry's, and may be zero.
func Announced(frame []byte) (Entry, bool) {
	var e Entry
	switch gjson.GetBytes(frame, "type").Str {
	case "message_end":
		message := gjson.GetBytes(frame, "message")
		e = Entry{Type: "message", Role: message.Get("role").Str, message: message}
		if millis := message.Get("timestamp").Int(); millis > 0 {
			e.Time = time.UnixMilli(millis)
		}
	case "entry_appended":
		if e = entryOf(gjson.GetBytes(frame, "entry")); e.Check() != nil {
			return Entry{}, false
		}
	case "compaction_end":
		if result := gjson.GetBytes(frame, "result"); result.IsObject() {
			e = Entry{Type: "compaction", doc: result}
		}
	}
	return e, e.Kind() != KindSilent
}
