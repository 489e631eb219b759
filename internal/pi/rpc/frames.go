// Package rpc is the one place in the bridge that knows Pi's frames, commands and flags. It reads
// from a frame only what the bridge acts on; the frame itself always passes through untouched.
package rpc

import (
	"bytes"
	"math"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Frame is one of the types below.
type Frame interface{ frame() }

type (
	// Response answers the command that was sent with ID.
	Response struct {
		ID      string
		Success bool
		Error   string
		data    gjson.Result
	}
	// Progress is output of the running command that was sent with ID.
	Progress struct{ ID string }
	// RunStarted opens a run, or another attempt within one.
	RunStarted struct{}
	// RunSettled is the only frame that ends a run.
	RunSettled struct{ Aborted bool }
	// CallStarted comes before each call of the model in a run.
	CallStarted struct{}
	// CallProgressed is a piece of the model's answer.
	CallProgressed struct{}
	// MessageEnded is a complete message.
	MessageEnded struct {
		Role       string
		Text       string
		StopReason string
		Error      string
		Usage      protocol.Usage
		// Model is the "provider/id" that wrote an assistant message.
		Model string
		// JSON is the message itself, or its outline if the frame is large.
		JSON string
	}
	// QueueChanged lists the messages that now wait in Pi.
	QueueChanged struct{ Messages []Queued }
	// CompactionStarted opens a compaction.
	CompactionStarted struct{}
	// CompactionEnded closes a compaction. FirstKept is empty if it wrote no entry.
	CompactionEnded struct {
		FirstKept protocol.EntryID
		Usage     protocol.Usage
		result    string
	}
	// EntryAppended is an entry that is not a message. Some tell of model calls outside the conversation.
	EntryAppended struct {
		Usage protocol.Usage
		entry string
	}
	// DialogOpened is a question that blocks its extension.
	DialogOpened struct {
		ID                     protocol.DialogID
		Method, Title, Message string
		Options                []string
		Timeout                time.Duration
	}
	// Notice is an extension's message to the user.
	Notice struct{ Text string }
	// Display sets or clears a status, a widget or the title.
	Display struct {
		Slot    string
		Cleared bool
	}
	// CommandFailed is an error thrown by an extension's command, which Pi still reports as handled.
	CommandFailed struct{ Error string }
)

func (Response) frame()          {}
func (Progress) frame()          {}
func (RunStarted) frame()        {}
func (RunSettled) frame()        {}
func (CallStarted) frame()       {}
func (CallProgressed) frame()    {}
func (MessageEnded) frame()      {}
func (QueueChanged) frame()      {}
func (CompactionStarted) frame() {}
func (CompactionEnded) frame()   {}
func (EntryAppended) frame()     {}
func (DialogOpened) frame()      {}
func (Notice) frame()            {}
func (Display) frame()           {}
func (CommandFailed) frame()     {}

// The roles and stop reasons of a message that the bridge tells apart.
const (
	RoleSystem    = "system"
	RoleAssistant = "assistant"
	StopError     = "error"
	StopAborted   = "aborted"
	StopLength    = "length"
)

// LengthMessage explains StopLength.
const LengthMessage = "the model's answer was cut at its token limit; ask it to go on, or raise the model's maxTokens"

// TypeOf returns a frame's type.
func TypeOf(line []byte) string { return gjson.GetBytes(line, "type").Str }

// Parse reads a frame, or the outline of one. It returns nil for a frame that the bridge only
// passes on. The result shares no memory with line.
func Parse(line []byte) Frame {
	if bytes.HasPrefix(line, []byte(`{"type":"message_update",`)) {
		return CallProgressed{}
	}
	if parse, ok := parsers[TypeOf(line)]; ok {
		return parse(gjson.ParseBytes(line))
	}
	return nil
}

var parsers = map[string]func(gjson.Result) Frame{
	"response": func(f gjson.Result) Frame {
		return Response{ID: f.Get("id").Str, Success: f.Get("success").Bool(), Error: f.Get("error").Str, data: f.Get("data")}
	},
	"bash_execution_update": func(f gjson.Result) Frame { return Progress{ID: f.Get("id").Str} },
	"agent_start":           func(gjson.Result) Frame { return RunStarted{} },
	"agent_settled":         func(f gjson.Result) Frame { return RunSettled{Aborted: f.Get("aborted").Bool()} },
	"turn_start":            func(gjson.Result) Frame { return CallStarted{} },
	"message_update":        func(gjson.Result) Frame { return CallProgressed{} },
	"message_end":           parseMessage,
	"queue_update":          func(f gjson.Result) Frame { return QueueChanged{Messages: parseQueue(f)} },
	"compaction_start":      func(gjson.Result) Frame { return CompactionStarted{} },
	"compaction_end": func(f gjson.Result) Frame {
		result := f.Get("result")
		return CompactionEnded{FirstKept: protocol.EntryID(result.Get("firstKeptEntryId").Str), Usage: parseUsage(result.Get("usage")), result: result.Raw}
	},
	"entry_appended": func(f gjson.Result) Frame {
		entry := f.Get("entry")
		return EntryAppended{Usage: parseUsage(entry.Get("usage")), entry: entry.Raw}
	},
	"extension_ui_request": parseUIRequest,
	"extension_error": func(f gjson.Result) Frame {
		if f.Get("event").Str != "command" {
			return nil
		}
		return CommandFailed{Error: f.Get("error").Str}
	},
}

func parseMessage(f gjson.Result) Frame {
	message := f.Get("message")
	content := message.Get("content")
	var text strings.Builder
	text.WriteString(content.Str)
	if content.IsArray() {
		for _, part := range content.ForEach {
			if part.Get("type").Str == "text" {
				text.WriteString(part.Get("text").Str)
			}
		}
	}
	var model string
	if provider := message.Get("provider").Str; provider != "" {
		model = provider + "/" + message.Get("model").Str
	}
	return MessageEnded{
		Model:      model,
		Role:       message.Get("role").Str,
		Text:       text.String(),
		StopReason: message.Get("stopReason").Str,
		Error:      message.Get("errorMessage").Str,
		Usage:      parseUsage(message.Get("usage")),
		JSON:       message.Raw,
	}
}

func parseUsage(usage gjson.Result) protocol.Usage {
	return protocol.Usage{
		InputTokens:      bounded(usage.Get("input").Num),
		OutputTokens:     bounded(usage.Get("output").Num),
		CacheReadTokens:  bounded(usage.Get("cacheRead").Num),
		CacheWriteTokens: bounded(usage.Get("cacheWrite").Num),
		CostMicros:       bounded(usage.Get("cost.total").Num * 1e6),
	}
}

// bounded keeps a number of Pi's from making a sum negative or overflowing it.
func bounded(n float64) int64 { return int64(math.Round(min(max(n, 0), 1<<40))) }

func parseUIRequest(f gjson.Result) Frame {
	switch method := f.Get("method").Str; method {
	case methodConfirm, methodSelect, "input", "editor":
		dialog := DialogOpened{
			ID:      protocol.DialogID(f.Get("id").Str),
			Method:  method,
			Title:   f.Get("title").Str,
			Message: f.Get("message").Str,
			Timeout: time.Duration(bounded(f.Get("timeout").Num)) * time.Millisecond,
		}
		for _, option := range f.Get("options").Array() {
			dialog.Options = append(dialog.Options, option.String())
		}
		return dialog
	case "notify":
		return Notice{Text: f.Get("message").Str}
	case "setStatus":
		return Display{Slot: "status:" + Digest(f.Get("statusKey").Str), Cleared: f.Get("statusText").Type == gjson.Null}
	case "setWidget":
		return Display{Slot: "widget:" + Digest(f.Get("widgetKey").Str), Cleared: f.Get("widgetLines").Type == gjson.Null}
	case "setTitle":
		return Display{Slot: "title"}
	}
	return nil
}

// Queued is a message that waits in Pi for a later point of the run.
type Queued struct {
	// Steering tells the queue of steers from that of follow-ups.
	Steering bool `json:"steering,omitempty"`
	// Text is the Digest of the message.
	Text string `json:"text"`
}

func parseQueue(f gjson.Result) (messages []Queued) {
	for _, queue := range []string{"steering", "followUp"} {
		for _, text := range f.Get(queue).Array() {
			messages = append(messages, Queued{Steering: queue == "steering", Text: Digest(text.Str)})
		}
	}
	return messages
}
