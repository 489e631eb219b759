package session

import (
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// maxQueueMirror leaves room for messages that extensions queue, beside the clients'.
const maxQueueMirror = 2 * protocol.MaxUnresolvedCommands

// followQueue follows Pi's queue, which names its messages only by their text.
func (r *Rules) followQueue(messages []rpc.Queued) {
	waiting := tally(messages)
	clearing := r.state.HasCommand(func(c *state.Command) bool { return c.Type == rpc.ClearQueue && c.Number != 0 })
	// Pi takes a message only in a run, and then tells of nothing else. What goes in any other way was
	// cleared, or belonged to a session that an extension has replaced.
	taking := r.state.Active != nil && !r.hasNewMessage(messages)
	var queue []state.Queued
	// Of equal messages Pi takes the oldest first, so the newest are the ones still there.
	for _, item := range slices.Backward(r.state.Queue) {
		switch {
		case item.Gone:
		case waiting[item.Queued] > 0:
			waiting[item.Queued]--
		case !taking:
			r.resolveQueued(item, protocol.FateDropped)
			continue
		case clearing:
			item.Gone = true
		default:
			r.resolveQueued(item, protocol.FateDelivered)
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
	r.tx.NoteQuietly(state.QueueChanged{Queue: queue})
}

func (r *Rules) hasNewMessage(messages []rpc.Queued) bool {
	unknown := tally(messages)
	for _, item := range r.state.Queue {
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
func (r *Rules) claimQueued(command *state.Command) bool {
	queue := slices.Clone(r.state.Queue)
	i := slices.IndexFunc(queue, func(item state.Queued) bool { return item.Command == 0 && item.Queued == command.Message })
	// Pi queues a template or a skill as it expands it, so the text may differ.
	for j := len(queue) - 1; i < 0 && j >= 0; j-- {
		if queue[j].Command == 0 && queue[j].Steering == command.Message.Steering {
			i = j
		}
	}
	if i >= 0 {
		queue[i].Command = command.Seq
		r.tx.NoteQuietly(state.QueueChanged{Queue: queue})
	}
	return i >= 0
}

// resolveCleared tells the messages that a clear_queue removed from those that the model got just before.
func (r *Rules) resolveCleared(cleared []rpc.Queued) {
	dropped := tally(cleared)
	var queue []state.Queued
	for _, item := range slices.Backward(r.state.Queue) {
		switch {
		case !item.Gone:
			queue = append(queue, item)
		case dropped[item.Queued] > 0:
			dropped[item.Queued]--
			r.resolveQueued(item, protocol.FateDropped)
		default:
			r.resolveQueued(item, protocol.FateDelivered)
		}
	}
	slices.Reverse(queue)
	r.tx.NoteQuietly(state.QueueChanged{Queue: queue})
}

// dropQueue settles the messages that were queued before a command that replaced Pi's session, or
// that found its queue empty. No frame says that they are gone.
func (r *Rules) dropQueue(before uint64) {
	if len(r.state.Queue) == 0 {
		return
	}
	var queue []state.Queued
	for _, item := range r.state.Queue {
		if command := r.state.Command(item.Command); command != nil && command.Number < before && !item.Gone {
			r.resolve(command, protocol.FateDropped, "Pi moved to another conversation")
		} else {
			queue = append(queue, item)
		}
	}
	r.tx.NoteQuietly(state.QueueChanged{Queue: queue})
}

func (r *Rules) resolveQueued(item state.Queued, fate protocol.Fate) {
	if command := r.state.Command(item.Command); command != nil {
		r.resolve(command, fate, "")
	}
}

// Pi puts off a prompt that comes while an agent_settled hook runs. If that prompt then fails, Pi
// swallows the error, and forgets the prompts that it put off after it. No frame tells of any of this, so
// all there is to go by is a Pi that stays idle with a prompt unanswered.

const forgottenMessage = "Pi got the prompt as a run ended, and has neither started nor refused it; check the prompt and the model's credentials"

// suspectsForgotten reports that nothing in the journal explains why an overtaken prompt has no response.
func (r *Rules) suspectsForgotten() bool {
	s := r.state
	if s.Active != nil || s.Compacting || len(s.Dialogs) > 0 || s.Stop != nil || !s.Pi.Ready() {
		return false
	}
	// An extension's command is answered only when it returns, and holds up the prompts behind it.
	runsCode := func(c *state.Command) bool {
		return c.IsOpenPrompt() && c.Slash != "" && r.History.IsExtensionCommand(c.Slash)
	}
	return s.HasCommand(isOvertaken) && !s.HasCommand(runsCode)
}

func isOvertaken(c *state.Command) bool { return c.Overtaken && c.IsOpenPrompt() }

// watchForgotten asks Pi what it is doing, since the hooks before a run's start write no frame.
func (r *Rules) watchForgotten(launcher Launcher) {
	if !launcher.connected() || !r.suspectsForgotten() {
		r.suspectedAt = time.Time{}
		return
	}
	if r.suspectedAt.IsZero() {
		r.suspectedAt = r.tx.Now
	}
	asking := r.state.HasCommand(func(c *state.Command) bool { return c.Purpose == state.PurposeForgotten })
	if !asking && r.tx.Due(r.suspectedAt.Add(r.StopGrace)) {
		r.tx.Ask(state.PurposeForgotten, rpc.GetState)
	}
}

// resolveForgotten follows the response to watchForgotten's question.
func (r *Rules) resolveForgotten(question *state.Command, response rpc.Response) {
	r.suspectedAt = time.Time{}
	if response.Working() || !r.suspectsForgotten() {
		return
	}
	for _, command := range slices.Clone(r.state.Commands) {
		if !isOvertaken(command) || command.Number > question.Number {
			continue
		}
		// It is not known for sure: an input hook may just be slow.
		r.resolve(command, protocol.FateUnknown, forgottenMessage)
		if command.IsSubmission() {
			r.endSubmission(result{protocol.OutcomeFailed, protocol.ReasonPromptRejected, forgottenMessage})
		}
	}
}
