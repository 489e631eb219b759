package main

import (
	"encoding/json"
	"io"
	"sync"
	"sync/atomic"
)

type command struct {
	ID                json.RawMessage
	Type              string
	Message           string
	StreamingBehavior string
	Since             *string
	Confirmed         bool
}

// agent answers commands, and has at most one run going.
type agent struct {
	out      output
	stubborn atomic.Bool

	mu                 sync.Mutex
	session            *session
	run                *run
	steering, followUp []string
}

func newAgent(s *session, stdout io.Writer) *agent {
	return &agent{session: s, out: output{to: stdout}, steering: []string{}, followUp: []string{}}
}

func (a *agent) handle(line []byte) {
	var c command
	if err := json.Unmarshal(line, &c); err != nil {
		a.refuse(command{Type: "parse"}, "Failed to parse command: "+err.Error())
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch c.Type {
	case "prompt":
		a.prompt(c)
	case "steer":
		a.enqueue(c, &a.steering)
	case "follow_up":
		a.enqueue(c, &a.followUp)
	case "abort":
		a.abort(c)
	case "clear_queue":
		cleared := object{"steering", a.steering, "followUp", a.followUp}
		a.steering, a.followUp = []string{}, []string{}
		a.announceQueue()
		a.answer(c, cleared...)
	case "extension_ui_response":
		if a.run != nil && a.run.dialog != "" && string(c.ID) == `"`+a.run.dialog+`"` {
			a.run.dialog = ""
			a.run.answers <- c.Confirmed
		}
	case "get_state":
		a.answer(c, a.state()...)
	case "get_entries":
		if entries, found := a.session.after(c.Since); found {
			a.answer(c, "entries", entries, "leafId", a.session.leaf())
		} else {
			a.refuse(c, "Entry not found: "+*c.Since)
		}
	case "get_commands":
		a.answer(c, "commands", []object{})
	default:
		a.refuse(c, "Unknown command: "+c.Type)
	}
}

func (a *agent) prompt(c command) {
	switch {
	case a.run == nil:
		a.answer(c, "disposition", "started")
		a.run = &run{agent: a, aborted: make(chan struct{})}
		go a.run.play(c.Message)
	case c.StreamingBehavior == "steer":
		a.enqueue(c, &a.steering)
	case c.StreamingBehavior == "followUp":
		a.enqueue(c, &a.followUp)
	default:
		a.refuse(c, "Agent is already processing. Specify streamingBehavior ('steer' or 'followUp') to queue the message.")
	}
}

// abort is answered only once the run has settled.
func (a *agent) abort(c command) {
	switch {
	case a.run == nil:
		a.answer(c)
	case !a.stubborn.Load():
		if a.run.aborts = append(a.run.aborts, c); len(a.run.aborts) == 1 {
			close(a.run.aborted)
		}
	}
}

func (a *agent) enqueue(c command, queue *[]string) {
	*queue = append(*queue, c.Message)
	a.announceQueue()
	a.answer(c, "disposition", "queued")
}

func (a *agent) dequeue() (string, bool) {
	for _, queue := range []*[]string{&a.steering, &a.followUp} {
		if len(*queue) > 0 {
			message := (*queue)[0]
			*queue = (*queue)[1:]
			return message, true
		}
	}
	return "", false
}

func (a *agent) announceQueue() {
	a.out.emit("type", "queue_update", "steering", a.steering, "followUp", a.followUp)
}

func (a *agent) state() object {
	return object{
		"model", object{"id", "standin", "name", "standin", "api", "openai-completions", "provider", "standin"},
		"thinkingLevel", "off", "isStreaming", a.run != nil, "isCompacting", false,
		"steeringMode", "one-at-a-time", "followUpMode", "one-at-a-time",
		"sessionFile", a.session.file, "sessionId", a.session.id, "autoCompactionEnabled", false,
		"messageCount", a.session.messages, "pendingMessageCount", len(a.steering) + len(a.followUp),
	}
}

func (a *agent) answer(c command, data ...any) {
	if len(data) == 0 {
		a.respond(c, "success", true)
	} else {
		a.respond(c, "success", true, "data", object(data))
	}
}

func (a *agent) refuse(c command, reason string) { a.respond(c, "success", false, "error", reason) }

func (a *agent) respond(c command, result ...any) {
	var frame object
	if c.ID != nil {
		frame = object{"id", c.ID}
	}
	frame = append(frame, "type", "response", "command", c.Type)
	a.out.emit(append(frame, result...)...)
}
