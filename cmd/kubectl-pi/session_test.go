package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestAScriptGetsTheAnswerAloneAndTheOutcomeAsTheExitCode(t *testing.T) {
	u, b := userOf(t, bridgetest.Options{Extensions: []string{"ask"}})

	stdout, stderr := u.pipe(0, "bash echo hi\n", "prompt")
	bridgetest.Equal(t, "the answer", stdout, "tool said: hi\n")
	bridgetest.Mentions(t, stderr, "▸ bash echo hi\n  │ hi\n", "✓ Turn 1 succeeded")
	bridgetest.Mentions(t, u.fail(3, "prompt", "fail 400"), "ModelError", "mock failure 400")
	bridgetest.Mentions(t, u.fail(4, "prompt", "--turn-timeout", "100ms", "hang"), "TimedOut")

	for range 2 {
		stdout, _ = u.pipe(0, "the diff\n", "prompt", "--name", "once", "-o", "json", "Review:", "-")
		bridgetest.Equal(t, "the turn", gjson.Get(stdout, "[number,outcome,reply]").Raw, `[4,"Succeeded","echo: Review:\n\nthe diff"]`)
	}
	bridgetest.Mentions(t, u.fail(1, "prompt", "--name", "once", "another"), "choose a new name")

	name := strings.TrimSpace(u.run("prompt", "--wait=false", "ask select"))
	b.AwaitState("a dialog", func(s *protocol.State) bool { return len(s.Dialogs) > 0 })
	bridgetest.Mentions(t, u.run("status"), "WaitingForInput", "red / green", "kubectl pi answer --dir "+b.Dir+" 1-2")
	bridgetest.Mentions(t, u.fail(2, "answer", "blue"), "2. green")
	u.run("answer", "green")
	bridgetest.Mentions(t, u.run("watch", "--turn", name), "> ask select", `answer: "green"`, "Turn 5 succeeded")
	bridgetest.Mentions(t, u.fail(1, "answer", "yes"), "no dialog is open")

	u.run("prompt", "--wait=false", "gate stop 1")
	b.AwaitGate("stop")
	bridgetest.Mentions(t, u.run("abort"), "turn 6 aborted")
	stdout, _ = u.pipe(4, "", "watch", "--turn", "last", "--raw")
	var records []*protocol.Record
	for line := range strings.Lines(stdout) {
		message, err := protocol.Unmarshal([]byte(line))
		bridgetest.Must(t, err)
		records = append(records, message.(*protocol.Record))
	}
	b.SameRecords(records)
	bridgetest.Ended(t, &records[len(records)-1].Event.(*protocol.TurnEnded).Turn, protocol.OutcomeAborted, protocol.ReasonAborted)

	bridgetest.Mentions(t, u.run("tools"), "bash  1      0")
	bridgetest.Mentions(t, u.run("commands"), "/ask", "Open a dialog")

	bridgetest.Mentions(t, u.fail(4, "prompt", "--turn-budget-tokens", "1", "bash true"), "BudgetExceeded", "of its 1 tokens")
	bridgetest.Mentions(t, u.fail(1, "prompt", "--turn-budget-cost", "1", "hello"), "no price")
}

func TestHistoryIsBranchedCarriedAndSealed(t *testing.T) {
	u, _ := userOf(t, bridgetest.Options{})
	other := bridgetest.Start(t, bridgetest.Options{})
	u.run("prompt", "one")
	u.run("prompt", "two")
	u.run("revert", "--turn", "1")
	u.run("prompt", "three")
	bridgetest.Mentions(t, u.run("timeline"), "\n✓ 1 ", "\n├─✓ 2 ", "\n✓ 3 ◀ head")
	bridgetest.Equal(t, "the newest entry", gjson.Get(u.run("timeline", "--entries", "--limit", "1", "-o", "json"), "items.#.detail|@ugly").Raw, `["echo: three"]`)

	u.run("fork", other.Dir, "--turn", "2")
	fork := &user{t: t, dir: other.Dir}
	bridgetest.Equal(t, "the fork", fork.run("export", "-o", "markdown"), "## User\n\none\n\n## Pi\n\necho: one\n\n## User\n\ntwo\n\n## Pi\n\necho: two\n")

	u.run("close")
	bridgetest.Mentions(t, u.fail(1, "prompt", "four"), "is closed", "kubectl pi open --dir")
	u.run("open")
	bridgetest.Mentions(t, u.run("status"), "Idle", "resumed its conversation")
	u.run("archive", "--yes")
	bridgetest.Mentions(t, u.fail(1, "open"), "is archived", "kubectl pi fork")
	bridgetest.Mentions(t, u.run("watch", "--turn", "2"), "echo: two")

	file := filepath.Join(t.TempDir(), "session.jsonl")
	u.run("export", file)
	bridgetest.Mentions(t, u.fail(1, "export", file, "--turn", "1"), "exists")
	saved, err := os.ReadFile(file)
	bridgetest.Must(t, err)
	bridgetest.Mentions(t, string(saved), "echo: three")
	bridgetest.Equal(t, "the export", u.run("export"), string(saved))
	bridgetest.Mentions(t, fork.fail(1, "import", file), string(protocol.CodeNotEmpty))
}

