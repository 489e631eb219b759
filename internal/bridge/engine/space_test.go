package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func (r *rig) until(wanted func(protocol.State) bool) {
	r.t.Helper()
	bt.Must(r.t, r.await(func(state protocol.State) (bool, error) { return wanted(state), nil }))
}

func (r *rig) mustSend(key, frame string) *protocol.Accepted {
	r.t.Helper()
	accepted, err := r.send(key, frame)
	bt.Must(r.t, err)
	return accepted
}

func fillDuring(t *testing.T, script string) *rig {
	r := newRig(t, 1, protocol.DefaultJournalBytes)
	r.stopGrace = time.Second
	bt.Must(t, r.boot())
	r.until(atRest)
	r.mustSend("flood", prompt("dialog "+script))
	r.until(func(state protocol.State) bool { return len(state.Dialogs) > 0 })
	r.disk.SetCapacity(r.disk.Used())
	dialog := bt.Events[*protocol.DialogOpened](r.seen)[0]
	r.mustSend("answer", fmt.Sprintf(`{"type":"extension_ui_response","id":%q,"confirmed":true}`, dialog.ID))
	r.until(func(state protocol.State) bool { return state.Journal.Full == protocol.FullVolume })
	return r
}

func TestOutputWaitsOnAFullVolumeAndNoneIsLost(t *testing.T) {
	t.Parallel()
	r := fillDuring(t, "deltas 1500 0 8000")
	_, err := r.send("more", prompt("hello"))
	bt.Refusal(t, err, protocol.CodeJournalFull)

	r.stop()
	r.disk = r.disk.Restart()
	bt.Must(t, r.boot())
	r.disk.SetCapacity(-1)
	r.until(atRest)
	bt.Succeeded(t, &bt.Events[*protocol.TurnEnded](r.seen)[0].Turn)
	deltas := 0
	for _, record := range r.seen {
		deltas += strings.Count(string(record.Frame), `"text_delta"`)
	}
	bt.Equal(t, "deltas", deltas, 1500)
	bt.Must(t, bt.CheckJournal(r.seen))
}

func TestAckTakeoverAndCloseWorkOnAFullVolume(t *testing.T) {
	t.Parallel()
	r := fillDuring(t, "deltas 1500 0 8000")
	bt.Must(t, r.ack())
	var err error
	r.writer, err = r.engine.Attach(t.Context(), &protocol.Hello{Role: protocol.RoleWriter, Instance: "another", After: r.seen[len(r.seen)-1].Cursor})
	bt.Must(t, err)
	bt.Equal(t, "generation", r.writer.Welcome.Generation, 2)
	_, err = r.writer.Perform(t.Context(), &protocol.Close{Key: "close"})
	bt.Must(t, err)
	r.until(func(state protocol.State) bool { return state.Pi.Phase == protocol.PiStopped })
	bt.Ended(t, &bt.Events[*protocol.TurnEnded](r.seen)[0].Turn, protocol.OutcomeAborted, protocol.ReasonClosed)
}

func TestACloseEndsATurnWhoseLongLineHasNoRoom(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"within the window": link.Window / 4 * 3, "past the window": 3 * link.Window} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := fillDuring(t, fmt.Sprint("frame ", size, " hang"))
			_, err := r.writer.Perform(t.Context(), &protocol.Close{Key: "close"})
			bt.Must(t, err)
			r.until(func(state protocol.State) bool { return state.Pi.Phase == protocol.PiStopped })
			bt.Ended(t, &bt.Events[*protocol.TurnEnded](r.seen)[0].Turn, protocol.OutcomeAborted, protocol.ReasonClosed)
			bt.Equal(t, "whether the loss is reported", len(bt.Events[*protocol.OutputLost](r.seen)) > 0, true)
		})
	}
}

func TestCommandsThatWaitLeavePiRoomToStart(t *testing.T) {
	t.Parallel()
	for _, size := range []int{100 << 10, 2 * protocol.MinJournalBytes} {
		r := newRig(t, 1, protocol.MinJournalBytes)
		r.killLauncher()
		bt.Must(t, r.boot())
		var err error
		sent := -1
		for ; err == nil && sent < 20; sent++ {
			_, err = r.send(fmt.Sprint(sent), `{"type":"get_state","padding":"`+strings.Repeat("x", size)+`"}`)
		}
		bt.Refusal(t, err, protocol.CodeJournalFull)
		bt.Equal(t, "commands that were taken", sent, protocol.MinJournalBytes/4*3/size)

		r.startLauncher()
		r.until(atRest)
		if sent > 0 {
			bt.Equal(t, "commands that Pi got", strings.Count(r.piInput(), "padding"), sent)
		}
	}
}

func TestAForgottenKeyIsUnknownAndNeverRunsAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, protocol.DefaultJournalBytes)
	bt.Must(t, r.boot())
	r.mustSend("first", prompt("only-once"))
	r.until(atRest)
	for i := range 2 * protocol.RememberedKeys {
		_, err := r.writer.Perform(t.Context(), &protocol.Open{Key: protocol.Key(fmt.Sprint(i))})
		bt.Must(t, err)
	}
	r.stop()
	r.disk = r.disk.PowerCycle()
	bt.Must(t, r.boot())

	bt.Equal(t, "the answer", *r.mustSend("first", prompt("only-once")), protocol.Accepted{Key: "first", Duplicate: true, Fate: protocol.FateUnknown})
	bt.Equal(t, "whether a new key is a duplicate", r.mustSend("second", prompt("hello")).Duplicate, false)
	r.until(atRest)
	bt.Equal(t, "times that Pi got the prompt", strings.Count(r.piInput(), "only-once"), 1)
}
