package test

import (
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// whileTheManagerFollows runs do once the manager's watch of the state has begun.
func whileTheManagerFollows(t *testing.T, b *bt.Bridge, do func()) {
	for _, err := range b.Manager.WatchState(t.Context()) {
		bt.Must(t, err)
		do()
		return
	}
	t.Fatal("the watch gave no state")
}

func TestALostContainersTurnFailsWithKubeletsCause(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Pod: true, Flags: []string{"--container-exit-wait", "1h"}})
	w := b.Writer()
	report := func(exit protocol.ContainerExit) *protocol.State {
		state, err := b.Manager.ReportContainerExit(bt.Context(t), exit)
		bt.Must(t, err)
		return state
	}
	earlier := protocol.ContainerExit{FinishedAt: time.Now().Add(-time.Hour), OutOfMemory: true}
	whileTheManagerFollows(t, b, func() {
		for _, reason := range []protocol.Reason{protocol.ReasonOutOfMemory, protocol.ReasonLauncherLost} {
			w.Prompt("gate " + string(reason) + " 1")
			b.AwaitGate(string(reason))
			replaceLauncher(b)
			b.AwaitState("the bridge to wait", func(s *protocol.State) bool { return s.Pi.AwaitingContainerExit })
			late := w.Prompt("too late")
			bt.Equal(t, "the bridge waits after an earlier container's report", report(earlier).Pi.AwaitingContainerExit, true)

			earlier = protocol.ContainerExit{FinishedAt: time.Now(), OutOfMemory: reason == protocol.ReasonOutOfMemory}
			bt.Equal(t, "the exit's reason", report(earlier).Pi.LastExit.Reason, reason)
			bt.Ended(t, w.AwaitTurn(), protocol.OutcomeFailed, reason)
			bt.Equal(t, "the fate of a prompt sent meanwhile", w.AwaitFate(late), protocol.FateNotDelivered)
			bt.Succeeded(t, w.Run("next"))
		}
	})
}

func TestALossThatNobodyReportsOnIsStillRecorded(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Pod: true, Flags: []string{"--container-exit-wait", "500ms"}})
	w := b.Writer()
	w.Prompt("gate g 1")
	b.AwaitGate("g")
	whileTheManagerFollows(t, b, func() {
		b.KillLauncher()
		bt.Ended(t, w.AwaitTurn(), protocol.OutcomeFailed, protocol.ReasonLauncherLost)
	})
}

func TestTheStateSaysSinceWhenNoLauncherIsLinked(t *testing.T) {
	t.Parallel()
	b := bt.New(t, bt.Options{Pod: true})
	b.StartBridge()
	first := b.State().Pi.UnlinkedSince
	bt.Equal(t, "a time is given", first.IsZero(), false)
	b.StartLauncher()
	bt.Equal(t, "the time while linked", b.AwaitPi().Pi.UnlinkedSince, time.Time{})

	b.KillLauncher()
	lost := b.AwaitState("the loss", func(s *protocol.State) bool { return s.Pi.LastExit != nil })
	bt.Equal(t, "the time is that of the loss", lost.Pi.UnlinkedSince.After(first), true)
}
