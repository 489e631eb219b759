package cli

import (
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/view"
)

// cancelLine dismisses a dialog.
const cancelLine = "/cancel"

// dialogs puts a session's open dialogs to a person, one at a time.
type dialogs struct {
	feed  *view.Feed
	input *terminal.Input
	// current is the dialog on the screen. settled is set once this person has answered it.
	current *protocol.Dialog
	settled bool
}

// advance shows the oldest open dialog, once the replay is over and if it is not on the screen yet.
func (d *dialogs) advance(s *stream) (current *protocol.Dialog, changed bool) {
	if !s.caughtUp() || d.current != nil && s.dialogIndex(d.current.ID) >= 0 {
		return d.current, false
	}
	changed = d.current != nil
	d.current = nil
	if len(s.dialogs) == 0 {
		return nil, changed
	}
	d.current, d.settled = new(s.dialogs[0]), false
	d.feed.Say(view.Question(*d.current, time.Now(), d.feed.Columns())...)
	return d.current, true
}

// closed says what became of the dialog on the screen, unless the person knows.
func (d *dialogs) closed(event *protocol.DialogClosed) {
	if d.current != nil && d.current.ID == event.ID && !d.settled {
		d.feed.Say(terminal.Dim("  (%s)", map[protocol.DialogEnd]string{
			protocol.DialogAnswered: "answered", protocol.DialogCancelled: "cancelled", protocol.DialogExpired: "expired", protocol.DialogPiExited: "Pi is gone",
		}[event.Reason]))
		d.feed.Screen.Spin("Waiting for Pi")
	}
}

func (d *dialogs) answered(s *stream) {
	d.settled = true
	s.forget(d.current.ID)
	d.feed.Screen.Spin("Waiting for Pi")
}

func (d *dialogs) prompt() terminal.Text {
	return terminal.Warn("  [%s, or %s] ", strings.ToLower(view.Choices(*d.current)), cancelLine)
}

// parse reads a typed answer, and says what is wrong with one that does not fit.
func (d *dialogs) parse(line string) (protocol.Answer, bool) {
	if strings.TrimSpace(line) == cancelLine {
		return protocol.Answer{DialogID: d.current.ID, Cancelled: true}, true
	}
	answer, err := view.ParseAnswer(*d.current, line)
	if err != nil {
		d.feed.Say(terminal.Bad("  Please %v.", err))
	}
	return answer, err == nil
}

func (d *dialogs) openInput(prompt terminal.Text) (err error) {
	if d.input != nil {
		d.input.SetPrompt(prompt)
		return nil
	}
	open := d.feed.Screen.OpenInput
	if d.current != nil {
		open = d.feed.Screen.Ask
	}
	d.input, err = open(prompt)
	return err
}

func (d *dialogs) closeInput() {
	if d.input != nil {
		d.input.Close()
		d.input = nil
	}
}

// lines is nil, and so never ready, while nothing is asked.
func (d *dialogs) lines() <-chan string {
	if d.input == nil {
		return nil
	}
	return d.input.Lines
}
