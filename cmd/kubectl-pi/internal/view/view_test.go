package view

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
)

func plain(lines []terminal.Text) (texts []string) {
	for _, line := range lines {
		texts = append(texts, terminal.Clean(string(line)))
	}
	return texts
}

func TestTheTreeKeepsTheWayToTheHeadOnTheLeft(t *testing.T) {
	for name, c := range map[string]struct {
		parents []protocol.TurnNumber
		head    protocol.TurnNumber
		want    string
	}{
		"a line":                   {[]protocol.TurnNumber{0, 1}, 2, "✓ 1|✓ 2 ◀ head"},
		"just reverted":            {[]protocol.TurnNumber{0, 1, 2}, 1, "✓ 1 ◀ head|├─✓ 2|│ ✓ 3"},
		"reverted to nothing":      {[]protocol.TurnNumber{0, 0}, 2, "○ 0|├─✓ 1|✓ 2 ◀ head"},
		"back on an older branch":  {[]protocol.TurnNumber{0, 1, 1, 2}, 4, "✓ 1|├─✓ 3|✓ 2|✓ 4 ◀ head"},
		"a branch of a branch":     {[]protocol.TurnNumber{0, 1, 2, 2, 1}, 5, "✓ 1|├─✓ 2|│ ├─✓ 3|│ ✓ 4|✓ 5 ◀ head"},
		"a parent that is no turn": {[]protocol.TurnNumber{1, 1}, 2, "✓ 1|✓ 2 ◀ head"},
	} {
		var turns []protocol.Turn
		for i, parent := range c.parents {
			turns = append(turns, protocol.Turn{Number: protocol.TurnNumber(i + 1), Parent: parent, Outcome: protocol.OutcomeSucceeded})
		}
		var drawn []string
		for _, line := range plain(Tree(turns, c.head, 80))[1:] {
			cell, _, _ := strings.Cut(line, "  ")
			drawn = append(drawn, cell)
		}
		if got := strings.Join(drawn, "|"); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestATranscriptFollowsTheActiveBranchAndKeepsOutputInItsFence(t *testing.T) {
	got, err := Transcript(strings.NewReader(`{"type":"session","id":"s"}
{"type":"message","id":"a","parentId":"c","message":{"role":"user","content":"kept"}}
{"type":"message","id":"b","parentId":"a","message":{"role":"user","content":"left behind"}}
{"type":"message","id":"c","parentId":"a","message":{"role":"toolResult","toolName":"read","content":[{"type":"text","text":"` + "``\\u0007`" + `"}]}}
`))
	if want := "## User\n\nkept\n\n**read** gave:\n\n````\n```\n````\n"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestAQuestionShowsAllThatTheBridgeShortened(t *testing.T) {
	long := strings.Repeat("x", 300)
	frame := []byte(`{"id":"d","title":"Run?","message":"echo ` + long + `; rm -r data","options":["` + long + `"]}`)
	dialog := FullDialog(protocol.Dialog{ID: "d", Method: "select", Message: "echo", Options: []string{"x"}}, frame)
	if shown := strings.Join(plain(Question(dialog, time.Now(), 1000)), "\n"); !strings.Contains(shown, "rm -r data") {
		t.Errorf("got %s", shown)
	}
	if answer, err := ParseAnswer(dialog, "1"); err != nil || *answer.Value != long {
		t.Errorf("got %+v, %v", answer, err)
	}
}

func TestTheStatusOfASessionAtRestComesFromItsResource(t *testing.T) {
	session := &v1alpha1.PiSession{ObjectMeta: metav1.ObjectMeta{Name: "review", Namespace: "team"}, Status: v1alpha1.PiSessionStatus{
		Phase: v1alpha1.PhaseClosed, Bridge: v1alpha1.BridgeStatus{ID: "b"}, Pi: v1alpha1.PiStatus{Version: "1.10.0", Restarts: 2},
		Writer: v1alpha1.WriterStatus{Client: "paseo", Generation: 3}, LastTurnNumber: 5, HeadTurnNumber: 4,
		Journal: v1alpha1.JournalStatus{SizeBytes: 3 << 19}, Conversation: v1alpha1.ConversationStatus{Model: "a/b", Entries: 12},
		Usage: v1alpha1.Usage{InputTokens: 900, OutputTokens: 100, Cost: "1.25"},
		Conditions: []metav1.Condition{
			{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonClosed},
			{Type: v1alpha1.ConditionHistorySynced, Status: metav1.ConditionTrue, Reason: "Synced"},
		},
	}}
	status := Status{Name: session.Name, Phase: PhaseOf(session, nil), Session: session}
	want := `Session    review in team
Phase      Closed
Writer     none; paseo left (generation 3)
Turn       none active; 5 so far, and the next continues from turn 4
Model      a/b
Pi         1.10.0, stopped, lost 2 times
History    Synced, 12 entries
Journal    1.5 MiB
Spend      $1.25 for 1000 tokens`
	if got := strings.Join(plain(status.Lines("", time.Now(), 80)), "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAChoiceThatIsANumberIsNeverTakenForAnothersPlace(t *testing.T) {
	for _, c := range []struct{ options, answer, want, shown string }{
		{"1 2 4 8", "4", "4", "  - 8"},
		{"1 2 4 8", "3", "", "  - 8"},
		{"red green", "2", "green", "  2. green"},
		{"80 443", "2", "443", "  2. 443"},
		{"80 443", "80", "80", "  2. 443"},
	} {
		dialog, got := protocol.Dialog{Method: "select", Options: strings.Fields(c.options)}, ""
		if answer, err := ParseAnswer(dialog, c.answer); err == nil {
			got = *answer.Value
		}
		if lines := plain(Question(dialog, time.Time{}, 80)); got != c.want || lines[len(lines)-1] != c.shown {
			t.Errorf("%s among %s: got %q, want %q, from %q", c.answer, c.options, got, c.want, lines)
		}
	}
}

func TestADialogsIDStaysOneWordOfTheCommandThatAnswersIt(t *testing.T) {
	status := Status{Bridge: &protocol.State{Dialogs: []protocol.Dialog{{ID: "a"}, {ID: "it's; $(id)"}}}}
	got := strings.Join(plain(status.Lines("answer", time.Time{}, 80)), "\n")
	if !strings.Contains(got, "answer --dialog a TEXT") || !strings.Contains(got, `answer --dialog 'it'\''s; $(id)' TEXT`) {
		t.Errorf("got:\n%s", got)
	}
}
