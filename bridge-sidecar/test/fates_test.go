package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// sendAsPiSettles sends prompts that Pi puts off, as they come while an agent_settled hook runs.
func sendAsPiSettles(w *bt.Peer, prompts ...*protocol.Command) {
	w.Prompt("late confirm")
	dialog := bt.AwaitEvent[*protocol.DialogOpened](w)
	for _, prompt := range prompts {
		w.Send(prompt)
	}
	w.Send(client.Answer(protocol.Answer{DialogID: dialog.ID, Confirmed: new(true)}))
	w.AwaitTurn()
}

func TestAPromptThatPiPutsOffAndThenForgetsGetsAFate(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"ask"}, Flags: []string{"--stop-grace", "1s"}})
	w := b.Writer()
	sound := client.Prompt("sound")
	sendAsPiSettles(w, sound)
	bt.Equal(t, "the next turn's key", w.AwaitTurn().Key, sound.Key)

	failing, behind := bt.Command(`{"type":"prompt"}`), client.Prompt("behind")
	sendAsPiSettles(w, failing, behind)
	b.KillBridge()
	b.StartBridge()
	bt.Equal(t, "the fate of the one that failed", w.AwaitFate(failing.Key), protocol.FateUnknown)
	bt.Equal(t, "the fate of the one behind it", w.AwaitFate(behind.Key), protocol.FateUnknown)
	b.AwaitState("idleness", func(s *protocol.State) bool { return !s.IdleSince.IsZero() })
	bt.Succeeded(t, w.Run("next"))
	bt.Equal(t, "the model's input", lastAsked(b), []string{"late confirm", "sound", "late confirm", "next"})
	bt.Equal(t, "Pi's starts", b.State().Pi.Process, 1)
}

func TestACommandThatOutlastsATurnIsWaitedFor(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"ask", "stall"}, Flags: []string{"--stop-grace", "1ms"}})
	w := b.Writer()
	slow := client.Prompt("/await finished")
	sendAsPiSettles(w, slow)
	w.Call(bt.Command(`{"type":"bash","command":"sleep 0.3"}`))
	bt.Must(t, os.WriteFile(filepath.Join(b.Workspace, "finished"), nil, 0o600))
	bt.Equal(t, "the response", w.Call(slow).Get("data.disposition").Str, "handled")
}

func TestAMessageQueuedBeforeAnExtensionReplacesTheSessionIsDropped(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"history"}})
	w := b.Writer()
	// Only the second makes Pi tell of the new session's queue.
	for _, command := range []string{"/swap", "/swap kept"} {
		lost := bt.Command(`{"type":"follow_up","message":"lost"}`)
		w.Call(lost)
		w.Prompt(command)
		bt.Equal(t, "the fate after "+command, w.AwaitFate(lost.Key), protocol.FateDropped)
	}
	b.Model.Release("swapped")
	bt.Succeeded(t, w.AwaitTurn())
	bt.Equal(t, "the model's input", lastAsked(b), []string{"gate swapped 1", "kept"})
}
