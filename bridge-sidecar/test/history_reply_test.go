package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
	"github.com/pi-operator/pi-operator/test/bridgetest"
)

var withDroppingJournal = []string{"--journal-max-size", "1Mi", "--journal-when-full", string(protocol.WhenFullDropOldest)}

// submit runs a prompt with no writer, whose reading could not keep up with the trimming.
func (c *chat) submit(name, prompt string) *protocol.Turn {
	c.t.Helper()
	before := c.AwaitState("an idle Pi", func(s *protocol.State) bool { return s.Pi.Phase == protocol.PiRunning && !s.IdleSince.IsZero() })
	_, err := c.Client.Submit(bridgetest.Context(c.t), protocol.SubmitRequest{Name: name, Prompt: prompt})
	c.ok(err)
	c.AwaitState("the end of "+name, func(s *protocol.State) bool { return s.EndedTurns > before.EndedTurns && !s.IdleSince.IsZero() })
	turn, err := c.Observer.Submission(bridgetest.Context(c.t), name)
	c.ok(err)
	bridgetest.Equal(c.t, "the outcome of "+name, turn.Outcome, protocol.OutcomeSucceeded)
	return turn
}

func (c *chat) wantTrimmed(cursor protocol.Cursor) {
	c.t.Helper()
	_, err := c.Observer.Attach(bridgetest.Context(c.t), client.AttachOptions{Role: protocol.RoleObserver, After: cursor})
	c.refused(err, protocol.CodeCursorTrimmed, "")
}

func (c *chat) wantReply(turn protocol.TurnNumber, want string) {
	c.t.Helper()
	got, err := c.Observer.Reply(bridgetest.Context(c.t), turn)
	c.ok(err)
	if got != want {
		c.t.Fatalf("the reply of turn %d has %d bytes and starts %.40q, want %d bytes", turn, len(got), got, len(want))
	}
}

func (c *chat) archive() {
	c.t.Helper()
	_, err := c.Client.ArchiveSession(bridgetest.Context(c.t))
	c.ok(err)
	c.AwaitState("the seal", func(s *protocol.State) bool { return s.Sealed })
}

func TestATurnKeepsItsHistoryAndWholeReplyThoughTheJournalDropsItAsItRuns(t *testing.T) {
	t.Parallel()
	const deltas = 12_000
	var long strings.Builder
	for i := range deltas {
		fmt.Fprintf(&long, "w%d ", i)
	}
	prompt := fmt.Sprint("deltas ", deltas, " 0")
	for name, args := range map[string][]string{"with a session file": nil, "with none": {"--no-session"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newChat(t, bridgetest.Options{Pod: true, Fast: true, PiArgs: args, Flags: withDroppingJournal})
			c.Start()
			c.submit("first", "one")
			second := c.submit("second", prompt)
			c.submit("third", "three")
			c.wantTrimmed(second.StartCursor)
			bridgetest.Equal(t, "whether the turn's own reply is cut", second.ReplyTruncated, true)
			c.wantReply(1, "echo: one")
			c.wantReply(2, long.String())
			_, err := c.Observer.Reply(bridgetest.Context(t), 4)
			c.refused(err, protocol.CodeNotFound, "turn 4")

			c.archive()
			c.wantReply(2, long.String())
			c.PiArgs = nil
			child := c.fork(managerclient.ForkQuery{Turn: 3})
			child.wantReply(2, long.String())
			child.wantSeen("one", prompt, "three")
		})
	}
}

func TestATurnThatNoCopyHoldsIsForkedAfterItsRecordsWereAcknowledgedAndTrimmed(t *testing.T) {
	c := startChat(t, bridgetest.Options{Fast: true, PiArgs: []string{"--no-session"}, Flags: []string{"--journal-max-size", "1Mi"}})
	first := c.say("one")
	for range 8 {
		c.Ack()
		c.say("deltas 500 0")
	}
	c.wantTrimmed(first.EndCursor)
	c.wantExported(2, "one", "deltas 500 0")
}

func TestTheNoticesOfACommandAreItsWholeReplyAlsoAfterTrimming(t *testing.T) {
	t.Parallel()
	extension := filepath.Join(t.TempDir(), "report.ts")
	c := newChat(t, bridgetest.Options{Fast: true, PiArgs: []string{"-e", extension}, Flags: withDroppingJournal})
	c.ok(os.WriteFile(extension, []byte(`export default (pi) => pi.registerCommand("report", {
		handler: async (_, ctx) => ["é", "b"].forEach((letter) => ctx.ui.notify(letter.repeat(20000))),
	});`), 0o600))
	c.Start()
	report := c.submit("report", "/report")
	c.submit("filler", "deltas 5000 0")
	c.wantTrimmed(report.EndCursor)
	got, err := c.Observer.SubmissionReply(bridgetest.Context(t), "report")
	c.ok(err)
	if want := strings.Repeat("é", 20000) + "\n" + strings.Repeat("b", 20000); got != want {
		t.Fatalf("the reply has %d bytes, want %d", len(got), len(want))
	}

	_, err = c.Client.Submit(bridgetest.Context(t), protocol.SubmitRequest{Name: "running", Prompt: "hang"})
	c.ok(err)
	_, err = c.Observer.SubmissionReply(bridgetest.Context(t), "running")
	c.refused(err, protocol.CodeTurnNotEnded, "running")
}
