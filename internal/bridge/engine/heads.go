package engine

import (
	"bytes"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// heads encodes the start of each record. In a flood most frames' heads differ from the one before in only
// the last digit of their number, which stands twice: as seq, and at the end of the cursor.
type heads struct {
	text []byte
	// seq is 0 unless text is that of a frame that answers no command.
	seq    uint64
	turn   protocol.TurnNumber
	time   time.Time
	digits [2]int
}

// of returns a head that is valid until the next call. It may leave the record's cursor unset.
func (h *heads) of(record *protocol.Record, cursor func(uint64) protocol.Cursor) []byte {
	plain := record.Kind == protocol.KindFrame && record.Origin == ""
	if plain && h.seq != 0 && record.Seq == h.seq+1 && record.Seq%10 != 0 && record.Turn == h.turn && record.Time.Equal(h.time) {
		h.text[h.digits[0]]++
		h.text[h.digits[1]]++
		h.seq++
		return h.text
	}
	record.Cursor = cursor(record.Seq)
	h.text, h.seq = record.AppendHead(h.text[:0]), 0
	if plain {
		h.seq, h.turn, h.time = record.Seq, record.Turn, record.Time
		h.digits = [2]int{bytes.Index(h.text, []byte(`,"cursor"`)) - 1, bytes.Index(h.text, []byte(`","time"`)) - 1}
	}
	return h.text
}
