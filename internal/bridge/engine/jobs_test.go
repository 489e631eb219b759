package engine_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/engine"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// stall makes the disk hang at the opening of a file that matches a pattern. reached waits for that.
func (r *rig) stall(pattern string) (reached, release func()) {
	stalled, proceed := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() {
		close(stalled)
		<-proceed
	})
	r.beforeOpen.Store(new(func(name string) {
		if matches, _ := path.Match(pattern, name); matches {
			hold()
		}
	}))
	release = sync.OnceFunc(func() { close(proceed) })
	r.t.Cleanup(release)
	return func() {
		r.t.Helper()
		select {
		case <-stalled:
		case <-bt.Context(r.t).Done():
			r.t.Fatalf("nothing has opened %s", pattern)
		}
	}, release
}

// abortWhileStalled has a prompt wait, aborts it, and returns the state then. A loop that hung would take neither.
func (r *rig) abortWhileStalled() protocol.State {
	r.t.Helper()
	ctx := bt.Context(r.t)
	_, err := r.writer.Perform(ctx, &protocol.Command{Key: "aborted", Frame: []byte(prompt("hang"))})
	bt.Must(r.t, err)
	state, err := r.engine.Abort(ctx, protocol.AbortRequest{})
	bt.Must(r.t, err)
	return state
}

func sessionFile(turns int) string {
	file := `{"type":"session","version":3,"id":"0198c0de-0000-7000-8000-000000000001","timestamp":"2026-01-01T00:00:00.000Z","cwd":"/"}` + "\n"
	parent := "null"
	for i := range 2 * turns {
		id := fmt.Sprintf(`"%08x"`, i+1)
		file += fmt.Sprintf(`{"type":"message","id":%s,"parentId":%s,"timestamp":"2026-01-01T00:00:00.000Z","message":{"role":%q,`+
			`"content":[{"type":"text","text":"text"}],"stopReason":"stop","usage":{"input":1,"output":1,"cost":{"total":0}},"timestamp":%d}}`+"\n",
			id, parent, []string{"user", "assistant"}[i%2], i+1)
		parent = id
	}
	return file
}

func TestASealHoldsUpNoAbort(t *testing.T) {
	t.Parallel()
	r := readyRig(t)
	r.havePiWrite("{}")
	reached, release := r.stall("turns.log")
	_, err := r.writer.Perform(t.Context(), &protocol.Archive{Key: "archive"})
	bt.Must(t, err)
	reached()

	_, err = r.engine.Abort(bt.Context(t), protocol.AbortRequest{})
	bt.Refusal(t, err, protocol.CodeTurnNotActive)
	state, err := r.engine.State(bt.Context(t))
	bt.Must(t, err)
	bt.Equal(t, "whether it shows as sealed before it is", state.Sealed, false)
	release()
	r.until(func(state protocol.State) bool { return state.Sealed })
}

func TestAFirstCopyOfAHistoryHoldsUpNoAbort(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, protocol.DefaultJournalBytes)
	file := filepath.Join(r.volume.Sessions(), "old.jsonl")
	bt.Must(t, os.WriteFile(file, []byte(sessionFile(3)), 0o600))
	r.configure = func(config *engine.Config) { config.FirstArgs = []string{"--session", file} }
	reached, release := r.stall("history/*.jsonl")
	bt.Must(t, r.boot())
	reached()

	bt.Equal(t, "Pi's phase until the copy is made", r.abortWhileStalled().Pi.Phase, protocol.PiStarting)
	release()
	r.until(func(state protocol.State) bool { return atRest(state) && state.History.Counts.Messages == 6 })
	bt.Equal(t, "the prompt's fate", bt.Fates(r.seen)["aborted"], protocol.FateDropped)
	bt.Must(t, bt.CheckJournal(r.seen))
}

func TestTheCheckOfAHistoryBeforeARestartHoldsUpNoAbort(t *testing.T) {
	t.Parallel()
	r := readyRig(t)
	r.havePiWrite("{}")
	r.until(atRest)
	reached, release := r.stall("history/*.jsonl")
	_, err := r.writer.Perform(t.Context(), &protocol.Launch{Key: "launch", Env: map[string]string{"NAME": "value"}})
	bt.Must(t, err)
	reached()

	state := r.abortWhileStalled()
	bt.Equal(t, "Pi's phase", state.Pi.Phase, protocol.PiStarting)
	bt.Equal(t, "whether the session counts as idle", !state.IdleSince.IsZero(), false)
	release()
	r.until(func(state protocol.State) bool { return atRest(state) && state.Pi.Process == 2 && state.Pi.Resumed })
	bt.Equal(t, "the prompt's fate", bt.Fates(r.seen)["aborted"], protocol.FateDropped)
}

func TestAnImportHoldsUpNoAbortAndLeavesNothingIfItIsTooLate(t *testing.T) {
	t.Parallel()
	r := readyRig(t)
	reached, release := r.stall("*turns.log*")
	outcome := make(chan error, 1)
	go func() {
		_, err := r.engine.Import(t.Context(), strings.NewReader(sessionFile(3)))
		outcome <- err
	}()
	reached()

	r.mustSend("run", prompt("hang"))
	r.until(func(state protocol.State) bool { return state.ActiveTurn != nil })
	_, err := r.engine.Abort(bt.Context(t), protocol.AbortRequest{})
	bt.Must(t, err)
	r.until(func(state protocol.State) bool { return state.EndedTurns == 1 })
	release()
	bt.Refusal(t, <-outcome, protocol.CodeNotEmpty)

	r.stop()
	bt.Must(t, r.boot())
	bt.Equal(t, "the last turn", r.writer.Welcome.State.LastTurn, 1)
}

func TestAnImportsTurnsOutlastAPowerCutWithThoseThatHadNoNumber(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, protocol.DefaultJournalBytes)
	r.killLauncher()
	bt.Must(t, r.boot())
	ctx := bt.Context(t)
	_, err := r.engine.Submit(ctx, protocol.SubmitRequest{Name: "never ran", Prompt: "hello", WriterGeneration: new(protocol.Generation(1))})
	bt.Must(t, err)
	_, err = r.engine.Abort(ctx, protocol.AbortRequest{})
	bt.Must(t, err)
	_, err = r.engine.Import(ctx, strings.NewReader(sessionFile(3)))
	bt.Must(t, err)

	r.stop()
	r.disk = r.disk.PowerCycle()
	bt.Must(t, r.boot())
	page, err := r.engine.Turns(ctx, 0, 10)
	bt.Must(t, err)
	bt.Equal(t, "turns", len(page.Turns), 3)
	turn, err := r.engine.Submission(ctx, "never ran")
	bt.Must(t, err)
	bt.Ended(t, &turn, protocol.OutcomeAborted, protocol.ReasonAborted)
}
