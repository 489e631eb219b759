package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

const (
	// The first restart is at once. Later ones wait from firstBackoff, doubling, up to maxBackoff.
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// steadyRun, like a turn that succeeds, clears the count of failures.
	steadyRun = 30 * time.Second
	// A crash loop is this many failures in a row; fewer if Pi did not even become ready.
	crashLoopFailures      = 6
	crashLoopStartFailures = 3
	maxStderrBytes         = 2 << 10
)

// supervise starts Pi when it is wanted, and again when its launch settings have changed.
func (e *Engine) supervise() {
	s := e.state
	switch {
	case s.Resting() != "" || e.awaitingSeed():
	case s.Pi.Alive:
		answering := s.Pi.Ready() && s.FindCommand(func(c *state.Command) bool { return c.Number != 0 && !c.Queued }) != nil
		if s.Pi.Launch != s.Launch && !s.Occupied() && !answering && !e.jobsHold() {
			e.endPi(protocol.ReasonRestart)
		}
	case e.launcher != nil && !e.launcher.dismissed && !e.leaving && s.Full == "" && e.due(s.Pi.NextStart):
		e.startPi()
	}
}

func (e *Engine) startPi() {
	args, resuming, err := e.prepareConversation()
	e.emit(&protocol.PiStarted{Process: e.state.Pi.Number + 1})
	e.note(state.PiPlanned{Args: append(rpc.RPCArgs(), args...), Resuming: resuming, ExposedKeys: e.exposedKeys()})
	e.offset, e.spooled, e.line, e.calling = 0, 0, nil, false
	if err != nil {
		e.piExited(protocol.Exit{Reason: protocol.ReasonSpawnFailed, Message: "the conversation can't be reopened: " + err.Error()}, 0)
		e.again = true
		return
	}
	e.ask(purposeHello, rpc.GetState)
}

func (e *Engine) piReady(response rpc.Response) {
	pi := e.state.Pi
	if pi.Ending != "" {
		return
	}
	conversation, before := response.Conversation(), e.state.Conversation
	resumed := pi.Resuming && before != nil && before.ID == conversation.ID
	e.emit(&protocol.PiReady{Process: pi.Number, Version: pi.Version, Resumed: resumed, Conversation: conversation})
	e.historyReady(before)
}

func (e *Engine) takeConversation(response rpc.Response) {
	conversation, before := response.Conversation(), e.state.Conversation
	if response.Success && e.state.Pi.Ready() && (before == nil || *before != conversation) {
		e.emit(&protocol.ConversationChanged{Conversation: conversation})
		e.conversationChanged(before)
	}
}

// endPi has the launcher end Pi's process. Commands that it has not been sent wait for the next.
func (e *Engine) endPi(reason protocol.Reason) {
	if pi := e.state.Pi; pi.Alive && pi.Ending == "" {
		e.note(state.PiEnding{Reason: reason})
	}
}

var stageFailures = map[string]struct {
	reason protocol.Reason
	what   string
}{
	link.StageSpawn:             {protocol.ReasonSpawnFailed, "Pi could not be started"},
	link.StageVersion:           {protocol.ReasonPiTooOld, "this Pi is not supported"},
	link.StageConfig:            {protocol.ReasonConfigFailed, "Pi's configuration could not be copied"},
	link.StageWorkspace:         {protocol.ReasonWorkspaceFailed, "the workspace could not be cloned"},
	link.StageWorkspaceMismatch: {protocol.ReasonWorkspaceMismatch, "Pi was not started"},
}

