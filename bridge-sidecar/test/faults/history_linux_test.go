//go:build mounts

package faults

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestATurnThatEndsOnAFullVolumeIsCopiedOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	if bt.RerunInNamespace(t) {
		return
	}
	volume := t.TempDir()
	bt.MountVolume(t, volume, "32m")
	b := bt.New(t, bt.Options{StandIn: true, Pod: true})
	b.Dir = volume
	b.Start()
	w := b.Writer()
	w.Prompt("dialog")
	dialog := bt.AwaitEvent[*protocol.DialogOpened](w)
	// The turn must outgrow the page that the copy has begun.
	w.Call(bt.Command(`{"type":"follow_up","message":"` + strings.Repeat("x", 70<<10) + `"}`))

	// Pi's file has room of its own, so that only the copy runs out. The reserve would rescue it.
	file, err := os.OpenFile(b.State().Conversation.File, os.O_WRONLY, 0)
	bt.Must(t, err)
	bt.Must(t, errors.Join(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, 1<<20), file.Close()))
	bt.Must(t, os.RemoveAll(filepath.Join(volume, "reserve")))
	ballast := bt.FillVolume(t, volume)
	w.Send(client.Answer(protocol.Answer{DialogID: dialog.ID, Confirmed: new(true)}))
	turn := w.AwaitTurn()
	bt.Succeeded(t, turn)
	bt.Equal(t, "the history", b.State().History.Status, protocol.HistoryFailed)
	_, err = b.Observer.Export(bt.Context(t), client.ExportQuery{Turn: 1})
	bt.Equal(t, "the refusal of an export", protocol.CodeOf(err), protocol.CodeJournalFull)

	b.KillBridge()
	b.StartBridge()
	bt.Must(t, os.Remove(ballast))
	state := b.AwaitState("the copy to catch up", func(s *protocol.State) bool { return s.History.Status == protocol.HistoryInSync })
	bt.Equal(t, "the cursor", state.History.Cursor, turn.Entries.Last)
	body, err := b.Observer.Export(bt.Context(t), client.ExportQuery{Turn: 1})
	bt.Must(t, err)
	defer body.Close()
	exported, err := io.ReadAll(body)
	bt.Must(t, err)
	bt.Equal(t, "the reply is exported", strings.Contains(string(exported), `"id":"`+string(turn.Entries.Last)+`"`), true)
}
