package test

import (
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func isIdle(s *protocol.State) bool { return !s.IdleSince.IsZero() }

func showsSilence(s *protocol.State) bool { return !s.ModelSilentSince.IsZero() }

func TestAnAnswerCutAtTheTokenLimitIsNoSuccess(t *testing.T) {
	t.Parallel()
	w := bt.Start(t, bt.Options{}).Writer()
	turn := w.Run("length 3")
	bt.Ended(t, turn, protocol.OutcomeFailed, protocol.ReasonOutputLimit)
	bt.Equal(t, "the reply", turn.Reply, modelDeltas(3))
	bt.Mentions(t, turn.Message, "token limit")
	bt.Succeeded(t, w.Run("go on"))
}

func TestSilenceShowsUntilTheModelGoesOn(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Flags: []string{"--model-silence-timeout", "1m"}})
	w := b.Writer()
	w.Prompt("gate g 1")
	progress := w.Await("a delta", func(r *protocol.Record) bool { return streamedText([]*protocol.Record{r}) != "" })
	b.AwaitState("silence since that delta", func(s *protocol.State) bool {
		return showsSilence(s) && s.ModelSilentSince.After(progress.Time.Add(-time.Second))
	})
	b.KillBridge()
	b.StartBridge()
	b.AwaitState("the next bridge to see the silence", showsSilence)

	b.Model.Release("g")
	bt.Succeeded(t, w.AwaitTurn())
	bt.Equal(t, "silence shows", showsSilence(b.State()), false)
}

func TestAModelCallWithNoProgressFailsItsTurn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ prompt, settings string }{
		"no answer":     {"hang", `{}`},
		"only comments": {"comments", `{}`},
		"retried by Pi": {"hang", `{"httpIdleTimeoutMs":1000,"retry":{"maxRetries":1000,"baseDelayMs":1}}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := startWithPiSettings(t, bt.Options{Flags: []string{"--model-silence-timeout", "5s", "--stop-grace", "1m"}}, c.settings)
			turn := b.Writer().Run(c.prompt)
			bt.Ended(t, turn, protocol.OutcomeFailed, protocol.ReasonModelSilent)
			state := b.AwaitState("the session to be idle", isIdle)
			bt.Equal(t, "silence shows", showsSilence(state), false)
			bt.Equal(t, "Pi's starts", state.Pi.Process, 1)
		})
	}
}

func TestAWithdrawnDialogDoesNotStopTheSilenceClock(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"ask"}, Flags: []string{"--model-silence-timeout", "1s", "--stop-grace", "1m"}})
	w := b.Writer()
	w.Prompt("/ask withdrawn")
	bt.AwaitEvent[*protocol.DialogOpened](w)
	bt.Ended(t, w.Run("hang"), protocol.OutcomeFailed, protocol.ReasonModelSilent)
}

func TestASilentCompactionIsStopped(t *testing.T) {
	t.Parallel()
	b := startWithPiSettings(t, bt.Options{}, `{"compaction":{"keepRecentTokens":1}}`)
	w := b.Writer()
	w.Run("one")
	w.Run("two")
	b.KillBridge()
	b.Flags = []string{"--model-silence-timeout", "500ms", "--stop-grace", "1m"}
	b.StartBridge()

	response := w.Call(bt.Command(`{"type":"compact","customInstructions":"hold-summary g"}`))
	bt.Equal(t, "the compaction succeeded", response.Get("success").Bool(), false)
	bt.Equal(t, "the stops", bt.Events[*protocol.StopRequested](w.Records), []*protocol.StopRequested{{Reason: protocol.ReasonModelSilent}})
}

func TestAToolADialogAndASlowAnswerOutlastTheSilenceTimeout(t *testing.T) {
	t.Parallel()
	for _, prompt := range []string{"bash sleep 16", "ask confirm 16000", "deltas 32 500"} {
		t.Run(prompt, func(t *testing.T) {
			t.Parallel()
			b := bt.Start(t, bt.Options{Extensions: []string{"ask"}, Flags: []string{"--model-silence-timeout", "15s"}})
			bt.Succeeded(t, b.Writer().Run(prompt))
		})
	}
}
