package attachtest

import (
	"fmt"
	"strings"

	"github.com/pi-operator/pi-operator/test/mockmodel"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// Handover kills daemons in the middle of turns, and checks what their successors see. It asks the same
// of both back ends. Pi must have the extension "ask".
type Handover struct {
	T testenv.T
	// Tag is a word that no other test's prompts hold.
	Tag string
	// Start starts pi-attach with further arguments.
	Start func(args ...string) *Daemon
	// Release opens a gate of the mock model, and Requests returns the conversations that it got and that hold the tag.
	Release  func(gate string)
	Requests func() []mockmodel.Request
	// Touch creates a file in Pi's working directory.
	Touch func(name string)
}

const (
	reply   = "message_start:assistant message_update message_end:assistant"
	closing = "turn_end agent_end agent_settled"
)

// Run plays one conversation, and returns its last daemon and its session file.
func (h Handover) Run() (*Daemon, string) {
	h.T.Helper()
	d := h.Start()
	file := d.Call("get_state").Get("sessionFile").Str
	for _, step := range []func(*Daemon, string) *Daemon{h.midStream, h.midTool, h.midDialog} {
		d = step(d, file)
	}
	return d, file
}

// succeed replaces a daemon by one that reads the history, and has seen nothing of the run before that.
func (h Handover) succeed(d *Daemon, file string) *Daemon {
	h.T.Helper()
	d.Kill()
	next := h.Start("--session", file)
	state := next.Call("get_state")
	h.expect("the session file", state.Get("sessionFile").Str, file)
	h.expect("isStreaming", state.Get("isStreaming").Bool(), true)
	next.Call("get_messages")
	h.expect("the frames up to the history", next.Frames.Outline(), "get_state! get_messages!")
	next.Frames = nil
	return next
}

func (h Handover) finish(d *Daemon, outline, text string, requests int) {
	h.T.Helper()
	d.Until("agent_settled")
	h.expect("isStreaming", d.Call("get_state").Get("isStreaming").Bool(), false)
	h.expect("the successor's frames", d.Frames.Outline(), "agent_start turn_start "+outline+" "+closing+" get_state!")
	h.expect("the answer", strings.TrimSpace(d.Frames.Text()), strings.TrimSpace(text))
	h.expect("the number of model calls", len(h.Requests()), requests)
}

func (h Handover) expect(what string, got, want any) {
	h.T.Helper()
	if got != want {
		h.T.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func (h Handover) midStream(d *Daemon, file string) *Daemon {
	h.T.Helper()
	d.Call("prompt", "message", fmt.Sprintf("gate %s 50", h.Tag))
	d.UntilText("w49 ")
	d = h.succeed(d, file)
	h.Release(h.Tag)
	h.finish(d, reply, Words(100), 1)
	return d
}

func (h Handover) midTool(d *Daemon, file string) *Daemon {
	h.T.Helper()
	d.Call("prompt", "message", fmt.Sprintf("bash echo $((6*7)); until [ -e %s ]; do sleep 0.05; done; echo done", h.Tag))
	d.UntilText(`"42\n"`)
	d = h.succeed(d, file)
	h.Touch(h.Tag)
	tool := "tool_execution_start tool_execution_update tool_execution_end message_start:toolResult message_end:toolResult"
	h.finish(d, tool+" turn_end turn_start "+reply, "tool said: 42\ndone", 3)
	return d
}

func (h Handover) midDialog(d *Daemon, file string) *Daemon {
	h.T.Helper()
	d.Call("prompt", "message", "ask confirm")
	id := d.Until("extension_ui_request").Get("id").Str
	d = h.succeed(d, file)
	h.expect("the dialog's id", d.Until("extension_ui_request").Get("id").Str, id)
	d.Send(Fields{"type": "extension_ui_response", "id": id, "confirmed": true})
	h.expect("what the extension got", d.Until("extension_ui_request").Get("message").Str, "answer: true")
	h.finish(d, "confirm? notify? "+reply, "echo: ask confirm", 4)
	return d
}
