package piwire

import "github.com/pi-operator/pi-operator/bridge-sidecar/protocol"

// Started reports that the prompt began a run.
func (r Response) Started() bool { return r.Success && r.data.Get("disposition").Str == "started" }

// Queued reports that the message waits in Pi's queue.
func (r Response) Queued() bool { return r.Success && r.data.Get("disposition").Str == "queued" }

// CarriedOut reports that the command succeeded and no extension cancelled it.
func (r Response) CarriedOut() bool { return r.Success && !r.data.Get("cancelled").Bool() }

// Cleared returns what a clear_queue removed.
func (r Response) Cleared() []Queued { return parseQueue(r.data) }

// Conversation reads the response to get_state.
func (r Response) Conversation() protocol.Conversation {
	conversation := protocol.Conversation{
		ID:            Clip(r.data.Get("sessionId").Str, protocol.MaxNameBytes),
		File:          Clip(r.data.Get("sessionFile").Str, 4096),
		ThinkingLevel: Clip(r.data.Get("thinkingLevel").Str, protocol.MaxNameBytes),
	}
	if model := r.data.Get("model"); model.IsObject() {
		conversation.Model = Clip(model.Get("provider").Str+"/"+model.Get("id").Str, protocol.MaxNameBytes)
	}
	return conversation
}
