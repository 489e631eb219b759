package engine

import (
	"bytes"
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// Further displays, and larger ones, are in the journal but not in the state.
const (
	maxDisplays     = 32
	maxDisplayBytes = 8 << 10
)

// beforeFrame records what must precede a frame. It returns the command that the frame answers, if
// any, and names it on the frame's record.
func (e *Engine) beforeFrame(frame rpc.Frame, record *protocol.Record) (command *state.Command) {
	switch frame := frame.(type) {
	case rpc.Response:
		if command = e.awaiting(frame.ID); command != nil && command.Type == rpc.Prompt && frame.Started() {
			e.startTurn(command, record.Time)
		}
	case rpc.Progress:
		command = e.awaiting(frame.ID)
	case rpc.RunStarted:
		if e.state.Active == nil {
			e.startTurn(nil, record.Time)
		}
	}
	if command != nil {
		record.Origin, record.Generation, record.Key, record.ID = command.Origin, command.Generation, command.Key, command.ID
	}
	return command
}

// awaiting returns the command that Pi was sent with a request id and has not answered, or nil.
func (e *Engine) awaiting(id string) *state.Command {
	if command := e.state.Command(rpc.CommandSeq(id)); command != nil && command.Number != 0 && !command.Queued {
		return command
	}
	return nil
}

// afterFrame records what follows from a frame. line is nil if the frame is not in memory.
func (e *Engine) afterFrame(frame rpc.Frame, command *state.Command, at time.Time, line []byte) {
	if frame == nil {
		return
	}
	e.followModelCall(frame)
	switch frame := frame.(type) {
	case rpc.CallStarted, rpc.CallProgressed:
		return
	case rpc.Response:
		if command != nil {
			e.takeResponse(command, frame)
		}
	case rpc.RunStarted:
		// Pi ignores an abort that comes before the run has started.
		if stop := e.state.Stop; stop != nil && stop.Sent {
			e.note(state.StopSent{Sent: false})
		}
	case rpc.RunSettled:
		e.settleTurn(frame.Aborted, at)
	case rpc.MessageEnded:
		e.takeTurnMessage(frame)
	case rpc.EntryAppended:
		e.spend(frame.Usage)
	case rpc.QueueChanged:
		e.mirrorQueue(frame.Messages)
	case rpc.CompactionStarted:
		e.note(state.CompactionChanged{Running: true})
	case rpc.CompactionEnded:
		e.note(state.CompactionChanged{})
		e.spend(frame.Usage)
	case rpc.DialogOpened:
		e.openDialog(frame, at, line)
	case rpc.Display:
		e.display(frame, line)
	case rpc.Notice:
		e.addToSubmission(frame.Text, "")
	case rpc.CommandFailed:
		e.addToSubmission("", frame.Error)
	}
	e.observeHistory(frame, at)
}

func (e *Engine) display(frame rpc.Display, line []byte) {
	shown := slices.ContainsFunc(e.state.Displays, func(d state.Display) bool { return d.Slot == frame.Slot })
	display := state.Display{Slot: frame.Slot}
	if !frame.Cleared && len(line) <= maxDisplayBytes && (shown || len(e.state.Displays) < maxDisplays) {
		display.Frame = bytes.Clone(line)
	}
	if shown || display.Frame != nil {
		// A spinner in a status line is no reason to wake the manager.
		e.noteQuietly(state.Displayed{Display: display})
	}
}

// takeResponse settles a command, whose response is the newest record.
func (e *Engine) takeResponse(command *state.Command, response rpc.Response) {
	queued := response.Queued() && e.claimQueued(command)
	e.note(state.CommandAnswered{Seq: command.Seq, Queued: queued, Unpriced: response.Unpriced()})
	if response.Queued() && !queued {
		e.emit(&protocol.CommandResolved{Key: command.Key, Seq: command.Seq, Fate: protocol.FateDelivered})
	}
	e.confirmAnswers(command.Number)

	handled := command.Type == rpc.Prompt && response.Success && !response.Started() && !response.Queued()
	if command.Type == rpc.ClearQueue {
		e.settleQueue(response.Cleared())
	}
	if command.Type.ReplacesSession() && response.CarriedOut() {
		e.dropQueue(command.Number)
	}
	if (handled || command.Type.MayChangeConversation()) && command.Origin != protocol.OriginBridge {
		e.ask(purposeConversation, rpc.GetState)
	}
	if isSubmission(command) && !response.Started() {
		e.answerSubmission(response)
	}
	// Pi's list may be cut short, or older than the model in use.
	if command.Purpose == purposePrices || command.Type == rpc.GetState {
		e.config.Keys.AddPrices(response.Prices())
	}
	switch command.Purpose {
	case purposeHello:
		e.restoreChoice(response)
	case purposeModel:
		e.restoreThinkingLevel()
	case purposeLevel:
		e.ask(purposeRestored, rpc.GetState)
	case purposeRestored:
		e.piReady(response)
	case purposeConversation:
		if !e.reopenPruned(response.Conversation()) {
			e.takeConversation(response)
		}
		if response.QueueIsEmpty() {
			e.dropQueue(command.Number)
		}
	case purposeReopen:
		e.ask(purposeReopened, rpc.GetState)
	case purposeReopened:
		e.takeConversation(response)
	case purposeForgotten:
		e.settleForgotten(command, response)
	}
	e.takeHistoryResponse(command, response)
}
