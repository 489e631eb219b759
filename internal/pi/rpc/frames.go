// Package rpc knows the frames and commands of Pi's RPC mode. It reads from a frame only what we
// act on; the frame itself always passes through untouched.
package rpc

import (
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// The values of a frame's "type" that we treat apart.
const (
	TypeResponse        = "response"
	TypeAgentStart      = "agent_start"
	TypeAgentEnd        = "agent_end"
	TypeAgentSettled    = "agent_settled"
	TypeTurnStart       = "turn_start"
	TypeTurnEnd         = "turn_end"
	TypeMessageStart    = "message_start"
	TypeMessageUpdate   = "message_update"
	TypeMessageEnd      = "message_end"
	TypeToolStart       = "tool_execution_start"
	TypeToolUpdate      = "tool_execution_update"
	TypeToolEnd         = "tool_execution_end"
	TypeBashUpdate      = "bash_execution_update"
	TypeQueueUpdate     = "queue_update"
	TypeCompactionStart = "compaction_start"
	TypeCompactionEnd   = "compaction_end"
	TypeEntryAppended   = "entry_appended"
	TypeUIRequest       = "extension_ui_request"
	TypeExtensionError  = "extension_error"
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
		Role string
		// Text is whole up to a length above protocol.MaxReplyBytes.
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
	RoleSystem    = sessionfile.RoleSystem
	RoleAssistant = sessionfile.RoleAssistant
	StopError     = sessionfile.StopError
	StopAborted   = sessionfile.StopAborted
	StopLength    = sessionfile.StopLength
)

// LengthMessage explains StopLength.
const LengthMessage = "the model's answer was cut at its token limit; ask it to go on, or raise the model's maxTokens"

// TypeOf returns a frame's type.
func TypeOf(line []byte) string { return gjson.GetBytes(line, "type").Str }

// MayNotify reports, from its first bytes, whether a frame could be a Notice.
func MayNotify(start []byte) bool { return TypeOf(start) == TypeUIRequest }

// Parse reads a frame, or the outline of one. It returns nil for a frame that the bridge only
// passes on. The result shares no memory with line.
func Parse(line []byte) Frame {
	frameType := TypeOf(line)
	if frameType == TypeMessageUpdate {
		// Nearly all frames are these, and nothing in them is needed.
		return CallProgressed{}
	}
	if parse, ok := parsers[frameType]; ok {
		return parse(gjson.ParseBytes(line))
	}
	return nil
}

var parsers = map[string]func(gjson.Result) Frame{
	TypeResponse: func(f gjson.Result) Frame {
		return Response{ID: f.Get("id").Str, Success: f.Get("success").Bool(), Error: f.Get("error").Str, data: f.Get("data")}
	},
	TypeBashUpdate:      func(f gjson.Result) Frame { return Progress{ID: f.Get("id").Str} },
	TypeAgentStart:      func(gjson.Result) Frame { return RunStarted{} },
	TypeAgentSettled:    func(f gjson.Result) Frame { return RunSettled{Aborted: f.Get("aborted").Bool()} },
	TypeTurnStart:       func(gjson.Result) Frame { return CallStarted{} },
	TypeMessageEnd:      parseMessage,
	TypeQueueUpdate:     func(f gjson.Result) Frame { return QueueChanged{Messages: parseQueue(f)} },
	TypeCompactionStart: func(gjson.Result) Frame { return CompactionStarted{} },
	TypeCompactionEnd: func(f gjson.Result) Frame {
		result := f.Get("result")
		firstKept := protocol.EntryID(result.Get("firstKeptEntryId").Str)
		return CompactionEnded{FirstKept: firstKept, Usage: sessionfile.UsageOf(result), result: result.Raw}
	},
	TypeEntryAppended: func(f gjson.Result) Frame {
		entry := f.Get("entry")
		return EntryAppended{Usage: sessionfile.UsageOf(entry), entry: entry.Raw}
	},
	TypeUIRequest: parseUIRequest,
	TypeExtensionError: func(f gjson.Result) Frame {
		if f.Get("event").Str != "command" {
			return nil
		}
		return CommandFailed{Error: f.Get("error").Str}
	},
}

func parseMessage(f gjson.Result) Frame {
	message := f.Get("message")
	entry := sessionfile.OfMessage(message.Raw)
	stopReason, failure := entry.Stop()
	var model string
	if provider := message.Get("provider").Str; provider != "" {
		model = provider + "/" + message.Get("model").Str
	}
	return MessageEnded{
		Model:      model,
		Role:       entry.Role,
		Text:       entry.Reply(),
		StopReason: stopReason,
		Error:      failure,
		Usage:      entry.Usage(),
		JSON:       message.Raw,
	}
}

// IsDialogMethod reports whether a TypeUIRequest with this method waits for an answer.
func IsDialogMethod(method string) bool {
	return method == MethodConfirm || method == MethodSelect || method == "input" || method == "editor"
}

func parseUIRequest(f gjson.Result) Frame {
	method := f.Get("method").Str
	if IsDialogMethod(method) {
		dialog := DialogOpened{
			ID:      protocol.DialogID(f.Get("id").Str),
			Method:  method,
			Title:   f.Get("title").Str,
			Message: f.Get("message").Str,
			Timeout: time.Duration(sessionfile.Bounded(f.Get("timeout").Num)) * time.Millisecond,
		}
		for _, option := range f.Get("options").Array() {
			dialog.Options = append(dialog.Options, option.String())
		}
		return dialog
	}
	switch method {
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
