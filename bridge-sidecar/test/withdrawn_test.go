package test

import (
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestAWithdrawnDialogEndsWithItsTurn(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"ask"}})
	w := b.Writer()
	for _, prompt := range []string{"ask withdrawn", "early withdrawn", "late withdrawn"} {
		bt.Succeeded(t, w.Run(prompt))
		state := b.State()
		bt.Equal(t, "the dialogs after "+prompt, state.Dialogs, nil)
		bt.Equal(t, "the session is idle", isIdle(state), true)
		bt.Equal(t, "the closing", bt.AwaitEvent[*protocol.DialogClosed](w).Reason, protocol.DialogCancelled)
	}
}

func TestACommandsDialogOutlastsTheTurnBesideIt(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"ask"}})
	w := b.Writer()
	w.Prompt("gate g 1")
	b.AwaitGate("g")
	w.Prompt("/ask input")
	dialog := bt.AwaitEvent[*protocol.DialogOpened](w)
	b.Model.Release("g")
	bt.Succeeded(t, w.AwaitTurn())

	w.Send(client.Answer(protocol.Answer{DialogID: dialog.ID, Value: new("still wanted")}))
	bt.Mentions(t, w.AwaitFrame("extension_ui_request"), "still wanted")
}

func TestOnlyADialogOutsideAnyTurnIsCancelledInTime(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"ask"}, Flags: []string{"--dialog-timeout", "300ms"}})
	w := b.Writer()
	for _, prompt := range []string{"/ask withdrawn", "/ask input"} {
		w.Prompt(prompt)
		bt.Equal(t, "the closing after "+prompt, bt.AwaitEvent[*protocol.DialogClosed](w).Reason, protocol.DialogCancelled)
		b.AwaitState("the session to be idle", isIdle)
	}
	holdNextTurn(w, "g")
	w.Prompt("ask confirm 1500")
	bt.Equal(t, "the closing in a turn", bt.AwaitEvent[*protocol.DialogClosed](w).Reason, protocol.DialogExpired)
}
