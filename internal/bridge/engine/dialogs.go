package engine

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/jsonscan"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// What the state keeps of a dialog. Its frame in the journal is whole.
const (
	maxDialogFrameBytes = 32 << 10
	maxDialogTextBytes  = 2 << 10
	maxShownOptions     = 64
)

// maxOwnCommands bounds the cancels that wait for Pi, with the bridge's few other commands.
const maxOwnCommands = 1024

// openDialog follows a dialog's frame, which is the newest record.
func (e *Engine) openDialog(frame rpc.DialogOpened, at time.Time, line []byte) {
	s := e.state
	if frame.ID == "" || len(frame.ID) > protocol.MaxNameBytes || s.Dialog(frame.ID) != nil {
		return
	}
	if e.ownCommands() >= maxOwnCommands {
		e.endPi(reasonFlood)
		return
	}
	dialog := protocol.Dialog{
		ID: frame.ID, Method: frame.Method, Seq: s.Seq, OpenedAt: at, Deadline: deadline(at, frame.Timeout.Milliseconds()),
		Title: rpc.Clip(frame.Title, maxDialogTextBytes), Message: rpc.Clip(frame.Message, maxDialogTextBytes),
	}
	if s.Active != nil {
		dialog.Turn = s.Active.Number
	}
	// encoding/json refuses deep nesting, and an event that it refuses would stop every start of the bridge.
	if len(line) <= maxDialogFrameBytes && jsonscan.Check(line, protocol.MaxDepth) == nil {
		dialog.Frame = bytes.Clone(line)
	}
	var digests []string
	for i, option := range frame.Options {
		if digests = append(digests, rpc.Digest(option)); i < maxShownOptions {
			dialog.Options = append(dialog.Options, rpc.Clip(option, protocol.MaxNameBytes))
		}
	}
	e.emit(&protocol.DialogOpened{Dialog: dialog})
	if digests != nil {
		e.note(state.DialogOptions{ID: dialog.ID, Digests: digests})
	}
	if len(s.Dialogs) > protocol.MaxOpenDialogs {
		e.cancelDialog(dialog.ID)
	}
}

// expireDialogs says what Pi does not: no frame tells that a dialog has timed out, or that its extension
// has withdrawn it. One that may be withdrawn is cancelled, in case the extension still waits.
func (e *Engine) expireDialogs() {
	for _, dialog := range slices.Clone(e.state.Dialogs) {
		switch {
		case !dialog.Deadline.IsZero() && e.due(dialog.Deadline):
			e.emit(&protocol.DialogClosed{ID: dialog.ID, Reason: protocol.DialogExpired})
		case e.state.Active != nil && dialog.Turn == e.state.Active.Number:
		case outlivedTurn(e.state, dialog) || e.due(dialog.OpenedAt.Add(e.config.DialogTimeout)):
			e.cancelDialog(dialog.ID)
		}
	}
}

// outlivedTurn reports that a dialog which is not the active turn's was an earlier one's. It may instead be
// that of an extension's command, which runs beside a turn and is answered only when it returns.
func outlivedTurn(s *state.State, dialog state.Dialog) bool {
	return dialog.Turn != 0 && s.FindCommand(func(c *state.Command) bool { return c.IsOpenPrompt() && c.Seq < dialog.Seq }) == nil
}

func (e *Engine) cancelDialog(id protocol.DialogID) {
	answer := protocol.Answer{DialogID: id, Cancelled: true}
	e.takeAnswer(state.Command{Origin: protocol.OriginBridge}, answer, rpc.EncodeAnswer(answer))
}

// Answer answers a dialog for a caller that is not the attached writer.
func (e *Engine) Answer(ctx context.Context, answer protocol.Answer) (protocol.State, error) {
	frame := rpc.EncodeAnswer(answer)
	if err := checkFrameSize(frame); err != nil {
		return protocol.State{}, err
	}
	return e.change(ctx, func() error {
		if err := e.checkAnswer(answer, frame); err != nil {
			return err
		}
		e.takeAnswer(state.Command{Origin: protocol.OriginPiTurn}, answer, frame)
		return nil
	})
}

func (e *Engine) checkAnswer(answer protocol.Answer, frame []byte) error {
	dialog := e.state.Dialog(answer.DialogID)
	if dialog == nil || !dialog.Deadline.IsZero() && e.due(dialog.Deadline) {
		return protocol.Errorf(protocol.CodeDialogClosed, "dialog %.80q is not open: it was answered or cancelled, has expired, or never was", answer.DialogID)
	}
	if err := rpc.CheckAnswer(dialog.Method, dialog.OptionDigests, answer); err != nil {
		return protocol.Errorf(protocol.CodeBadAnswer, "%v", err)
	}
	return e.admit(rpc.DialogAnswer, len(frame))
}

func (e *Engine) takeAnswer(command state.Command, answer protocol.Answer, frame []byte) (seq uint64) {
	command.Type = rpc.DialogAnswer
	seq = e.takeCommand(command, frame)
	closed := &protocol.DialogClosed{ID: answer.DialogID, Reason: protocol.DialogAnswered}
	if answer.Cancelled {
		closed.Reason = protocol.DialogCancelled
	}
	e.emit(closed)
	return seq
}

// confirmAnswers settles the answers that went to Pi before a command that it has responded to. Pi
// reads in order, and never responds to an answer.
func (e *Engine) confirmAnswers(before uint64) {
	for _, command := range slices.Clone(e.state.Commands) {
		if command.Type == rpc.DialogAnswer && command.Number != 0 && command.Number < before {
			e.resolve(command, protocol.FateDelivered, "")
		}
	}
}
