package rpc

import (
	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Started reports that the prompt began a run.
func (r Response) Started() bool { return r.Success && r.data.Get("disposition").Str == "started" }

// Queued reports that the message waits in Pi's queue.
func (r Response) Queued() bool { return r.Success && r.data.Get("disposition").Str == "queued" }

// CarriedOut reports that the command succeeded and no extension cancelled it.
func (r Response) CarriedOut() bool { return r.Success && !r.data.Get("cancelled").Bool() }

// Cleared returns what a clear_queue removed.
func (r Response) Cleared() []Queued { return parseQueue(r.data) }

// Working reports, from the response to get_state, that a run or a compaction is under way.
func (r Response) Working() bool {
	return r.data.Get("isStreaming").Bool() || r.data.Get("isCompacting").Bool()
}

// QueueIsEmpty reports, from the response to get_state, that no message waits.
func (r Response) QueueIsEmpty() bool {
	count := r.data.Get("pendingMessageCount")
	return count.Type == gjson.Number && count.Num == 0
}

// Conversation reads the response to get_state.
func (r Response) Conversation() protocol.Conversation {
	conversation := protocol.Conversation{
		ID:            Clip(r.data.Get("sessionId").Str, protocol.MaxNameBytes),
		File:          Clip(r.data.Get("sessionFile").Str, 4096),
		ThinkingLevel: Clip(r.data.Get("thinkingLevel").Str, protocol.MaxNameBytes),
	}
	if model := r.data.Get("model"); model.IsObject() {
		conversation.Model = modelName(model)
	}
	return conversation
}

func modelName(model gjson.Result) string {
	return Clip(model.Get("provider").Str+"/"+model.Get("id").Str, protocol.MaxNameBytes)
}
