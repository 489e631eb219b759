package faults

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestAPiThatIgnoresAbortAndSIGTERMIsKilledEvenAcrossABridgeRestart(t *testing.T) {
	t.Parallel()
	b := start(t, "--stop-grace", "500ms")
	w := b.Writer()
	hang(w, "stubborn")
	w.Send(client.Abort())
	b.KillBridge()
	b.StartBridge()
	bt.Ended(t, w.AwaitTurn(), protocol.OutcomeAborted, protocol.ReasonAborted)
	bt.Succeeded(t, w.Run("hello"))
	pi := b.State().Pi
	if pi.LastExit.Signal != "SIGKILL" || !pi.LastExit.Expected || pi.Restarts != 0 {
		t.Errorf("Pi is %+v after the exit %+v", pi, pi.LastExit)
	}
}

func TestATurnPastItsTimeoutIsAborted(t *testing.T) {
	t.Parallel()
	w := start(t, "--turn-timeout", "300ms").Writer()
	turn := w.Run("hang")
	bt.Ended(t, turn, protocol.OutcomeAborted, protocol.ReasonTimedOut)
	bt.Equal(t, "the time allowed", turn.Deadline.Sub(turn.StartedAt), 300*time.Millisecond)
}

func TestAnUnattendedTurnIsAbortedIfTheWriterAskedForThat(t *testing.T) {
	t.Parallel()
	b := start(t)
	w := bt.Attach(t, b.Client, client.AttachOptions{Role: protocol.RoleWriter, UnattendedTimeout: 200 * time.Millisecond})
	bt.Succeeded(t, w.Run("deltas 1 600"))
	hang(w, "hang")
	w.Detach()
	bt.Ended(t, b.Observe(w.Last().Cursor).AwaitTurn(), protocol.OutcomeAborted, protocol.ReasonUnattended)
}

func TestAnAbortOverHTTPStopsOnlyTheTurnThatItNames(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	abort := func(request protocol.AbortRequest) error { return errorOf(b.Manager.Abort(bt.Context(t), request)) }
	bt.Refusal(t, abort(protocol.AbortRequest{}), protocol.CodeTurnNotActive)
	w := b.Writer()
	w.Run("hello")
	hang(w, "hang")
	bt.Refusal(t, abort(protocol.AbortRequest{Turn: 1}), protocol.CodeTurnNotActive)
	bt.Refusal(t, abort(protocol.AbortRequest{Name: "another"}), protocol.CodeTurnNotActive)
	bt.Refusal(t, abort(protocol.AbortRequest{Generation: new(protocol.Generation(0))}), protocol.CodeFenced)
	bt.Equal(t, "a stop is under way", b.State().Stopping, "")
	bt.Must(t, abort(protocol.AbortRequest{Turn: 2}))
	bt.Ended(t, w.AwaitTurn(), protocol.OutcomeAborted, protocol.ReasonAborted)
}

func TestATurnThatOutlastsTheGracePeriodFailsOnce(t *testing.T) {
	t.Parallel()
	for name, begin := range map[string]func(*testing.T, ...string) *bt.Bridge{"run": start, "pod": startPod} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := begin(t, "--grace", "1s", "--stop-grace", "300ms")
			w := b.Writer()
			hang(w, "stubborn")
			b.Stop()
			bt.Ended(t, w.AwaitTurn(), protocol.OutcomeFailed, protocol.ReasonShutdown)
			bt.Eventually(t, "every process to end", func() bool { return !slices.ContainsFunc(b.Living(), bt.Runs) })

			b.PodID = "next-pod"
			b.Start()
			b.AwaitPiAfter(1)
			bt.Equal(t, "the next turn", w.Run("hello").Number, 2)
			bt.Equal(t, "outcomes", b.State().EndedTurns, 2)
		})
	}
}

