package relay

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// item is something for the daemon to see: one of Pi's frames, or the end of a turn.
type item struct {
	kind  string
	frame []byte
	ended *protocol.Turn
}

func frameItem(frame []byte) item { return item{kind: rpc.TypeOf(frame), frame: frame} }

func bareItem(kind string) item { return item{kind: kind, frame: encode(object{"type": kind})} }

// backlog reduces a run's frames to those that Pi's history does not tell of.
type backlog struct {
	// running is set within a run, and stepping between Pi's turn_start and turn_end.
	running, stepping bool
	// message is the unfinished message, from its start.
	message []item
	// open holds the tool calls that have no result in the history yet, a compaction or retry that has
	// not ended, and the queue.
	open []slot
	// lost is a turn that ended with the loss of Pi, which the history does not show.
	lost *protocol.Turn
}

type slot struct {
	name string
	item
}

func (b *backlog) add(it item) {
	switch it.kind {
	case "":
		if it.ended != nil {
			*b = backlog{}
			if isLoss(it.ended) {
				b.lost = it.ended
			}
		}
	case rpc.TypeAgentSettled:
		*b = backlog{}
	case rpc.TypeAgentStart:
		b.running, b.lost = true, nil
	case rpc.TypeTurnStart, rpc.TypeTurnEnd:
		b.running = true
		b.stepping = it.kind == rpc.TypeTurnStart
		// A call that a tool makes gets no result message of its own.
		b.open = slices.DeleteFunc(b.open, func(s slot) bool { return strings.HasPrefix(s.name, "tool ") })
	case rpc.TypeMessageStart:
		b.message = []item{it}
	case rpc.TypeMessageUpdate:
		b.running = true
		b.message = append(b.message, it)
	case rpc.TypeMessageEnd:
		b.message = nil
		b.close("tool " + text(it.frame, "message.toolCallId"))
	case rpc.TypeToolStart, rpc.TypeToolUpdate, rpc.TypeToolEnd:
		b.put("tool "+text(it.frame, "toolCallId"), it)
	case rpc.TypeCompactionStart, "auto_retry_start", rpc.TypeQueueUpdate:
		b.put(strings.TrimSuffix(it.kind, "_start"), it)
	case rpc.TypeCompactionEnd, "auto_retry_end":
		b.close(strings.TrimSuffix(it.kind, "_end"))
	}
}

// put keeps only the newest frame of a kind: a tool's updates are cumulative.
func (b *backlog) put(name string, it item) {
	b.open = slices.DeleteFunc(b.open, func(s slot) bool { return s.name == name && s.kind == it.kind })
	b.open = append(b.open, slot{name, it})
}

func (b *backlog) close(name string) {
	b.open = slices.DeleteFunc(b.open, func(s slot) bool { return s.name == name })
}

// losses are the failures of which Pi's own frames and history say nothing, or that it was aborted.
var losses = []protocol.Reason{
	protocol.ReasonPiExited, protocol.ReasonOutOfMemory, protocol.ReasonLauncherLost, protocol.ReasonShutdown, protocol.ReasonModelSilent,
	protocol.ReasonBudgetExceeded,
}

// isError counts a budget's stop, since a daemon takes an abort for its user's own and shows no cause.
func isError(turn *protocol.Turn) bool {
	return turn.Outcome == protocol.OutcomeFailed || turn.Reason == protocol.ReasonBudgetExceeded
}

func isLoss(turn *protocol.Turn) bool {
	return isError(turn) && slices.Contains(losses, turn.Reason)
}

// dropMessageIfIn forgets the unfinished message if a response to get_messages already ends with it, and reports
// that it did. Pi adds a message to its history before extensions have let its message_end go out.
func (b *backlog) dropMessageIfIn(history []byte) bool {
	if len(b.message) == 0 {
		return false
	}
	var last gjson.Result
	for _, message := range gjson.GetBytes(history, "data.messages").ForEach {
		last = message
	}
	started := gjson.GetBytes(b.message[0].frame, "message")
	for _, field := range []string{"role", "timestamp", "toolCallId"} {
		if !last.Exists() || last.Get(field).Raw != started.Get(field).Raw {
			return false
		}
	}
	// Two queued messages can share a millisecond. Only an assistant's content grows after its start.
	if started.Get("role").Str != rpc.RoleAssistant && last.Get("content").Raw != started.Get("content").Raw {
		return false
	}
	b.message = nil
	return true
}

// items returns the run as a daemon that knows the history should see it.
func (b *backlog) items() (items []item) {
	if b.lost != nil {
		return []item{bareItem(rpc.TypeAgentStart), bareItem(rpc.TypeTurnStart), {ended: b.lost}}
	}
	if b.running {
		items = append(items, bareItem(rpc.TypeAgentStart))
	}
	if b.stepping {
		items = append(items, bareItem(rpc.TypeTurnStart))
	}
	for _, s := range b.open {
		items = append(items, s.item)
	}
	return append(items, b.message...)
}
