package relay

import (
	"bufio"
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// view writes to the daemon, and knows what it has been shown of a run, so that it can end one that Pi did not.
type view struct {
	out *bufio.Writer
	// model is "provider/id".
	model string

	// owed is set from a prompt's start until its run has settled.
	owed, running, stepping, replying bool
	api                               string
	// tools holds the names of running tools, by call id.
	tools map[string]string
	// skipping is set while the rest of a message goes by that the daemon has from the history.
	skipping bool
}

func (v *view) write(frame []byte) { writeFrame(v.out, frame) }

func (v *view) show(it item) {
	switch it.kind {
	case rpc.TypeMessageUpdate:
		if v.skipping {
			return
		}
	case rpc.TypeAgentStart:
		v.owed, v.running = true, true
	case rpc.TypeAgentSettled:
		*v = view{out: v.out, model: v.model}
	case rpc.TypeTurnStart, rpc.TypeTurnEnd:
		v.stepping = it.kind == rpc.TypeTurnStart
	case rpc.TypeMessageStart:
		v.replying = text(it.frame, "message.role") == rpc.RoleAssistant
		v.api = cmp.Or(text(it.frame, "message.api"), v.api)
	case rpc.TypeMessageEnd:
		v.replying = false
		if v.skipping {
			v.skipping = false
			return
		}
	case rpc.TypeToolStart:
		if v.tools == nil {
			v.tools = map[string]string{}
		}
		v.tools[text(it.frame, "toolCallId")] = text(it.frame, "toolName")
	case rpc.TypeToolEnd:
		delete(v.tools, text(it.frame, "toolCallId"))
	}
	switch {
	case it.ended == nil:
		v.write(it.frame)
	case v.owed:
		v.end(it.ended)
	}
}

// end closes a run with the frames that Pi writes when a provider fails.
func (v *view) end(turn *protocol.Turn) {
	aborted := turn.Outcome == protocol.OutcomeAborted && !isError(turn)
	stopReason := rpc.StopError
	if aborted {
		stopReason = rpc.StopAborted
	}
	provider, model, _ := strings.Cut(v.model, "/")
	cost := object{"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0}
	message := object{
		"role": "assistant", "content": []any{}, "api": v.api, "provider": provider, "model": model,
		"usage":      object{"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 0, "cost": cost},
		"stopReason": stopReason, "errorMessage": cmp.Or(turn.Message, string(turn.Reason)), "timestamp": time.Now().UnixMilli(),
	}
	if !v.running {
		v.show(bareItem(rpc.TypeAgentStart))
	}
	if !v.stepping {
		v.show(bareItem(rpc.TypeTurnStart))
	}
	for _, id := range slices.Sorted(maps.Keys(v.tools)) {
		result := object{"content": []object{{"type": "text", "text": message["errorMessage"]}}, "details": object{}}
		v.write(encode(object{"type": rpc.TypeToolEnd, "toolCallId": id, "toolName": v.tools[id], "result": result, "isError": true}))
	}
	if !v.replying {
		v.write(encode(object{"type": rpc.TypeMessageStart, "message": message}))
	}
	v.write(encode(object{"type": rpc.TypeMessageEnd, "message": message}))
	v.write(encode(object{"type": rpc.TypeTurnEnd, "message": message, "toolResults": []any{}}))
	v.write(encode(object{"type": rpc.TypeAgentEnd, "messages": []object{message}, "willRetry": false}))
	v.show(frameItem(encode(object{"type": rpc.TypeAgentSettled, "aborted": aborted})))
}

// nudge makes releases of Paseo that never end a run that they did not start go idle.
func (v *view) nudge() {
	v.write(encode(object{"type": rpc.TypeMessageEnd, "message": object{"role": "custom", "content": ""}}))
}