func TestATurnThatLeftTheJournalStillGivesItsReplyAndOutcome(t *testing.T) {
	u, b := userOf(t, bridgetest.Options{Flags: []string{"--journal-max-size", "1Mi", "--journal-when-full", "DropOldest"}})
	u.run("prompt", "--wait=false", "deltas 6000 0")
	b.AwaitState("the turn's end", func(s *protocol.State) bool { return s.EndedTurns == 1 })
	stdout, stderr := u.pipe(0, "", "watch", "--turn", "1")
	bridgetest.Mentions(t, stderr, "no longer holds the turn")
	bridgetest.Mentions(t, stdout, "w0 w1 ", "w5999", "Turn 1 succeeded")
	bridgetest.Mentions(t, u.run("reply"), "w0 w1 ", "w5999")
}

func TestALongReplyIsGivenWhole(t *testing.T) {
	u, _ := userOf(t, bridgetest.Options{})
	var whole strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&whole, "w%d ", i)
	}
	expectWhole := func(turn string) {
		t.Helper()
		bridgetest.Equal(t, "the reply", gjson.Get(turn, "reply").Str, whole.String())
		bridgetest.Equal(t, "replyTruncated", gjson.Get(turn, "replyTruncated").Bool(), false)
	}
	expectWhole(u.run("prompt", "--name", "long", "-o", "json", "deltas 5000 0"))
	u.fail(3, "prompt", "fail 400")
	bridgetest.Mentions(t, u.fail(3, "reply"), "Turn 2 failed")

	u.run("revert", "--turn", "0")
	u.run("archive", "--yes")
	expectWhole(u.run("reply", "--turn", "long", "-o", "json"))
	bridgetest.Equal(t, "the text", u.run("reply", "--turn", "1"), whole.String()+"\n")
	bridgetest.Mentions(t, u.fail(1, "reply", "--turn", "9"), "not_found")
}

func TestInputFromAFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	u, b := userOf(t, bridgetest.Options{Extensions: []string{"ask"}})
	for _, text := range []string{"\ufeffhé\r\n", "\xff\xfeh\x00\xe9\x00\r\x00\n\x00"} {
		stdout, _ := u.pipe(0, text, "prompt", "-o", "json")
		bridgetest.Equal(t, "the reply", gjson.Get(stdout, "reply").Str, "echo: hé")
	}

	name := strings.TrimSpace(u.run("prompt", "--wait=false", "ask input"))
	b.AwaitState("a dialog", func(s *protocol.State) bool { return len(s.Dialogs) > 0 })
	_, stderr := u.pipe(1, "gr\xfcn\n", "answer", "-")
	bridgetest.Mentions(t, stderr, "not UTF-8")
	u.pipe(0, "\ufeffgreen\r\n", "answer", "-")
	bridgetest.Mentions(t, u.run("watch", "--turn", name), `answer: "green"`)
}

func TestATurnThatIsNamedByANumberIsNotTakenForThatTurn(t *testing.T) {
	u, b := userOf(t, bridgetest.Options{})
	u.run("prompt", "first")
	name := strings.TrimSpace(u.run("prompt", "--wait=false", "--name", "1", "gate build 1"))
	b.AwaitGate("build")
	bridgetest.Mentions(t, u.run("abort", "--turn", "last"), "turn 2 aborted")
	stdout, _ := u.pipe(4, "", "watch", "--turn", name)
	bridgetest.Mentions(t, stdout, "Turn 2 was aborted")
}
