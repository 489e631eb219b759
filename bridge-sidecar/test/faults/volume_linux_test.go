//go:build mounts

package faults

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestAFullVolumePausesPiAndConfirmsNothingUnwritten(t *testing.T) {
	t.Parallel()
	if bt.RerunInNamespace(t) {
		return
	}
	volume := t.TempDir()
	bt.MountVolume(t, volume, "56m")
	b := bt.New(t, bt.Options{StandIn: true, Pod: true})
	b.Dir = volume
	b.Start()
	w := b.Writer()
	w.Prompt("dialog deltas 4000 0 4000")
	dialog := bt.AwaitEvent[*protocol.DialogOpened](w)

	ballast := bt.FillVolume(t, volume)
	w.Send(client.Answer(protocol.Answer{DialogID: dialog.ID, Confirmed: new(true)}))
	bt.Equal(t, "the cause", bt.AwaitEvent[*protocol.JournalFull](w).Cause, protocol.FullVolume)
	w.Refused(client.Prompt("refused"), protocol.CodeJournalFull)

	b.KillBridge()
	b.StartBridge()
	b.SameRecords(w.Records)
	next := bt.Attach(t, b.Client, client.AttachOptions{Role: protocol.RoleWriter, After: protocol.AfterFirst})
	next.Refused(client.Prompt("refused"), protocol.CodeJournalFull)

	bt.Must(t, os.Remove(ballast))
	bt.Succeeded(t, next.AwaitTurn())
	deltas := slices.DeleteFunc(slices.Clone(next.Records), func(r *protocol.Record) bool { return len(r.Frame) != 4000 })
	bt.Equal(t, "deltas", len(deltas), 4000)
	bt.Succeeded(t, next.Run("hello"))
	bt.Equal(t, "Pi got a refused prompt", strings.Contains(b.StandInInput(), "refused"), false)
}
