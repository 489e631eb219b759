package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

const (
	// resultLines is how much of a tool's output is shown.
	resultLines = 4
	// promptLines is how much of somebody's prompt is shown.
	promptLines = 12
	// maxDetailColumns bounds a tool's line where the output has no width of its own.
	maxDetailColumns = 200
)

// Feed shows records as they come.
type Feed struct {
	Screen *terminal.Screen
	// AnswerOnly keeps standard output for the model's text, and sends the rest to standard error.
	AnswerOnly bool
	// Writers also shows writers as they come and go.
	Writers bool

	typed    []string
	streamed bool
	// lastCall is the tool call whose line is the last on the screen.
	lastCall string
}

// Typed says that a message is on the screen already, and need not be shown when Pi takes it.
func (f *Feed) Typed(message string) { f.typed = append(f.typed, message) }

// Say shows lines that are not the model's.
func (f *Feed) Say(lines ...terminal.Text) {
	f.lastCall = ""
	if f.AnswerOnly {
		f.Screen.Note(lines...)
	} else {
		f.Screen.Print(lines...)
	}
}

// Columns is the width that Say has.
func (f *Feed) Columns() int {
	if f.AnswerOnly {
		return f.Screen.NoteColumns()
	}
	return f.Screen.Columns()
}

// Remark shows a sentence beside the conversation.
func (f *Feed) Remark(style terminal.Style, sentence string) {
	f.Say(terminal.Hang(style("· "), style, strings.TrimSpace(sentence), f.Columns()))
}

// Show shows one record, if it means something to a person. Dialogs are the caller's to show.
func (f *Feed) Show(record *protocol.Record) {
	switch record.Kind {
	case protocol.KindFrame:
		f.frame(record, gjson.ParseBytes(record.Frame))
	case protocol.KindRaw:
		f.Remark(terminal.Dim, terminal.Fit(string(record.Raw), maxDetailColumns))
	case protocol.KindEvent:
		// The turn's outcome tells of a Pi that was lost during it.
		if _, exited := record.Event.(*protocol.PiExited); !exited || record.Turn == 0 {
			f.event(record.Event)
		}
	}
}

func (f *Feed) frame(record *protocol.Record, frame gjson.Result) {
	switch frame.Get("type").Str {
	case rpc.TypeMessageUpdate:
		f.update(frame.Get("assistantMessageEvent"))
	case rpc.TypeMessageEnd:
		f.message(frame.Get("message"))
	case rpc.TypeToolStart:
		f.toolCall(frame)
	case rpc.TypeToolEnd:
		f.toolResult(frame)
	case "auto_retry_start":
		delay := time.Duration(frame.Get("delayMs").Int()) * time.Millisecond
		f.Remark(terminal.Warn, "The model failed; retry "+frame.Get("attempt").String()+" of "+frame.Get("maxAttempts").String()+
			" in "+formatDuration(delay)+": "+terminal.Fit(frame.Get("errorMessage").Str, maxDetailColumns))
	case rpc.TypeCompactionStart:
		f.Remark(terminal.Dim, "Compacting the conversation")
	case rpc.TypeExtensionError:
		f.Remark(terminal.Bad, "An extension failed: "+frame.Get("error").Str)
	case rpc.TypeUIRequest:
		if frame.Get("method").Str == "notify" {
			f.Remark(terminal.Plain, frame.Get("message").Str)
		}
	case rpc.TypeResponse:
		// The refusal of a submitted prompt comes again as its outcome.
		if record.Origin == protocol.OriginWriter && !frame.Get("success").Bool() {
			f.Remark(terminal.Bad, "Pi refused "+frame.Get("command").Str+": "+frame.Get("error").Str)
		}
	}
}

func (f *Feed) update(event gjson.Result) {
	switch event.Get("type").Str {
	case "text_delta":
		f.streamed, f.lastCall = true, ""
		f.Screen.Stream(event.Get("delta").Str)
	case "text_start":
		f.Screen.EndStream()
		f.Screen.Spin("Writing")
	case "thinking_start":
		f.Screen.Spin("Thinking")
	case "toolcall_start":
		f.Screen.Spin("Preparing a tool call")
	}
}

func (f *Feed) message(message gjson.Result) {
	text := textOf(message.Get("content"))
	switch message.Get("role").Str {
	case sessionfile.RoleAssistant:
		if !f.streamed {
			f.Screen.Stream(text)
		}
		f.streamed = false
		f.Screen.EndStream()
	case sessionfile.RoleUser:
		if i := slices.Index(f.typed, text); i >= 0 {
			f.typed = slices.Delete(f.typed, i, i+1)
			return
		}
		rows, more := head(terminal.Wrap(strings.TrimSpace(text), f.Columns()-2), promptLines)
		for _, row := range rows {
			f.Say(terminal.Bold("> %s", row))
		}
		if more > 0 {
			f.Say(terminal.Dim("> … %s", Count(more, "more line")))
		}
	case sessionfile.RoleCustom:
		if message.Get("display").Bool() {
			f.Remark(terminal.Plain, text)
		}
	}
}

