package engine

import (
	"bytes"
	"errors"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/jsonscan"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// Why the bridge sends a command of its own. The names are stored.
const (
	purposeHello        state.Purpose = "hello"
	purposeConversation state.Purpose = "conversation"
	purposeForgotten    state.Purpose = "forgotten"
	purposeReceipt      state.Purpose = "receipt"
	purposeStop         state.Purpose = "stop"
)

// spareCommands may go past the limit, so that a full queue can still be stopped.
const spareCommands = 2 * protocol.MaxOpenDialogs

func checkFrameSize(frame []byte) error {
	if len(frame) > protocol.MaxFrameBytes {
		return protocol.Errorf(protocol.CodeTooLarge, "the command has %d bytes; the limit is %d", len(frame), protocol.MaxFrameBytes)
	}
	return nil
}

// asLine checks a client's frame and makes it one line, in place.
func asLine(frame []byte) ([]byte, error) {
	if err := checkFrameSize(frame); err != nil {
		return nil, err
	}
	switch err := jsonscan.Check(frame, protocol.MaxDepth); {
	case errors.Is(err, jsonscan.ErrTooDeep):
		return nil, protocol.Errorf(protocol.CodeTooLarge, "the command is nested more than %d deep", protocol.MaxDepth)
	case err != nil:
		return nil, protocol.Errorf(protocol.CodeBadRequest, `a command's "frame" must be a JSON object`)
	}
	frame = bytes.TrimSpace(frame)
	if len(bytes.TrimSpace(frame[1:])) == 1 {
		return []byte("{}"), nil
	}
	// In valid JSON a line break can only be white space.
	for i, c := range frame {
		if c == '\n' || c == '\r' {
			frame[i] = ' '
		}
	}
	return frame, nil
}

// commandOperation does the work on a writer's command that needs no state, off the engine's goroutine.
func (e *Engine) commandOperation(message *protocol.Command, from protocol.Generation) (operation, error) {
	frame, err := asLine(message.Frame)
	if err != nil {
		return operation{}, err
	}
	parsed, err := rpc.ParseCommand(frame)
	if err != nil {
		return operation{}, err
	}
	run := func() (uint64, error) {
		command := state.Command{
			Type: parsed.Type, Origin: protocol.OriginWriter, Generation: from,
			Key: message.Key, ID: parsed.ID,
		}
		if parsed.Type == rpc.DialogAnswer {
			if err := e.checkAnswer(parsed.Answer, frame); err != nil {
				return 0, err
			}
			return e.takeAnswer(command, parsed.Answer, frame), nil
		}
		if err := e.admit(parsed.Type, len(frame)); err != nil {
			return 0, err
		}
		if err := e.checkBudget(parsed.Type, protocol.Limit{}); err != nil {
			return 0, err
		}
		if err := e.prepareSwitch(parsed.Type, frame); err != nil {
			return 0, err
		}
		if parsed.Type.IsMessage() {
			command.Message, command.Slash = parsed.Message, parsed.Slash
		}
		seq := e.takeCommand(command, frame)
		if parsed.Type == rpc.Abort {
			e.requestStop(protocol.ReasonAborted)
		}
		return seq, nil
	}
	return operation{key: message.Key, digest: digestOf(frame), fate: protocol.FatePending, run: run}, nil
}

// admit says why the session takes no such command now.
func (e *Engine) admit(t rpc.CommandType, size int) error {
	s := e.state
	limit, harmless := protocol.MaxUnresolvedCommands, t.Unblocks() || t.IsRead()
	if t.Unblocks() {
		limit += spareCommands
	}
	if s.Resting() != protocol.ReasonShutdown || !harmless || !s.Pi.Alive {
		if err := e.checkWorking(); err != nil {
			return err
		}
	}
	switch waiting := len(s.Commands) - e.ownCommands(); {
	case s.Pi.CrashLoop && !s.Pi.Alive:
		return protocol.Errorf(protocol.CodePiUnavailable, "Pi keeps failing: %s", s.Pi.LastExit.Message)
	case waiting >= limit:
		return protocol.Errorf(protocol.CodeTooManyCommands, "%d commands are waiting for Pi; wait for their responses", waiting)
	case t.Unblocks():
		return e.roomForControl(int64(size))
	case !s.Pi.Ready() && s.Full == "" && !e.roomToWait(int64(size)):
		return protocol.Errorf(protocol.CodeJournalFull,
			"the journal has no room to hold this command while Pi starts; send it again once Pi runs, or raise the size limit")
	}
	return e.roomForWork(int64(size))
}

// ownCommands counts the unresolved commands that the bridge itself sent.
func (e *Engine) ownCommands() (n int) {
	for _, command := range e.state.Commands {
		if command.Origin == protocol.OriginBridge {
			n++
		}
	}
	return n
}

// checkWorking says why the session takes no new work.
func (e *Engine) checkWorking() error {
	switch e.state.Resting() {
	case protocol.ReasonArchived:
		return errArchived()
	case protocol.ReasonClosed:
		return protocol.Errorf(protocol.CodeClosed, "the session is closed; open it first")
	case protocol.ReasonSuspended:
		return protocol.Errorf(protocol.CodeUnavailable, "the session is suspended; send this again once it has woken")
	case protocol.ReasonShutdown:
		return protocol.Errorf(protocol.CodeUnavailable, "the bridge is shutting down; send this again after reconnecting")
	}
	if e.awaitingSeed() {
		return protocol.Errorf(protocol.CodeUnavailable, "the fork has not got its history yet; send this again later")
	}
	return nil
}

func errArchived() error {
	return protocol.Errorf(protocol.CodeArchived, "the session is archived; it can be read and forked")
}

// takeCommand records a command. dispatch sends it on when Pi can take it.
func (e *Engine) takeCommand(command state.Command, frame []byte) (seq uint64) {
	record := protocol.Record{
		Kind: protocol.KindCommand, Time: e.now,
		Origin: command.Origin, Generation: command.Generation, Key: command.Key, ID: command.ID,
	}
	e.append(&record, frame)
	command.Seq = record.Seq
	e.note(state.CommandTaken{Command: command})
	return record.Seq
}

// ask sends Pi a command of the bridge's own. Pairs of names and values give its other members.
func (e *Engine) ask(purpose state.Purpose, t rpc.CommandType, members ...any) {
	if pi := e.state.Pi; pi.Alive && pi.Ending == "" {
		e.takeCommand(state.Command{Type: t, Origin: protocol.OriginBridge, Purpose: purpose}, rpc.Encode(t, members...))
	}
}

// dispatch binds waiting commands to Pi's process, in order. With no launcher they go on waiting, so that
// their fate is certain if Pi turns out to be lost.
func (e *Engine) dispatch() {
	s := e.state
	if s.Pi.PID == 0 || s.Pi.Ending != "" || e.launcher == nil {
		return
	}
	var last *state.Command
	holding := false
	for _, command := range s.Commands {
		if command.Number != 0 || !e.mayDispatch(command) {
			continue
		}
		holding = holding || command.Type.CallsModel() && !e.readyToCallModel()
		// What follows a command that is held keeps its place behind it.
		if !holding || command.Origin == protocol.OriginBridge || command.Type == rpc.DialogAnswer {
			e.noteQuietly(state.CommandDispatched{Seq: command.Seq})
			last = command
		}
	}
	if last != nil && last.Type == rpc.DialogAnswer {
		e.ask(purposeReceipt, rpc.GetState)
		e.dispatch()
	}
}

// mayDispatch holds commands back while Pi starts, so that their fate is certain if it never does, and
// during a stop, so that they are not taken for part of what is being stopped. Work that a stop has held
// back must not begin in a session that has been closed meanwhile.
func (e *Engine) mayDispatch(command *state.Command) bool {
	switch {
	case command.Origin == protocol.OriginBridge || command.Type == rpc.DialogAnswer:
		return true
	case !e.state.Pi.Ready():
		return false
	case e.state.Stop != nil:
		return command.Type.IsRead() || command.Type.Unblocks() && command.Type != rpc.Abort
	case e.state.Resting() != "":
		return command.Type.IsRead() || command.Type.Unblocks()
	}
	return true
}

// readyToCallModel is false for the moment in which the bridge finds out what conversation, model and
// prices a new run would have.
func (e *Engine) readyToCallModel() bool {
	checking := func(c *state.Command) bool {
		return slices.Contains([]state.Purpose{purposeConversation, purposeReopen, purposeReopened, purposePrices}, c.Purpose)
	}
	return e.state.Active != nil || e.state.FindCommand(checking) == nil
}

// resolve records a final fate that no response tells of.
func (e *Engine) resolve(command *state.Command, fate protocol.Fate, why string) {
	e.emit(&protocol.CommandResolved{Key: command.Key, Seq: command.Seq, Fate: fate, Message: why})
	if isSubmission(command) && fate == protocol.FateNotDelivered {
		e.note(state.SubmissionChanged{})
	}
}

// resolveWaiting gives a fate to the matching commands that Pi has not been sent.
func (e *Engine) resolveWaiting(match func(*state.Command) bool, fate protocol.Fate, why string) {
	for _, command := range slices.Clone(e.state.Commands) {
		if command.Number == 0 && match(command) {
			e.resolve(command, fate, why)
		}
	}
}
