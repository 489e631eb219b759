package test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestADialogOutlastsItsClientAndAnAbortCancelsIt(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"misc"}, Flags: []string{"--stop-grace", "1m"}})
	w := b.Writer()
	w.Prompt("bash touch guarded")
	dialog := bt.AwaitEvent[*protocol.DialogOpened](w).Dialog
	w.Detach()
	b.KillBridge()
	b.StartBridge()

	next := b.Writer()
	state := next.Session.Welcome().State
	bt.Equal(t, "the open dialogs", state.Dialogs, []protocol.Dialog{dialog})
	bt.Equal(t, "the active turn", state.ActiveTurn.Number, dialog.Turn)
	next.Send(client.Abort())
	bt.Ended(t, next.AwaitTurn(), protocol.OutcomeAborted, protocol.ReasonAborted)
	bt.Equal(t, "closings", bt.Events[*protocol.DialogClosed](next.Records), []*protocol.DialogClosed{{ID: dialog.ID, Reason: protocol.DialogCancelled}})
	next.Refused(client.Answer(protocol.Answer{DialogID: dialog.ID, Confirmed: new(true)}), protocol.CodeDialogClosed)

	bt.Succeeded(t, next.Run("hello"))
	if _, err := os.Stat(filepath.Join(b.Workspace, "guarded")); err == nil {
		t.Error("the tool ran")
	}
	bt.Equal(t, "Pi's starts", b.State().Pi.Process, 1)
}

func TestTheFirstAnswerThatFitsWins(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"ask"}})
	w := b.Writer()
	for _, c := range []struct {
		prompt, fits, heard string
		misfits             []string
	}{
		{"ask confirm", `"confirmed":false`, "false", []string{`"confirmed":"no"`, `"value":"yes"`, `"other":1`}},
		{"ask select", `"value":"green"`, `"green"`, []string{`"value":"blue"`, `"confirmed":true`, `"value":1`}},
		{"early input", `"value":""`, `""`, []string{`"confirmed":true`, `"value":null`}},
		{"ask editor", `"cancelled":true`, "undefined", []string{`"cancelled":"yes"`, `"cancelled":false`}},
	} {
		w.Prompt(c.prompt)
		id := bt.AwaitEvent[*protocol.DialogOpened](w).ID
		answer := func(member string) *protocol.Command {
			return bt.Command(fmt.Sprintf(`{"type":"extension_ui_response","id":%q,%s}`, id, member))
		}
		for _, misfit := range c.misfits {
			w.Refused(answer(misfit), protocol.CodeBadAnswer)
		}
		winner := answer(c.fits)
		w.Send(winner)
		w.Refused(answer(c.fits), protocol.CodeDialogClosed)
		bt.Equal(t, "the winner, sent again, is a duplicate", w.Send(winner).Duplicate, true)
		bt.Equal(t, "what the extension heard", w.AwaitFrame("extension_ui_request").Get("message").Str, "answer: "+c.heard)
		bt.Succeeded(t, w.AwaitTurn())
		bt.Equal(t, "the winner's fate", w.AwaitFate(winner.Key), protocol.FateDelivered)
	}

	w.Prompt("/ask input")
	id := bt.AwaitEvent[*protocol.DialogOpened](w).ID
	_, err := b.Client.Answer(bt.Context(t), protocol.Answer{DialogID: id, Value: new("over HTTP")})
	bt.Must(t, err)
	bt.Mentions(t, w.AwaitFrame("extension_ui_request"), "over HTTP")
}

// holdNextTurn keeps the next turn open until the model's gate is released. Pi's clock for a dialog starts before
// the bridge's, and a turn that ended between the two deadlines would close the dialog as cancelled.
func holdNextTurn(w *bt.Peer, gate string) {
	w.Call(bt.Command(`{"type":"follow_up","message":"gate ` + gate + ` 1"}`))
}

func TestExpiryAndTheLossOfPiCloseADialogWithARecord(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"ask"}})
	w := b.Writer()
	holdNextTurn(w, "g")
	w.Prompt("ask confirm 300")
	dialog := bt.AwaitEvent[*protocol.DialogOpened](w)
	bt.Equal(t, "the time allowed", dialog.Deadline.Sub(dialog.OpenedAt), 300*time.Millisecond)
	bt.Equal(t, "the closing", bt.AwaitEvent[*protocol.DialogClosed](w), &protocol.DialogClosed{ID: dialog.ID, Reason: protocol.DialogExpired})
	w.Refused(client.Answer(protocol.Answer{DialogID: dialog.ID, Confirmed: new(true)}), protocol.CodeDialogClosed)
	b.AwaitGate("g")
	b.Model.Release("g")
	b.AwaitState("the turn to end", func(s *protocol.State) bool { return s.EndedTurns == 1 })

	w.Prompt("ask input")
	dialog = bt.AwaitEvent[*protocol.DialogOpened](w)
	b.KillPi()
	bt.Equal(t, "the closing", bt.AwaitEvent[*protocol.DialogClosed](w), &protocol.DialogClosed{ID: dialog.ID, Reason: protocol.DialogPiExited})
	bt.Equal(t, "the open dialogs", b.State().Dialogs, nil)
}
