//go:build linux && mounts

// Package compat holds what releases stored and said, which every later build must open and serve.
// Never change a fixture. For a new format, add one: COMPAT_RECORD=testdata/NAME go test -tags mounts ./test/compat
package compat

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// A volume stores the paths of its session files, so it must be mounted where it was written.
const mount = "/mnt"

func TestMain(m *testing.M) { bt.Main(m) }

func bridgeOn(t *testing.T, name string, flags ...string) *bt.Bridge {
	b := bt.New(t, bt.Options{Pod: true, StandIn: true, Flags: flags})
	b.Dir, b.Workspace = filepath.Join(mount, name), filepath.Join(mount, name, "workspace")
	bt.Must(t, os.MkdirAll(b.Workspace, 0o700))
	return b
}

func tar(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command("tar", args...).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v: %s", err, output)
	}
}

func export(t *testing.T, b *bt.Bridge, turn protocol.TurnNumber) string {
	t.Helper()
	file, err := b.Observer.Export(bt.Context(t), client.ExportQuery{Turn: turn})
	bt.Must(t, err)
	defer file.Close()
	text, err := io.ReadAll(file)
	bt.Must(t, err)
	return string(text)
}

func TestEveryStoredVolumeOpensAndIsServed(t *testing.T) {
	if bt.RerunInNamespace(t) {
		return
	}
	if dir := os.Getenv("COMPAT_RECORD"); dir != "" {
		t.Run("record", func(t *testing.T) { record(t, dir) })
	}
	fixtures, err := filepath.Glob("testdata/*")
	bt.Must(t, err)
	bt.Equal(t, "whether there are fixtures", len(fixtures) > 0, true)
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			bt.MountVolume(t, mount, "128m")
			tar(t, "-C", mount, "-xzf", filepath.Join(fixture, "volumes.tar.gz"))
			checkArchive(t)
			checkFork(t, fixture)
		})
	}
}

func checkArchive(t *testing.T) {
	b := bridgeOn(t, "archive")
	b.Start()
	// A launcher that has not come this far would die of the signal to stop.
	state := b.AwaitState("the launcher's hello", func(s *protocol.State) bool { return s.Pi.UnlinkedSince.IsZero() })
	bt.Equal(t, "sealed", state.Sealed, true)
	bt.Equal(t, "the last turn", state.LastTurn, 3)
	bt.Equal(t, "dialogs", len(bt.Events[*protocol.DialogClosed](b.Records())), 1)
	turn, err := b.Client.Submit(bt.Context(t), protocol.SubmitRequest{Name: "third", Prompt: "three"})
	bt.Must(t, err)
	bt.Succeeded(t, turn)
	bt.Mentions(t, export(t, b, 3), "one", "dialog", "three")
	b.Stop()
	_, err = bt.Inspect(t, b.Dir, "--verify")
	bt.Must(t, err)
}

func checkFork(t *testing.T, fixture string) {
	b := bridgeOn(t, "fork", "--await-seed")
	b.PodID = "a later pod"
	b.Start()
	state := b.AwaitState("rest", func(s *protocol.State) bool { return s.Pi.Phase == protocol.PiRunning && !s.IdleSince.IsZero() })
	bt.Equal(t, "resumed", state.Pi.Resumed, true)
	exchange, err := os.ReadFile(filepath.Join(fixture, "exchange.txt"))
	bt.Must(t, err)
	replay(t, b, exchange)

	w := b.Writer()
	bt.Equal(t, "the next turn", w.Run("five").Number, 4)
	history := export(t, b, 4)
	bt.Mentions(t, history, "one", "dialog", "four", "five")
	bt.Equal(t, "whether the fork has a turn from after its cut", strings.Contains(history, "three"), false)
}