func (f *Feed) toolCall(frame gjson.Result) {
	name := terminal.Fit(frame.Get("toolName").Str, 32)
	lead := terminal.Accent("▸ %s ", name)
	f.Say(lead + terminal.Plain("%s", terminal.Fit(subjectOf(frame.Get("args")), f.detailColumns()-lead.Width())))
	f.lastCall = frame.Get("toolCallId").Str
	f.Screen.Spin("Running " + name)
}

func (f *Feed) toolResult(frame gjson.Result) {
	name := terminal.Fit(frame.Get("toolName").Str, 32)
	style := terminal.Dim
	switch {
	case frame.Get("isError").Bool():
		style = terminal.Bad
		f.Say(style("  %s failed:", name))
	case f.lastCall != frame.Get("toolCallId").Str:
		f.Say(style("  %s gave:", name))
	}
	lines, more := head(strings.Split(strings.TrimSpace(textOf(frame.Get("result.content"))), "\n"), resultLines)
	for _, line := range lines {
		f.Say(style("  │ %s", terminal.Fit(line, f.detailColumns()-4)))
	}
	if more > 0 {
		f.Say(style("  │ … %s", Count(more, "more line")))
	}
	f.Screen.Spin("Waiting for the model")
}

func (f *Feed) detailColumns() int { return min(f.Columns(), maxDetailColumns) }

// head never leaves out one line alone, since saying so would take as much room.
func head(lines []string, limit int) (shown []string, more int) {
	if len(lines) <= limit+1 {
		return lines, 0
	}
	return lines[:limit], len(lines) - limit
}

func (f *Feed) event(event protocol.Event) {
	switch e := event.(type) {
	case *protocol.TurnStarted:
		f.streamed = false
		f.Screen.Spin("Waiting for the model")
	case *protocol.TurnEnded:
		f.Ended(&e.Turn)
	case *protocol.SubmissionEnded:
		f.Ended(&e.Turn)
	case *protocol.StopRequested:
		f.Screen.Spin("Stopping")
	case *protocol.WriterAttached, *protocol.WriterDetached, *protocol.WriterFenced:
		if f.Writers {
			f.Say(terminal.Dim("· ") + describeWriterEvent(event))
		}
	default:
		if news := describeEvent(event); news != "" {
			f.Remark(terminal.Warn, string(news))
		}
	}
}

// Ended shows a turn's outcome.
func (f *Feed) Ended(turn *protocol.Turn) {
	f.Screen.Spin("")
	f.Say(Outcome(turn, f.Columns()))
}

func describeWriterEvent(event protocol.Event) terminal.Text {
	switch e := event.(type) {
	case *protocol.WriterAttached:
		verb := "re-attached"
		if e.Takeover {
			verb = "attached"
		}
		return terminal.Dim("%s %s as the writer (generation %d)", terminal.Fit(cmp.Or(e.Client, "A client"), 32), verb, e.Generation)
	case *protocol.WriterFenced:
		return terminal.Dim("The writer was fenced (generation %d)", e.Generation)
	default:
		return terminal.Dim("The writer left")
	}
}

func describeEvent(event protocol.Event) terminal.Text {
	switch e := event.(type) {
	case *protocol.PiExited:
		if !e.Expected {
			return terminal.Plain("Pi was lost (%s): %s", e.Reason, e.Message)
		}
		if len(e.EndedJobs) > 0 {
			return terminal.Plain("Pi was stopped (%s): %s", e.Reason, e.Message)
		}
	case *protocol.PiReady:
		if e.Resumed {
			return "Pi started again and resumed its conversation"
		}
		return "Pi started on a new conversation"
	case *protocol.JournalFull:
		return terminal.Plain("The journal is full (%s), so Pi waits", e.Cause)
	case *protocol.JournalResumed:
		return "The journal has room again"
	case *protocol.RecordsDropped:
		return terminal.Plain("Records %d to %d were dropped to make room", e.FromSeq, e.ThroughSeq)
	case *protocol.FrameDropped:
		return terminal.Plain("A frame of %s was too large to keep", formatSize(e.Bytes))
	case *protocol.OutputLost:
		return terminal.Plain("%s of Pi's output is missing from the journal", formatSize(e.Bytes))
	case *protocol.Reverted:
		return terminal.Plain("The conversation was reverted to turn %d", e.Turn)
	case *protocol.HistoryRepaired:
		return terminal.Plain("The history was repaired: %s", e.Message)
	case *protocol.ShuttingDown:
		return "The bridge is shutting down"
	}
	return ""
}
