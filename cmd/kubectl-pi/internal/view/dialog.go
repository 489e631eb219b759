package view

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
)

// Whole gives a dialog its full text where the bridge has shortened it, since a person who allows a
// command must see all of it, and a choice must be given back exactly. frame may be nil.
func Whole(dialog protocol.Dialog, frame []byte) protocol.Dialog {
	if len(dialog.Frame) > 0 {
		frame = dialog.Frame
	}
	request := gjson.ParseBytes(frame)
	if request.Get("id").Str != string(dialog.ID) {
		return dialog
	}
	dialog.Frame, dialog.Title, dialog.Message, dialog.Options = frame, request.Get("title").Str, request.Get("message").Str, nil
	for _, option := range request.Get("options").Array() {
		dialog.Options = append(dialog.Options, option.String())
	}
	return dialog
}

// Question shows a dialog.
func Question(dialog protocol.Dialog, now time.Time, columns int) []terminal.Text {
	lines := []terminal.Text{terminal.Hang(terminal.Warn("? "), terminal.Bold, cmp.Or(dialog.Title, "Pi asks"), columns)}
	request := gjson.ParseBytes(dialog.Frame)
	if detail := cmp.Or(dialog.Message, request.Get("prefill").Str, request.Get("placeholder").Str); detail != "" {
		lines = append(lines, terminal.Hang("  ", terminal.Plain, detail, columns))
	}
	for i, option := range dialog.Options {
		lines = append(lines, terminal.Hang(terminal.Accent("  %d. ", i+1), terminal.Plain, option, columns))
	}
	if dialog.Deadline.After(now) {
		lines = append(lines, terminal.Dim("  It expires in %s.", lapse(dialog.Deadline.Sub(now))))
	}
	return lines
}

// Choices says in brief what answers a dialog. It ends a command that people paste, where "yes|no"
// would answer yes.
func Choices(dialog protocol.Dialog) string {
	switch dialog.Method {
	case "confirm":
		return "yes/no"
	case "select":
		return fmt.Sprintf("1-%d", len(dialog.Options))
	default:
		return "TEXT"
	}
}

// ParseAnswer reads what a person gave as the answer to a dialog.
func ParseAnswer(dialog protocol.Dialog, text string) (protocol.Answer, error) {
	answer := protocol.Answer{DialogID: dialog.ID}
	word := strings.TrimSpace(text)
	switch dialog.Method {
	case "confirm":
		switch strings.ToLower(word) {
		case "y", "yes":
			answer.Confirmed = new(true)
		case "n", "no":
			answer.Confirmed = new(false)
		default:
			return answer, errors.New("answer yes or no")
		}
	case "select":
		// The number comes first: it is what the screen shows beside each choice.
		if n, err := strconv.Atoi(word); err == nil && n >= 1 && n <= len(dialog.Options) {
			answer.Value = &dialog.Options[n-1]
		} else if slices.Contains(dialog.Options, text) {
			answer.Value = &text
		} else {
			return answer, fmt.Errorf("answer with one of the choices, or its number from 1 to %d", len(dialog.Options))
		}
	default:
		answer.Value = &text
	}
	return answer, nil
}
