package history

import (
	"io"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// WriteReply writes, as a protocol.Reply, the text of the cut's last assistant message. The search ends
// at the entry first, where the turn began. The text is never in memory, and is not decoded.
func (c *Cut) WriteReply(w io.Writer, first protocol.EntryID) error {
	start := slices.IndexFunc(c.rows, func(i int32) bool { return c.view.rows[i].id == first })
	if start < 0 {
		start = len(c.rows)
	}
	for _, i := range slices.Backward(c.rows[start:]) {
		if c.view.rows[i].kind == sessionfile.KindAssistant {
			return c.writeText(w, i)
		}
	}
	return protocol.Errorf(protocol.CodeNotFound, "Pi's history has no reply of this turn; the turn itself has the start of it")
}

func (c *Cut) writeText(w io.Writer, i int32) error {
	r := c.store.reader(c.view)
	defer r.close()
	var texts []sessionfile.Span
	err := r.inspectLine(i, func(line sessionfile.Line, entry sessionfile.Entry) { texts = line.TextSpans(entry) })
	if err != nil {
		return err
	}
	if _, err := io.WriteString(w, `{"reply":"`); err != nil {
		return err
	}
	start := int64(c.view.rows[i].offset)
	for _, text := range texts {
		if _, err := io.CopyBuffer(w, io.NewSectionReader(r.data, start+text.Offset, text.Size), r.buffer); err != nil {
			return err
		}
	}
	_, err = io.WriteString(w, "\"}\n")
	return err
}
