package test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

func TestFramesAreWhatPiWroteLiveAndInReplay(t *testing.T) {
	t.Parallel()
	const text = "a\u2028b\u2029c😀<&>"
	b := bt.New(t, bt.Options{})
	wrote := filepath.Join(t.TempDir(), "stdout")
	b.Command = filepath.Join(t.TempDir(), "pi")
	script := fmt.Sprintf("#!/bin/sh\n[ \"$1\" = --version ] && exec %[1]q --version\n%[1]q \"$@\" | tee %[2]q\n", testenv.Pi(t), wrote)
	bt.Must(t, os.WriteFile(b.Command, []byte(script), 0o700))
	b.Start()
	w := b.Writer()
	bt.Mentions(t, w.Run(text).Reply, text)
	bt.Mentions(t, w.Run("bash echo '"+text+"'").Reply, text)

	var live bytes.Buffer
	for _, record := range w.Records {
		if record.Kind == protocol.KindFrame {
			live.Write(record.Frame)
			live.WriteByte('\n')
		}
	}
	bt.Mentions(t, &live, text)
	bt.Eventually(t, "the frames to equal Pi's output", func() bool {
		original, _ := os.ReadFile(wrote)
		return bytes.HasPrefix(original, live.Bytes())
	})
	b.SameRecords(w.Records)
}

func TestAnExtensionsNoiseIsKeptAsRawRecords(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"misc"}})
	w := b.Writer()
	bt.Equal(t, "the response behind the noise", w.Call(client.Prompt("/fd1")).Get("success").Bool(), true)
	var raw []byte
	for _, record := range w.Records {
		raw = append(raw, record.Raw...)
	}
	bt.Mentions(t, string(raw), "raw line", "child line", "no newline")
	bt.Succeeded(t, w.Run("hello"))
}

func TestAPromptOfFiveMegabytesPassesWhole(t *testing.T) {
	t.Parallel()
	b := startWithPiSettings(t, bt.Options{Fast: true}, `{"compaction":{"enabled":false}}`)
	w := b.Writer()
	prompt := strings.Repeat("0123456789", 500_000)
	bt.Succeeded(t, w.Run(prompt))
	whole := func(end gjson.Result) bool { return end.Get("message.content.0.text").Str == prompt }
	bt.Equal(t, "the prompt is in a replayed frame", slices.ContainsFunc(bt.Frames(b.Records(), "message_end"), whole), true)
}

func TestAnyCommandReachesPiAndItsResponseFindsItsSender(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	w := b.Writer()
	for frame, wantID := range map[string]string{
		`{"id":"same","type":"get_state"}`:         `"same"`,
		`{"id":"same","type":"get_messages"}`:      `"same"`,
		`{"id":7,"type":"get_session_stats"}`:      `7`,
		`{"id":"bridge-1","type":"get_commands"}`:  `"bridge-1"`,
		`{"type":"bash","command":"echo shell"}`:   ``,
		`{"type":"from_the_future","nested":[{}]}`: ``,
		`{}`: ``,
	} {
		response := w.Call(bt.Command(frame))
		bt.Equal(t, "the response to "+frame, response.Get("command").Str, gjson.Get(frame, "type").Str)
		bt.Equal(t, "its id", string(w.Last().ID), wantID)
	}

	w.Call(bt.Command(`{"type":"new_session"}`))
	changed := bt.AwaitEvent[*protocol.ConversationChanged](w)
	if before := w.Session.Welcome().State; changed.Conversation.ID == before.Conversation.ID || b.State().Bridge.ID != before.Bridge.ID {
		t.Errorf("a new conversation must have a new id under the same bridge: %+v", changed)
	}
}

func TestWhatIsNotAJSONObjectNeverReachesPi(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	raw, _ := b.Greet(protocol.Hello{Role: protocol.RoleWriter, Instance: "i"})
	// The first of these would crash Pi.
	for _, frame := range []string{`null`, `[]`, `5`, `"prompt"`, `{"type":`, `{"id":{}}`} {
		raw.SendText(`{"op":"command","key":"k","frame":` + frame + `}`)
		bt.Equal(t, "the key in the refusal of "+frame, raw.Refusal(protocol.CodeBadRequest).Key, "k")
	}
	raw.SendText("{\"op\":\"command\",\"key\":\"k\",\"frame\":{\n\"type\":\"prompt\",\r\n\"message\":\"on three lines\"\n}}")
	bt.Equal(t, "the reply", b.Observe("").AwaitTurn().Reply, "echo: on three lines")
	bt.Equal(t, "Pi's starts", b.State().Pi.Process, 1)
}
