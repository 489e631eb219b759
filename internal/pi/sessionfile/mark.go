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
		return markOf(e.Role, e.message.Get("customType").Str, e.firstText())
	case kind != KindNote:
		return markOf(e.Role, e.message.Get("timestamp").Raw, e.message.Get("toolCallId").Str, e.firstText())
	case e.Type == "compaction":
		return markOf(e.Type, e.doc.Get("tokensBefore").Raw, e.Field("summary"))
	}
	return markOf(e.Type, string(e.ID))
}

func (e Entry) firstText() string {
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

// The functions below return the entry that a frame of Pi's announces, from the JSON that the frame
// holds. Its Kind is KindSilent if that is of no use. Its Time is no later than the real entry's, and
// may be zero.

// OfMessage is for a message. The entry has no id.
func OfMessage(text string) Entry {
	message := gjson.Parse(text)
	e := Entry{Type: "message", Role: message.Get("role").Str, message: message}
	if millis := message.Get("timestamp").Int(); millis > 0 {
		e.Time = time.UnixMilli(millis)
	}
	return e
}

// OfCompaction is for the result of a compaction. The entry has no id.
func OfCompaction(text string) Entry {
	if result := gjson.Parse(text); result.IsObject() {
		return Entry{Type: "compaction", doc: result}
	}
	return Entry{}
}

// OfEntry is for an entry that the frame holds whole.
func OfEntry(text string) Entry {
	if e := entryOf(gjson.Parse(text)); e.Check() == nil {
		return e
	}
	return Entry{}
}
