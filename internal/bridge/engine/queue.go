package engine

import (
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// maxQueueMirror leaves room for messages that extensions queue, beside the clients'.
const maxQueueMirror = 2 * protocol.MaxUnresolvedCommands

// mirrorQueue follows Pi's queue, which names its messages only by their text.
func (e *Engine) mirrorQueue(messages []rpc.Queued) {
	waiting := tally(messages)
	clearing := e.state.FindCommand(func(c *state.Command) bool { return c.Type == rpc.ClearQueue && c.Number != 0 }) != nil
	// Pi takes a message only in a run, and then tells of nothing else. What goes in any other way was
	// cleared, or belonged to a session that an extension has replaced.
	taking := e.state.Active != nil && !e.hasNewMessage(messages)
	var queue []state.Queued
	// Of equal messages Pi takes the oldest first, so the newest are the ones still there.
	for _, item := range slices.Backward(e.state.Queue) {
		switch {
		case item.Gone:
		case waiting[item.Queued] > 0:
			waiting[item.Queued]--
		case !taking:
			e.resolveQueued(item, protocol.FateDropped)
			continue
		case clearing:
			item.Gone = true
		default:
			e.resolveQueued(item, protocol.FateDelivered)
			continue
		}
		queue = append(queue, item)
	}
	slices.Reverse(queue)
	for _, message := range messages {
		if waiting[message] > 0 && len(queue) < maxQueueMirror {
			waiting[message]--
			queue = append(queue, state.Queued{Queued: message})
		}
	}
	e.noteQuietly(state.QueueChanged{Queue: queue})
}

func (e *Engine) hasNewMessage(messages []rpc.Queued) bool {
	unknown := tally(messages)
	for _, item := range e.state.Queue {
		if !item.Gone {
			unknown[item.Queued]--
		}
	}
	// A mirror that has been full does not know all the old ones.
	return len(messages) < maxQueueMirror && slices.ContainsFunc(messages, func(message rpc.Queued) bool { return unknown[message] > 0 })
}

func tally(messages []rpc.Queued) map[rpc.Queued]int {
	counts := map[rpc.Queued]int{}
	for _, message := range messages {
		counts[message]++
	}
	return counts
}

// claimQueued ties a command to its message in the queue, which Pi announced before it responded. It
// reports false if the message has been taken already.
func (e *Engine) claimQueued(command *state.Command) bool {
	queue := slices.Clone(e.state.Queue)
	i := slices.IndexFunc(queue, func(item state.Queued) bool { return item.Command == 0 && item.Queued == command.Message })
	// Pi queues a template or a skill as it expands it, so the text may differ.
	for j := len(queue) - 1; i < 0 && j >= 0; j-- {
		if queue[j].Command == 0 && queue[j].Steering == command.Message.Steering {
			i = j
		}
	}
	if i >= 0 {
		queue[i].Command = command.Seq
		e.noteQuietly(state.QueueChanged{Queue: queue})
	}
	return i >= 0
}

// settleQueue tells the messages that a clear_queue removed from those that the model got just before.
func (e *Engine) settleQueue(cleared []rpc.Queued) {
	dropped := tally(cleared)
	var queue []state.Queued
	for _, item := range slices.Backward(e.state.Queue) {
		switch {
		case !item.Gone:
			queue = append(queue, item)
		case dropped[item.Queued] > 0:
			dropped[item.Queued]--
			e.resolveQueued(item, protocol.FateDropped)
		default:
			e.resolveQueued(item, protocol.FateDelivered)
		}
	}
	slices.Reverse(queue)
	e.noteQuietly(state.QueueChanged{Queue: queue})
}

// dropQueue settles the messages that were queued before a command that replaced Pi's session, or
// that found its queue empty. No frame says that they are gone.
func (e *Engine) dropQueue(before uint64) {
	if len(e.state.Queue) == 0 {
		return
	}
	var queue []state.Queued
	for _, item := range e.state.Queue {
		if command := e.state.Command(item.Command); command != nil && command.Number < before && !item.Gone {
			e.resolve(command, protocol.FateDropped, "Pi moved to another conversation")
		} else {
			queue = append(queue, item)
		}
	}
	e.noteQuietly(state.QueueChanged{Queue: queue})
}

func (e *Engine) resolveQueued(item state.Queued, fate protocol.Fate) {
	if command := e.state.Command(item.Command); command != nil {
		e.resolve(command, fate, "")
	}
}
