package engine

import (
	"cmp"
	"context"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/budget"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

func checkTimeout(field string, millis int64) error {
	if millis < 0 || millis > protocol.MaxTimeout.Milliseconds() {
		return protocol.Errorf(protocol.CodeBadRequest, "%s must be from 0 to %d", field, protocol.MaxTimeout.Milliseconds())
	}
	return nil
}

func checkSubmitRequest(request protocol.SubmitRequest) error {
	switch {
	case request.Prompt == "":
		return protocol.Errorf(protocol.CodeBadRequest, "the prompt is empty")
	case len(request.Owner) > protocol.MaxNameBytes:
		return protocol.Errorf(protocol.CodeBadRequest, "the owner may have %d bytes", protocol.MaxNameBytes)
	}
	return cmp.Or(checkName("name", request.Name), checkTimeout("timeoutMs", request.TimeoutMillis), budget.Check(request.Budget))
}

// Submit runs a prompt as a turn of its own, at most once for its name.
func (e *Engine) Submit(ctx context.Context, request protocol.SubmitRequest) (turn protocol.Turn, err error) {
	frame := rpc.Encode(rpc.Prompt, "message", request.Prompt)
	if err := cmp.Or(checkSubmitRequest(request), checkFrameSize(frame)); err != nil {
		return turn, err
	}
	digest := digestOf([]byte(request.Prompt))
	err = e.do(ctx, func() error {
		known, err := e.submitted(request.Name)
		switch {
		case err != nil:
			return err
		case known == nil:
			known, err = e.submit(request, frame, digest)
		case known.Digest != digest:
			err = protocol.Errorf(protocol.CodeKeyReused, "a turn named %q was submitted before with another prompt; choose a new name", request.Name)
		}
		if err == nil {
			turn = known.Turn
		}
		return err
	})
	return turn, err
}

func (e *Engine) submit(request protocol.SubmitRequest, frame []byte, digest string) (*state.Turn, error) {
	s := e.state
	if err := cmp.Or(e.checkGeneration(request.WriterGeneration), e.admit(rpc.Prompt, len(frame))); err != nil {
		return nil, err
	}
	if request.WriterGeneration == nil && s.Writer.Connected {
		return nil, protocol.Errorf(protocol.CodeWriterAttached, "writer %q is attached at generation %d", s.Writer.Client, s.Writer.Generation)
	}
	if s.Busy() {
		return nil, protocol.Errorf(protocol.CodeBusy, "the session has work in flight")
	}
	if err := e.checkBudget(rpc.Prompt, request.Budget); err != nil {
		return nil, err
	}
	turn := &state.Turn{Digest: digest, StartSeq: s.Seq + 1, Turn: protocol.Turn{
		Origin: protocol.OriginPiTurn, Name: request.Name, Prompt: preview(request.Prompt), StartCursor: s.Cursor(s.Seq), StartedAt: e.now,
		Deadline: deadline(e.now, cmp.Or(request.TimeoutMillis, s.Settings.TurnTimeoutMillis)), Owner: request.Owner, Budget: request.Budget,
	}}
	e.takeCommand(state.Command{Type: rpc.Prompt, Origin: protocol.OriginPiTurn, Slash: rpc.SlashName(request.Prompt)}, frame)
	e.note(state.SubmissionChanged{Turn: turn})
	return turn, nil
}

// submitted returns the turn with a name, at whatever stage it is, or nil.
func (e *Engine) submitted(name string) (*state.Turn, error) {
	for _, turn := range e.unfiled() {
		if turn.Name == name {
			return &turn, nil
		}
	}
	entry, err := e.ledger.Named(name)
	if entry == nil || err != nil {
		return nil, err
	}
	return &state.Turn{Turn: entry.Turn, Digest: entry.Digest}, nil
}

// unfiled returns the turns that only the state knows, oldest first.
func (e *Engine) unfiled() []state.Turn {
	turns := append([]state.Turn(nil), e.state.Unfiled...)
	for _, open := range []*state.Turn{e.state.Active, e.state.Submitted} {
		if open != nil {
			turn := *open
			turn.Reply, turn.ReplyTruncated = "", false
			turns = append(turns, turn)
		}
	}
	return turns
}

func isSubmission(command *state.Command) bool {
	return command.Origin == protocol.OriginPiTurn && command.Type == rpc.Prompt
}

// addToSubmission keeps what an extension's command says, as that is all the reply it will have.
func (e *Engine) addToSubmission(notice, failure string) {
	if e.state.Submitted == nil || e.state.Submitted.ReplyTruncated && failure == "" {
		return
	}
	turn := *e.state.Submitted
	if turn.Reply != "" && notice != "" {
		turn.Reply += "\n"
	}
	turn.ReplyTruncated = turn.ReplyTruncated || len(turn.Reply)+len(notice) > protocol.MaxReplyBytes
	turn.Reply = rpc.Clip(turn.Reply+notice, protocol.MaxReplyBytes)
	turn.Error = cmp.Or(turn.Error, rpc.Clip(failure, maxMessageBytes))
	e.noteQuietly(state.SubmissionChanged{Turn: &turn})
}

// answerSubmission ends a submitted prompt that Pi answered without starting a run.
func (e *Engine) answerSubmission(response rpc.Response) {
	switch s := e.state; {
	case s.Submitted == nil:
	case s.Stop != nil:
		e.endSubmission(stopVerdict(s.Stop.Reason))
	case !response.Success && (s.Active != nil || s.Compacting):
		// An extension's run came first. The prompt has not run, so it may be submitted again.
		e.note(state.SubmissionChanged{})
	case !response.Success:
		e.endSubmission(verdict{protocol.OutcomeFailed, protocol.ReasonPromptRejected, rpc.Clip(response.Error, maxMessageBytes)})
	case s.Submitted.Error != "":
		e.endSubmission(verdict{protocol.OutcomeFailed, protocol.ReasonPromptRejected, "the command failed: " + s.Submitted.Error})
	default:
		e.endSubmission(verdict{protocol.OutcomeSucceeded, protocol.ReasonHandled, ""})
	}
}

func (e *Engine) endSubmission(v verdict) {
	if submitted := e.state.Submitted; submitted != nil {
		e.emit(&protocol.SubmissionEnded{Turn: e.conclude(submitted.Turn, v, e.now)})
	}
}