func TestTheStricterOfTheSpecsAndTheWritersLifecycleHolds(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	ctx := bt.Context(t)
	lifecycle := func(state *protocol.State, err error) protocol.Lifecycle {
		t.Helper()
		bt.Must(t, err)
		return state.Lifecycle
	}
	spec := func(state protocol.Lifecycle) protocol.Lifecycle {
		t.Helper()
		return lifecycle(b.Manager.SetSettings(ctx, protocol.Settings{State: state}))
	}
	w := b.Writer()
	hang(w, "hang")
	bt.Equal(t, "closed by the spec", spec(protocol.LifecycleClosed), protocol.LifecycleClosed)
	bt.Ended(t, w.AwaitTurn(), protocol.OutcomeAborted, protocol.ReasonClosed)
	bt.Refusal(t, w.AwaitEnd(), protocol.CodeClosed)
	bt.Refusal(t, errorOf(b.Client.OpenSession(ctx)), protocol.CodeClosed)

	bt.Equal(t, "closed by both", lifecycle(b.Client.CloseSession(ctx)), protocol.LifecycleClosed)
	bt.Equal(t, "closed by the writer", spec(protocol.LifecycleOpen), protocol.LifecycleClosed)
	bt.Equal(t, "opened by both", lifecycle(b.Client.OpenSession(ctx)), protocol.LifecycleOpen)
	bt.Succeeded(t, b.Writer().Run("hello"))

	spec(protocol.LifecycleArchived)
	b.AwaitState("the seal", func(s *protocol.State) bool { return s.Sealed })
	b.KillAll()
	before := contents(t, b.Dir)
	b.Flags = []string{"--state", "Open"}
	b.Start()
	state := b.State()
	if state.Lifecycle != protocol.LifecycleArchived || state.Pi.Phase != protocol.PiStopped {
		t.Errorf("a sealed volume came up as %+v", state)
	}
	bt.Equal(t, "the first turn's replay", b.Observe(protocol.AfterFirst).AwaitTurn().Number, 1)
	bt.Equal(t, "the sealed folder is unchanged", maps.Equal(contents(t, b.Dir), before), true)
}

func TestAClientThatMissedTheByeStillEndsAfterTheLastRecord(t *testing.T) {
	t.Parallel()
	b := start(t)
	proxy := b.Proxy()
	w := bt.Attach(t, proxy.Client(), client.AttachOptions{Role: protocol.RoleWriter})
	hang(w, "hang")
	proxy.DropAnswers()
	closing, err := w.Session.Enqueue(bt.Context(t), &protocol.Close{})
	bt.Must(t, err)
	b.AwaitState("Pi to stop", func(s *protocol.State) bool { return s.Pi.Phase == protocol.PiStopped })
	proxy.Cut()
	bt.Must(t, errorOf(closing.Wait(bt.Context(t))))
	bt.Ended(t, w.AwaitTurn(), protocol.OutcomeAborted, protocol.ReasonClosed)
	bt.Refusal(t, w.AwaitEnd(), protocol.CodeClosed)
}

func TestASuspensionIsGrantedOnlyToACallerThatSawAllTheWork(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	suspend := func(request protocol.SuspendRequest) error { return errorOf(b.Manager.Suspend(bt.Context(t), request)) }
	w := b.Writer()
	hang(w, "hang")
	bt.Refusal(t, suspend(protocol.SuspendRequest{Generation: 1, EvenIfAttached: true}), protocol.CodeBusy)
	w.Send(client.Abort())
	b.AwaitState("idleness", func(s *protocol.State) bool { return s.EndedTurns == 1 && !s.IdleSince.IsZero() })
	bt.Refusal(t, suspend(protocol.SuspendRequest{Generation: 1, EvenIfAttached: true}), protocol.CodeBusy)
	bt.Refusal(t, suspend(protocol.SuspendRequest{Generation: 1, EndedTurns: 1}), protocol.CodeWriterAttached)
	bt.Must(t, suspend(protocol.SuspendRequest{Generation: 1, EndedTurns: 1, EvenIfAttached: true}))
	bt.Refusal(t, errorOf(b.Client.Submit(bt.Context(t), protocol.SubmitRequest{Name: "n", Prompt: "p", WriterGeneration: new(protocol.Generation(1))})), protocol.CodeUnavailable)
	b.Stop()

	b.PodID = "next-pod"
	b.Start()
	b.AwaitPiAfter(1)
	bt.Succeeded(t, w.Run("hello"))
	bt.Mentions(t, w.Losses[0], string(protocol.ByeSuspended))
}

func TestRunExitsWhenIdleWithNobodyAttached(t *testing.T) {
	t.Parallel()
	b := start(t)
	w := b.Writer()
	w.Call(client.Prompt("deltas 1 4000"))
	b.Living()
	w.Detach()
	// Only a later bridge gets the flag, or the test would have to attach before its time was up.
	b.KillBridge()
	b.Flags = append(b.Flags, "--idle-exit", "1s")
	bt.Equal(t, "the exit status", b.Spawn(b.BridgeArgs()...).Wait(), 0)
	bt.Eventually(t, "every process to end", func() bool { return !slices.ContainsFunc(b.Living(), bt.Runs) })
	records, err := bt.Inspect(t, b.Dir)
	bt.Must(t, err)
	bt.Succeeded(t, &bt.Events[*protocol.TurnEnded](records)[0].Turn)
}
