package engine_test

import (
	"strconv"
	"strings"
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
