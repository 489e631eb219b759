package main

import "time"

// run is the work from agent_start to agent_settled.
type run struct {
	*agent
	aborted  chan struct{}
	messages []object
	junk     bool

	// Guarded by agent.mu.
	aborts  []command
	dialog  string
	answers chan bool
}

func (r *run) play(prompt string) {
	r.out.emit("type", "agent_start")
	r.out.emit("type", "turn_start")
	for more := true; more; prompt, more = r.nextOrSettle() {
		r.exchange(prompt)
	}
}

func (r *run) exchange(prompt string) {
	user := object{"role", "user", "content", textContent(prompt), "timestamp", time.Now().UnixMilli()}
	r.out.emit("type", "message_start", "message", user)
	r.endMessage(user)

	began := time.Now().UnixMilli()
	assistant := func(content []object, used object, stopReason string) object {
		return object{
			"role", "assistant", "content", content, "api", "openai-completions", "provider", "standin", "model", "standin",
			"usage", used, "stopReason", stopReason, "timestamp", began,
		}
	}
	r.out.emit("type", "message_start", "message", assistant([]object{}, usage(0, 0), "pending"))
	r.out.emit(update("type", "text_start", "contentIndex", 0)...)
	text, failed := r.perform(prompt)
	r.out.emit(update("type", "text_end", "contentIndex", 0, "content", text)...)

	reply := assistant(textContent(text), usage(10, 5), "stop")
	if r.isAborted() {
		reply = append(assistant(textContent(text), usage(0, 0), "aborted"), "errorMessage", "Request was aborted")
	} else if failed {
		reply = append(assistant(textContent(text), usage(0, 0), "error"), "errorMessage", "stand-in failure")
	}
	r.endMessage(reply)
	r.out.emit("type", "turn_end", "message", reply, "toolResults", []object{})
}

func (r *run) endMessage(message object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	check(r.session.appendMessage(message))
	r.messages = append(r.messages, message)
	r.out.emit("type", "message_end", "message", message)
}

// nextOrSettle returns a queued message to go on with, or else ends the run. As in Pi, an abort leaves the queue.
func (r *run) nextOrSettle() (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isAborted() {
		if message, ok := r.dequeue(); ok {
			r.out.emit("type", "turn_start")
			r.announceQueue()
			return message, true
		}
	}
	r.out.emit("type", "agent_end", "messages", r.messages, "willRetry", false)
	if r.junk {
		r.out.write([]byte(junk))
	}
	r.out.emit("type", "agent_settled", "aborted", r.isAborted())
	r.out.bytewise.Store(false)
	for _, abort := range r.aborts {
		r.answer(abort)
	}
	r.run = nil
	return "", false
}

func (r *run) isAborted() bool {
	select {
	case <-r.aborted:
		return true
	default:
		return false
	}
}
