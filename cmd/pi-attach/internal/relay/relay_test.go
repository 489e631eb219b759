package relay

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

func TestEscapingKeepsEveryValueAndLeavesOnlyASCII(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.String().Draw(t, "text")
		frame := encode(object{"text": want})
		var written bytes.Buffer
		out := bufio.NewWriterSize(&written, 16)
		writeFrame(out, frame)
		var got struct{ Text string }
		if err := errors.Join(out.Flush(), json.Unmarshal(written.Bytes(), &got)); err != nil || got.Text != want || slices.Max(written.Bytes()) > 127 {
			t.Fatalf("%s became %s (%v)", frame, &written, err)
		}
	})
}

func TestOnlyTheTopLevelIDIsReplacedOrRemoved(t *testing.T) {
	for _, c := range [][3]string{
		{`{"id":"bridge-1","data":{"id":"x"}}`, `7`, `{"id":7,"data":{"id":"x"}}`},
		{`{"data":{"id":"x"},"id":"bridge-1"}`, ``, `{"data":{"id":"x"}}`},
		{`{"a":"id", "id" : "bridge-1" ,"b":2}`, ``, `{"a":"id" ,"b":2}`},
		{`{"data":{"id":"x"}}`, ``, `{"data":{"id":"x"}}`},
	} {
		if got := string(withID([]byte(c[0]), json.RawMessage(c[1]))); got != c[2] {
			t.Errorf("%s with the id %q gave %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestALinePastTheLimitIsRefusedAndTheNextIsRead(t *testing.T) {
	long := strings.NewReader(strings.Repeat("x", protocol.MaxFrameBytes+1))
	var got []string
	for line, err := range lines(io.MultiReader(strings.NewReader("first\n"), long, strings.NewReader("\n\nlast"))) {
		got = append(got, fmt.Sprint(string(line), err))
	}
	if want := []string{"first<nil>", errLineTooLong.Error(), "<nil>", "last<nil>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCommandsThatPileUpUnreadAreRefusedByTheirIDsPastALimit(t *testing.T) {
	const line = `{"id":7,"type":"prompt"}`
	in := intake{commands: make(chan *command, 3), limit: 2 * int64(len(line))}
	in.read(strings.NewReader(strings.Repeat(line+"\n", 3)))
	var got []string
	for c := range in.commands {
		in.taken(c)
		got = append(got, fmt.Sprintf("%s %d %t", c.id, len(c.frame), c.invalid != ""))
	}
	if want := []string{"7 24 false", "7 24 false", "7 0 true"}; !slices.Equal(got, want) || in.size.Load() != 0 {
		t.Errorf("got %q, want %q, and %d bytes are still counted", got, want, in.size.Load())
	}
}

// script turns words such as "tool_execution_start/a" into frames, each of which remembers its word.
func script(words string) (items []item) {
	for word := range strings.FieldsSeq(words) {
		parts := append(strings.Split(word, "/"), "")
		items = append(items, frameItem(encode(object{"type": parts[0], "word": word, "toolCallId": parts[1], "message": object{"toolCallId": parts[1]}})))
	}
	return items
}

func wordsOf(items []item) string {
	var words []string
	for _, it := range items {
		words = append(words, cmp.Or(text(it.frame, "word"), it.kind))
	}
	return strings.Join(words, " ")
}

func TestTheBacklogIsWhatTheHistoryLacks(t *testing.T) {
	const open = "agent_start turn_start "
	for name, c := range map[string][2]string{
		"an unfinished message": {open + "message_start/1 message_end/1 message_start/2 message_update/2", open + "message_start/2 message_update/2"},
		"parallel tools, of which one has its result": {
			open + "tool_execution_start/a tool_execution_start/b tool_execution_update/b/1 tool_execution_end/a tool_execution_update/b/2 message_start/a message_end/a",
			open + "tool_execution_start/b tool_execution_update/b/2",
		},
		"a nested call of an earlier step": {open + "tool_execution_start/n tool_execution_end/n turn_end turn_start", "agent_start turn_start"},
		"the wait before a retry":          {open + "turn_end agent_end auto_retry_start", "agent_start auto_retry_start"},
		"a compaction with no run":         {"compaction_start", "compaction_start"},
		"a compaction that has ended":      {"compaction_start compaction_end", ""},
		"the newest queue":                 {open + "queue_update/1 queue_update/2", open + "queue_update/2"},
		"a run that has settled":           {open + "message_start message_end turn_end agent_end agent_settled", ""},
	} {
		var b backlog
		for _, it := range script(c[0]) {
			b.add(it)
		}
		if got := wordsOf(b.items()); got != c[1] {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c[1])
		}
	}
}

func TestAMessageThatEntersTheHistoryBeforeItsEndIsNotShownTwice(t *testing.T) {
	for timestamp, want := range map[int]bool{5: true, 4: false} {
		var b backlog
		b.add(frameItem([]byte(`{"type":"message_start","message":{"role":"assistant","content":[],"timestamp":5}}`)))
		history := fmt.Appendf(nil, `{"data":{"messages":[{"role":"assistant","content":[{}],"timestamp":%d}]}}`, timestamp)
		if got := b.dropMessageIfIn(history); got != want || len(b.message) == 0 != want {
			t.Errorf("with a last message of time %d: dropped = %t", timestamp, got)
		}
	}
}

func TestADaemonThatReadsNoHistoryGetsWhatEndedWhileItWasHeld(t *testing.T) {
	var h hold
	for _, it := range script("agent_start turn_start message_start") {
		h.backlog.add(it)
	}
	for _, it := range script("message_update message_end turn_end agent_end agent_settled") {
		h.add(it)
	}
	if got, want := wordsOf(h.items(time.Now())), "agent_start turn_start message_start message_update message_end turn_end agent_end agent_settled"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestADialogIsReissuedWithTheTimeThatIsLeft(t *testing.T) {
	now := time.Now()
	dialog := protocol.Dialog{Frame: []byte(`{"id":"d","timeout":9000}`), Deadline: now.Add(time.Second)}
	if got := string(reissue(dialog, now)); got != `{"id":"d","timeout":1000}` {
		t.Errorf("got %s", got)
	}
	if got := reissue(dialog, dialog.Deadline); got != nil {
		t.Errorf("an expired dialog came back: %s", got)
	}
}

func TestALostRunIsClosedOnceFromWhereverItStood(t *testing.T) {
	const failure = "message_end turn_end agent_end agent_settled"
	for shown, want := range map[string]string{
		"":                                "agent_start turn_start message_start " + failure,
		"agent_start turn_start turn_end": "turn_start message_start " + failure,
		"agent_start turn_start tool_execution_start/a": "tool_execution_end message_start " + failure,
		"agent_start agent_settled":                     "",
	} {
		var written bytes.Buffer
		v := view{out: bufio.NewWriter(io.Discard), owed: true}
		for _, it := range script(shown) {
			v.show(it)
		}
		v.out.Reset(&written)
		for range 2 {
			v.show(item{ended: &protocol.Turn{Outcome: protocol.OutcomeFailed}})
		}
		_ = v.out.Flush()
		got := []string{}
		for line := range bytes.Lines(written.Bytes()) {
			got = append(got, rpc.TypeOf(line))
		}
		if !reflect.DeepEqual(got, strings.Fields(want)) {
			t.Errorf("after %q: got %s, want %s", shown, got, want)
		}
	}
}

func TestATurnThatTheBridgeFailsIsShownAsFailedAndNotAsAborted(t *testing.T) {
	for _, turn := range []protocol.Turn{
		{Outcome: protocol.OutcomeFailed, Reason: protocol.ReasonShutdown},
		{Outcome: protocol.OutcomeFailed, Reason: protocol.ReasonModelSilent},
		{Outcome: protocol.OutcomeAborted, Reason: protocol.ReasonBudgetExceeded},
	} {
		t.Run(string(turn.Reason), func(t *testing.T) { expectShownAsFailed(t, turn) })
	}
}

func TestAWholeAnswerIsShownThoughItsTurnIsBeingStopped(t *testing.T) {
	a := attachment{muted: true}
	answer := []byte(`{"type":"message_end","message":{"role":"assistant","stopReason":"stop"}}`)
	if _, visible := a.itemOf(&protocol.Record{Kind: protocol.KindFrame, Frame: answer}); !visible {
		t.Error("the answer is hidden")
	}
}

func expectShownAsFailed(t *testing.T, turn protocol.Turn) {
	records := []*protocol.Record{{Turn: 1, Event: &protocol.StopRequested{Reason: turn.Reason}}}
	for _, frame := range []string{
		`{"type":"message_end","message":{"role":"assistant","stopReason":"aborted"}}`,
		`{"type":"turn_end"}`, `{"type":"agent_end"}`, `{"type":"agent_settled","aborted":true}`,
	} {
		records = append(records, &protocol.Record{Turn: 1, Kind: protocol.KindFrame, Frame: []byte(frame)})
	}
	records = append(records, &protocol.Record{Event: &protocol.TurnEnded{Turn: turn}})

	var a attachment
	var written bytes.Buffer
	v := view{out: bufio.NewWriter(&written), owed: true, running: true, stepping: true, replying: true}
	for _, record := range records {
		if it, visible := a.itemOf(record); visible {
			v.show(it)
		}
	}
	_ = v.out.Flush()
	frames := slices.Collect(bytes.Lines(written.Bytes()))
	if len(frames) != 4 || text(frames[0], "message.stopReason") != "error" || !bytes.Contains(frames[3], []byte(`"aborted":false`)) {
		t.Errorf("the daemon got:\n%s", &written)
	}
}
