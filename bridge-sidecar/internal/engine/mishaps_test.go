package engine_test

import (
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/internal/bridgetest"
)

func readyRig(t *testing.T) *rig {
	r := newRig(t, 1, protocol.DefaultJournalBytes)
	bt.Must(t, r.boot())
	r.until(atRest)
	return r
}

// havePiWrite runs a turn in which the stand-in writes the frames.
func (r *rig) havePiWrite(frames ...string) {
	r.t.Helper()
	r.mustSend("frames", `{"type":"prompt","message":`+strconv.Quote("line "+strings.Join(frames, " line "))+`}`)
	r.until(func(state protocol.State) bool { return state.EndedTurns == 1 })
}

func TestADeeplyNestedDialogDoesNotStopTheBridge(t *testing.T) {
	t.Parallel()
	r := readyRig(t)
	r.havePiWrite(`{"type":"extension_ui_request","id":"deep","method":"input","placeholder":` +
		strings.Repeat("[", 12000) + strings.Repeat("]", 12000) + `}`)
	r.stop()
	bt.Must(t, r.boot())
	bt.Equal(t, "open dialogs", len(r.writer.Welcome.State.Dialogs), 1)
}

func TestABadAckDoesNotStopAnArchive(t *testing.T) {
	t.Parallel()
	r := readyRig(t)
	_, err := r.writer.Perform(t.Context(), &protocol.Archive{Key: "archive"})
	bt.Must(t, err)
	r.until(func(state protocol.State) bool { return state.Sealed })
	r.stop()
	bt.Must(t, r.boot())
	bt.Refusal(t, r.writer.Ack(t.Context(), "another.bridge.1"), protocol.CodeCursorForeign)
	_, err = r.engine.State(t.Context())
	bt.Must(t, err)
}

// freeze stops a process until the function that it returns is called.
func freeze(t *testing.T, pid int) (thaw func()) {
	bt.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
	thaw = sync.OnceFunc(func() { _ = syscall.Kill(pid, syscall.SIGCONT) })
	t.Cleanup(thaw)
	return thaw
}

func TestAPromptHeldByAStopDoesNotRunAfterAClose(t *testing.T) {
	t.Parallel()
	r := readyRig(t)
	r.mustSend("hang", prompt("hang"))
	var pid int
	r.until(func(state protocol.State) bool {
		pid = state.Pi.PID
		return state.ActiveTurn != nil
	})
	thaw := freeze(t, pid)
	r.mustSend("abort", `{"type":"abort"}`)
	r.mustSend("held", prompt("too-late"))
	_, err := r.writer.Perform(t.Context(), &protocol.Close{Key: "close"})
	bt.Must(t, err)
	thaw()
	r.until(func(state protocol.State) bool {
		return state.Pi.Phase == protocol.PiStopped && len(state.Commands) == 0
	})
	bt.Equal(t, "times that Pi got the prompt", strings.Count(r.piInput(), "too-late"), 0)
	bt.Equal(t, "its fate", bt.Fates(r.seen)["held"], protocol.FateNotDelivered)
}

func TestDropOldestKeepsACommandUntilTheLauncherHasIt(t *testing.T) {
	t.Parallel()
	r := readyRig(t)
	_, err := r.engine.Configure(t.Context(), protocol.Settings{JournalMaxBytes: protocol.MinJournalBytes, JournalWhenFull: protocol.WhenFullDropOldest})
	bt.Must(t, err)
	await := func(what string, wanted func(protocol.State) bool) {
		bt.Eventually(t, what, func() bool {
			state, err := r.engine.State(t.Context())
			return err == nil && wanted(state)
		})
	}
	thaw := freeze(t, r.launcher.Process.Pid)
	for i, size := range []int{900 << 10, 2 << 20} {
		r.mustSend(strconv.Itoa(i), `{"type":"get_state","padding":"`+strings.Repeat("x", size)+`"}`)
	}
	await("the journal to be trimmed or full", func(state protocol.State) bool { return state.Journal.Drops > 0 || state.Journal.Full != "" })
	thaw()
	await("both responses", func(state protocol.State) bool { return atRest(state) && state.Journal.Full == "" })
	bt.Equal(t, "the commands that Pi got", strings.Count(r.piInput(), "padding"), 2)
}

func TestUsageCountsTheModelCallsOfToolsAndExtensions(t *testing.T) {
	t.Parallel()
	r := readyRig(t)
	r.havePiWrite(`{"type":"message_end","message":{"role":"toolResult","usage":{"input":200}}}`,
		`{"type":"entry_appended","entry":{"type":"usage","usage":{"input":3000}}}`)
	const ofTheReply = 10
	bt.Equal(t, "input tokens", bt.Events[*protocol.TurnEnded](r.seen)[0].Usage.InputTokens, 3200+ofTheReply)
}
