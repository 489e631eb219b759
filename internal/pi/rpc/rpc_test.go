package rpc

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/jsonscan"
)

const settled = `{"type":"agent_settled","aborted":false}`

func TestAFrameIsFoundBehindJunk(t *testing.T) {
	for _, junk := range []string{"", "\x1b[0m", `{"type":"cut`, `{"a":1}`, "\xff\xfe", strings.Repeat(`{"type":"x"}`, 500)} {
		if got := FindFrame([]byte(junk + settled)); got != len(junk) {
			t.Errorf("behind %.40q the frame starts at %d, not %d", junk, got, len(junk))
		}
	}
	for _, line := range []string{"", "null", "[]", "a banner", settled + " and more"} {
		if got := FindFrame([]byte(line)); got != -1 {
			t.Errorf("%q has no frame, but one was found at %d", line, got)
		}
	}
}

func FuzzAnyLineIsAFrameOrJunk(f *testing.F) {
	for _, seed := range []string{
		settled, "junk" + settled, `{"type":"message_end","message":{"role":"assistant","content":[{"type":"text","text":"a"}],"usage":{"input":-1e999}}}`,
		`{"type":"extension_ui_request","id":"1","method":"select","options":["a",2],"timeout":1e300}`, `{"type":"queue_update","steering":["a"]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		start := FindFrame(line)
		if start < 0 {
			return
		}
		if !json.Valid(line[start:]) {
			t.Fatalf("%q is not JSON", line[start:])
		}
		switch frame := Parse(line[start:]).(type) {
		case MessageEnded:
			if frame.Usage.InputTokens < 0 || frame.Usage.CostMicros < 0 {
				t.Fatalf("negative usage: %+v", frame.Usage)
			}
		case DialogOpened:
			if frame.Timeout < 0 {
				t.Fatalf("negative timeout: %s", frame.Timeout)
			}
		}
	})
}

// What the bridge takes a command for must be what Pi's JSON.parse makes of it.
func FuzzPiSeesTheCommandThatTheBridgeSaw(f *testing.F) {
	for _, seed := range []string{`{}`, `{"type":"prompt","id":7}`, `{"type":"abort","typ\u0065":"prompt","Type":"x"}`, `{"id":"bridge-1"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		var members map[string]json.RawMessage
		if jsonscan.Check(frame, protocol.MaxDepth) != nil || frame[len(frame)-1] != '}' || json.Unmarshal(frame, &members) != nil || len(members) == 0 && len(frame) > 2 {
			return
		}
		command, err := ParseCommand(frame)
		if err != nil || command.Type == DialogAnswer {
			return
		}
		line := string(frame[:len(frame)-1]) + CommandEnd(command.Type, 42, int64(len(frame)))
		var id, kind string
		if err := json.Unmarshal([]byte(line), &members); err != nil || json.Unmarshal(members["id"], &id) != nil || CommandSeq(id) != 42 {
			t.Fatalf("%q became %q: %v", frame, line, err)
		}
		_ = json.Unmarshal(members["type"], &kind)
		if plain := !strings.ContainsRune(kind, '\uFFFD') && len(kind) <= 64; plain && kind != string(command.Type) {
			t.Fatalf("Pi takes %q for %q, and the bridge for %q", frame, kind, command.Type)
		}
	})
}

func TestArgumentsThatChooseAConversationSuitOnlyTheFirstStart(t *testing.T) {
	always, first, err := SplitArgs(strings.Fields("--mode rpc --name --continue --session a.jsonl -e x.ts -c"))
	if want := [][]string{{"--name", "--continue", "-e", "x.ts"}, {"--session", "a.jsonl", "-c"}}; err != nil || !reflect.DeepEqual([][]string{always, first}, want) {
		t.Errorf("got %q and %q, %v", always, first, err)
	}
	for _, args := range []string{"--mode json", "--resume", "--model", "--theme", "--export", "-- hello"} {
		if _, _, err := SplitArgs(strings.Fields(args)); err == nil {
			t.Errorf("%q was taken", args)
		}
	}
}
