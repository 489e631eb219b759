package faults

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/seal"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestInspectPrintsWhatClientsSawAndChangesNothing(t *testing.T) {
	t.Parallel()
	b := start(t)
	w := b.Writer()
	w.Run("banner deltas 3")
	beside, err := bt.Inspect(t, b.Dir)
	bt.Must(t, err)
	bt.Equal(t, "the records, beside the running bridge", beside[:len(w.Records)], w.Records)

	b.KillAll()
	before := contents(t, b.Dir)
	bt.Must(t, errorOf(bt.Inspect(t, b.Dir, "--verify")))
	bt.Equal(t, "the folder is unchanged", maps.Equal(contents(t, b.Dir), before), true)
	empty := t.TempDir()
	bt.Mentions(t, errorOf(bt.Inspect(t, empty)), empty)
}

// damage flips a bit of the first stored byte of text, and returns its segment's name.
func damage(t *testing.T, b *bt.Bridge, text string) string {
	t.Helper()
	b.Damaged = true
	for _, path := range b.Segments() {
		data, err := os.ReadFile(path)
		bt.Must(t, err)
		if i := bytes.Index(data, []byte(text)); i >= 0 {
			data[i] ^= 1
			bt.Must(t, os.WriteFile(path, data, 0o600))
			return filepath.Base(path)
		}
	}
	t.Fatalf("no segment holds %q", text)
	return ""
}

func TestDamageIsRefusedByNameAndWhatPrecedesItCanBeSalvaged(t *testing.T) {
	t.Parallel()
	b := start(t)
	w := b.Writer()
	w.Run("one")
	kept := w.Records
	w.Run("unlucky")
	w.Run("three")
	b.Stop()
	segment := damage(t, b, "unlucky")
	before := contents(t, b.JournalDir())

	refused := b.Spawn(b.BridgeArgs()...)
	if refused.Wait() == 0 {
		t.Error("the bridge exited with status 0")
	}
	bt.Mentions(t, refused.Output(), segment, "inspect")
	bt.Mentions(t, errorOf(bt.Inspect(t, b.Dir, "--verify")), segment)
	salvaged := filepath.Join(t.TempDir(), "salvaged")
	bt.Must(t, errorOf(bt.Inspect(t, b.Dir, "--salvage", salvaged)))
	bt.Equal(t, "the damaged journal is unchanged", maps.Equal(contents(t, b.JournalDir()), before), true)

	bt.Must(t, errorOf(bt.Inspect(t, salvaged, "--verify")))
	bt.Must(t, os.RemoveAll(filepath.Join(b.Dir, "bridge")))
	bt.Must(t, os.Rename(filepath.Join(salvaged, "bridge"), filepath.Join(b.Dir, "bridge")))
	b.Damaged = false
	b.Start()
	b.SameRecords(kept)
	bt.Refusal(t, attachError(t, b.Observer, client.AttachOptions{After: w.Last().Cursor}), protocol.CodeCursorDiverged)
	turn := b.Writer().Run("four")
	bt.Succeeded(t, turn)
	bt.Equal(t, "the next turn's number", turn.Number, 4)
}

func TestPisContainerGetsNoLauncherFromABridgeThatCannotStart(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	b.Writer().Run("unlucky")
	b.Stop()
	segment, install := damage(t, b, "unlucky"), t.TempDir()

	refused := b.Spawn(append(b.BridgeArgs(), "--install", install)...)
	bt.Equal(t, "the exit status", refused.Wait(), 1)
	bt.Mentions(t, refused.Output(), segment)
	bt.Equal(t, "the installed files", len(contents(t, install)), 0)
}

func TestAPodsFirstBridgeEndsOnSIGTERMIfItsVolumeHangs(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	b.Stop()
	socket := filepath.Join(b.LinkDir(), "launcher.sock")
	bt.Must(t, os.RemoveAll(socket))
	bt.Must(t, syscall.Mkfifo(filepath.Join(filepath.Dir(b.JournalDir()), seal.FileName), 0o600))

	hung := b.Spawn(append(b.BridgeArgs(), "--install", t.TempDir())...)
	bt.Eventually(t, "the bridge to begin", func() bool { return errorOf(os.Stat(socket)) == nil })
	b.Signal(hung.PID(), syscall.SIGTERM)
	bt.Equal(t, "the exit status", hung.Wait(), -1)
}

func TestDamageInAnOlderSegmentEndsOnlyTheReplayThatMeetsIt(t *testing.T) {
	t.Parallel()
	b := start(t)
	w := b.Writer()
	w.Run("unlucky")
	for len(b.Segments()) < 2 {
		w.Run("deltas 20 0 100000")
	}
	segment := damage(t, b, "unlucky")
	err := b.Observe(protocol.AfterFirst).AwaitEnd()
	bt.Refusal(t, err, protocol.CodeJournalDamaged)
	bt.Mentions(t, err, segment)
	bt.Succeeded(t, w.Run("hello"))
}