// replay sends the client's lines of an exchange. Stored records must come back byte for byte, and other
// answers with the same outcome and at least the members that they had.
func replay(t *testing.T, b *bt.Bridge, exchange []byte) {
	conn := b.Dial()
	for line := range bytes.Lines(exchange) {
		direction, message := line[0], string(bytes.TrimSpace(line[1:]))
		want := gjson.Parse(message)
		switch {
		case direction == '>':
			conn.SendText(message)
		case want.Get("op").Str == "record":
			bt.Equal(t, "a stored record", string(conn.ReadText()), message)
		default:
			got := gjson.ParseBytes(nextAnswer(conn))
			const outcome = "[op,key,code,duplicate,fate,responseSeq,bridgeId,generation,after]"
			bt.Equal(t, "the answer", got.Get(outcome).Raw, want.Get(outcome).Raw)
			hasMembers(t, "", got, want)
		}
	}
}

func nextAnswer(conn *bt.Raw) []byte {
	for {
		if text := conn.ReadText(); gjson.GetBytes(text, "op").Str != "record" {
			return text
		}
	}
}

func hasMembers(t *testing.T, path string, got, want gjson.Result) {
	for name, value := range want.Map() {
		if now := got.Map()[name]; !now.Exists() {
			t.Errorf("%s.%s is gone", path, name)
		} else if value.IsObject() {
			hasMembers(t, path+"."+name, now, value)
		}
	}
}

func record(t *testing.T, dir string) {
	bt.MountVolume(t, mount, "128m")
	ctx := bt.Context(t)
	source, fork := bridgeOn(t, "archive"), bridgeOn(t, "fork", "--await-seed")
	source.Start()
	w := source.Writer()
	w.Run("one")
	w.Prompt("dialog")
	w.Send(client.Answer(protocol.Answer{DialogID: bt.AwaitEvent[*protocol.DialogOpened](w).ID, Confirmed: new(true)}))
	w.AwaitTurn()
	source.AwaitState("rest", func(s *protocol.State) bool { return !s.IdleSince.IsZero() })
	_, err := source.Client.Submit(ctx, protocol.SubmitRequest{Name: "third", Prompt: "three", WriterGeneration: new(protocol.Generation(1))})
	bt.Must(t, err)
	w.AwaitTurn()
	w.Send(&protocol.Archive{})
	source.AwaitState("the seal", func(s *protocol.State) bool { return s.Sealed })

	fork.Start()
	bundle, err := source.Manager.Fork(ctx, managerclient.ForkQuery{Turn: 2})
	bt.Must(t, err)
	_, err = fork.Manager.SeedFrom(ctx, protocol.ForkOrigin{}, bundle)
	bt.Must(t, err)
	fork.AwaitPi()
	const four = `{"op":"command","key":"four","frame":{"type":"prompt","id":4,"message":"four"}}`
	const hello = `{"op":"hello","token":"` + bt.WriterToken + `","client":"compat","instance":"one","role":"writer","after":"first"}`
	conn := fork.Dial()
	conn.SendText(hello)
	conn.SendText(`{"op":"launch","key":"launch","env":{"NAME":"value"},"files":[{"path":"a/b.txt","content":"aGk="}]}`)
	conn.SendText(four)
	fork.AwaitState("the turn", func(s *protocol.State) bool { return s.HeadTurn == 3 && s.ActiveTurn == nil })
	stored := fork.Records()
	source.Stop()
	fork.Stop()
	bt.Must(t, os.MkdirAll(dir, 0o755))
	tar(t, "-C", mount, "--owner=0", "--group=0", "--numeric-owner", "-czf", filepath.Join(dir, "volumes.tar.gz"), "archive", "fork")

	fork.PodID = "the next pod"
	fork.Start()
	fork.AwaitState("rest", func(s *protocol.State) bool {
		return s.Pi.Phase == protocol.PiRunning && !s.IdleSince.IsZero()
	})
	conn = fork.Dial()
	var exchange bytes.Buffer
	for i, message := range []string{hello, four, strings.Replace(four, `"id":4`, `"id":5`, 1), `{"op":"release","key":"release"}`} {
		conn.SendText(message)
		exchange.WriteString("> " + message + "\n< " + string(nextAnswer(conn)) + "\n")
		for n := 0; i == 0 && n < len(stored); n++ {
			exchange.WriteString("< " + string(conn.ReadText()) + "\n")
		}
	}
	bt.Must(t, os.WriteFile(filepath.Join(dir, "exchange.txt"), exchange.Bytes(), 0o644))
}
