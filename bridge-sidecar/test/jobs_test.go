package test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// leaveJob makes a tool leave a job that works until finishJob, and then writes the file "finished".
const leaveJob = `bash sh -c 'until [ -e enough ]; do sleep 0.05; done; touch finished' >/dev/null 2>&1 &`

func finishJob(t *testing.T, b *bt.Bridge) {
	bt.Must(t, os.WriteFile(filepath.Join(b.Workspace, "enough"), nil, 0o600))
}

func expectJobFinished(t *testing.T, b *bt.Bridge) {
	t.Helper()
	_, err := os.Stat(filepath.Join(b.Workspace, "finished"))
	bt.Must(t, err)
}

func suspend(t *testing.T, b *bt.Bridge) error {
	state := b.State()
	_, err := b.Manager.Suspend(bt.Context(t), protocol.SuspendRequest{EndedTurns: state.EndedTurns, Generation: state.Writer.Generation, EvenIfAttached: true})
	return err
}

func TestAJobHoldsOffASuspensionAndARestartButNoPrompt(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Pod: true})
	w := b.Writer()
	bt.Succeeded(t, w.Run(leaveJob))
	state := b.State()
	bt.Mentions(t, state.Background, "enough")
	bt.Equal(t, "the session is idle", isIdle(state), false)
	bt.Equal(t, "the hours that it is held", time.Until(state.BackgroundUntil).Round(time.Hour), 12*time.Hour)

	w.Send(&protocol.Launch{Key: "launch", Env: map[string]string{"CHANGED": "1"}})
	b.KillBridge()
	b.StartBridge()
	bt.Refusal(t, suspend(t, b), protocol.CodeBusy)
	bt.Equal(t, "the end of the hold", b.State().BackgroundUntil, state.BackgroundUntil)
	bt.Succeeded(t, w.Run("hello"))
	bt.Equal(t, "Pi's starts", b.State().Pi.Process, 1)

	finishJob(t, b)
	bt.Equal(t, "the jobs that the restart ended", b.AwaitPiAfter(1).Pi.LastExit.EndedJobs, nil)
	expectJobFinished(t, b)
	b.AwaitState("the session to be idle", isIdle)
	bt.Must(t, suspend(t, b))
}

func TestAJobPastItsBoundIsEndedByName(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Pod: true, Flags: []string{"--background-timeout", "500ms"}})
	w := b.Writer()
	bt.Succeeded(t, w.Run(leaveJob))
	state := b.AwaitState("the session to be idle", isIdle)
	bt.Mentions(t, state.Background, "enough")
	bt.Equal(t, "the end of the hold", state.BackgroundUntil, time.Time{})

	bt.Must(t, suspend(t, b))
	exit := bt.AwaitEvent[*protocol.PiExited](w)
	bt.Equal(t, "the reason", exit.Reason, protocol.ReasonSuspended)
	bt.Mentions(t, exit.EndedJobs, "enough")
	bt.Mentions(t, exit.Message, "background job", "enough")
	bt.Equal(t, "the jobs", b.State().Background, nil)
}

func TestTheIdleExitWaitsForAJob(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	w := b.Writer()
	bt.Succeeded(t, w.Run(`bash sh -c 'until [ -e enough ]; do sleep 0.05; done; sleep 4; touch finished' >/dev/null 2>&1 &`))
	w.Detach()
	b.KillBridge()
	b.Flags = []string{"--idle-exit", "1s"}
	b.StartBridge()

	finishJob(t, b)
	bt.Equal(t, "the bridge's exit status", b.Process().Wait(), 0)
	expectJobFinished(t, b)
}
