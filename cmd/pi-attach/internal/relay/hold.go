package relay

import (
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

const (
	// maxHoldDelays bounds a hold, in replay delays, for a daemon that polls and never reads the history.
	maxHoldDelays = 5
	maxHeldBytes  = 64 << 20
)

// hold keeps work in flight from a daemon that has just come back. Daemons drop, or die of, events that
// arrive before they have read the history.
type hold struct {
	// backlog is as of the attachment, and since is all that came after.
	backlog    backlog
	since      []item
	sinceBytes int
	dialogs    []protocol.Dialog
	// last is the newest record, to acknowledge once the daemon has been given all this.
	last *protocol.Record
	// began is when the replay caught up, and answered when the daemon was last answered.
	began, answered time.Time
}

func (h *hold) add(it item) {
	h.since = append(h.since, it)
	h.sinceBytes += len(it.frame)
	if h.sinceBytes > maxHeldBytes {
		h.reduce()
	}
}

// reduce drops what the history now holds.
func (h *hold) reduce() {
	for _, it := range h.since {
		h.backlog.add(it)
	}
	h.since, h.sinceBytes = nil, 0
}

func (h *hold) closeDialog(id protocol.DialogID) {
	h.dialogs = slices.DeleteFunc(h.dialogs, func(d protocol.Dialog) bool { return d.ID == id })
}

// overdue reports that the daemon is not going to read the history.
func (h *hold) overdue(now time.Time, delay time.Duration, answering bool) bool {
	quiet := !answering && now.Sub(h.answered) >= delay
	return !h.began.IsZero() && (quiet || now.Sub(h.began) >= maxHoldDelays*delay)
}

// items returns all that is held, with the open dialogs last.
func (h *hold) items(now time.Time) []item {
	items := append(h.backlog.items(), h.since...)
	for _, dialog := range h.dialogs {
		if frame := reissue(dialog, now); frame != nil {
			items = append(items, item{kind: rpc.TypeUIRequest, frame: frame})
		}
	}
	return items
}

// reissue returns a dialog's request with the time that is left, or nil if none is.
func reissue(dialog protocol.Dialog, now time.Time) []byte {
	if dialog.Deadline.IsZero() {
		return dialog.Frame
	}
	left := min(dialog.Deadline.Sub(now).Milliseconds(), gjson.GetBytes(dialog.Frame, "timeout").Int())
	if left <= 0 {
		return nil
	}
	return Replace(dialog.Frame, "timeout", strconv.AppendInt(nil, left, 10))
}

func isDialog(it item) bool {
	return it.kind == rpc.TypeUIRequest && rpc.IsDialogMethod(text(it.frame, "method"))
}