func (e *Engine) explainExit(exited link.Exited) protocol.Exit {
	exit := protocol.Exit{Reason: protocol.ReasonPiExited, Step: exited.Step, Signal: exited.Signal}
	how := "was killed by " + exited.Signal
	if exited.Code >= 0 {
		exit.Code, how = new(exited.Code), fmt.Sprintf("exited with status %d", exited.Code)
	}
	switch failure, early := stageFailures[exited.Stage]; {
	case early:
		exit.Reason, exit.Message = failure.reason, failure.what
	case exited.Stage == link.StageSetup:
		exit.Reason, exit.Message = protocol.ReasonSetupFailed, fmt.Sprintf("setup step %q failed", exited.Step)
	case exited.OutOfMemory:
		exit.Reason, exit.Message = protocol.ReasonOutOfMemory, "Pi ran out of memory and "+how
	case e.state.Pi.ReadyAt.IsZero() && len(e.state.Dialogs) > 0 && exited.Code == 0:
		dialog := e.state.Dialogs[0]
		exit.Reason = protocol.ReasonDialogAtStart
		exit.Message = fmt.Sprintf("an extension awaited the %s dialog %q while Pi started, when no answer can reach it, and Pi exited; "+
			"the extension must not await a dialog in session_start", dialog.Method, dialog.Title)
	default:
		exit.Message = "Pi " + how
	}
	if detail := strings.TrimSpace(exited.Detail); detail != "" {
		exit.Message += ": " + rpc.Clip(detail[max(0, len(detail)-maxStderrBytes):], maxStderrBytes)
	}
	return exit
}

// piExited records the end of Pi's process and of all that depended on it, in one commit. written is
// the highest command number of which Pi may have read anything.
func (e *Engine) piExited(exit protocol.Exit, written uint64) {
	s := e.state
	pi := s.Pi
	e.takeUnfinishedLine()
	exit.Process = pi.Number
	v := verdict{protocol.OutcomeFailed, exit.Reason, exit.Message}
	if pi.Ending != "" {
		exit.Reason, exit.Expected, v = pi.Ending, pi.Ending != reasonFlood, stopVerdict(pi.Ending)
		exit.Message = "the bridge stopped Pi: " + v.message
	}
	if s.Stop != nil {
		v = stopVerdict(s.Stop.Reason)
	}
	exit.EndedJobs = pi.Jobs
	exit.Message += describeEndedJobs(pi.Jobs)
	e.emit(&protocol.PiExited{Exit: exit})
	for _, dialog := range slices.Clone(s.Dialogs) {
		e.emit(&protocol.DialogClosed{ID: dialog.ID, Reason: protocol.DialogPiExited})
	}
	for _, command := range slices.Clone(s.Commands) {
		e.resolveAtExit(command, exit, written, v)
	}
	if s.Active != nil {
		e.endTurn(v, e.now)
	}
	if s.Stop != nil {
		e.note(state.StopFinished{})
	}
	if !exit.Expected {
		e.note(backOff(pi, exit, e.now))
	}
	e.offset, e.spooled, e.line, e.unread = 0, 0, nil, nil
}

func (e *Engine) resolveAtExit(command *state.Command, exit protocol.Exit, written uint64, v verdict) {
	reached := command.Number != 0 && command.Number <= written
	forThisProcess := command.Number != 0 || command.Origin == protocol.OriginBridge || command.Type == rpc.DialogAnswer
	switch {
	case reached:
		e.resolve(command, protocol.FateUnknown, exit.Message)
		if isSubmission(command) {
			e.endSubmission(v)
		}
	case forThisProcess || !exit.Expected:
		e.resolve(command, protocol.FateNotDelivered, exit.Message)
	}
}

func backOff(pi state.Pi, exit protocol.Exit, now time.Time) state.PiLost {
	wasReady := !pi.ReadyAt.IsZero()
	lost := state.PiLost{Failures: pi.Failures + 1, NextStart: now}
	if wasReady && now.Sub(pi.ReadyAt) > steadyRun {
		lost.Failures = 1
	}
	if lost.Failures > 1 {
		lost.NextStart = now.Add(min(firstBackoff<<min(lost.Failures-2, 16), maxBackoff))
	}
	certain := exit.Reason == protocol.ReasonPiTooOld || exit.Reason == protocol.ReasonDialogAtStart
	lost.CrashLoop = certain || lost.Failures >= crashLoopFailures || !wasReady && lost.Failures >= crashLoopStartFailures
	return lost
}
