package history_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
)

func TestTurnsAreAnchoredByTheirMessagesWhileTheFileIsFarAhead(t *testing.T) {
	r := newRig(t)
	r.pi.say("system", "rules")
	prompt := r.pi.say("user", "one")
	r.pi.say("assistant", "re one")
	runs := []history.Run{r.pi.end()}
	for _, reply := range []string{"a", "b"} {
		r.pi.trigger("same")
		r.pi.say("assistant", reply)
		runs = append(runs, r.pi.end())
	}
	wantEqual(t, "the running turn's entry", must(r.Locate(runs[0])).Entries.First, prompt)
	r.wantFork(r.settle(runs[0]).Entries, "rules", "one", "re one")
	r.wantFork(r.settle(runs[1]).Entries, "rules", "one", "re one", "same", "a")
	r.wantFork(r.settle(runs[2]).Entries, "rules", "one", "re one", "same", "a", "same", "b")
	if !bytes.HasSuffix(must(os.ReadFile(r.pi.File)), bytes.SplitAfterN(r.export(r.head), []byte("\n"), 2)[1]) {
		t.Fatal("the copy's lines are not Pi's, byte for byte")
	}
}

func TestATurnOwnsItsTrailingEntriesButNotThoseAfterItsEnd(t *testing.T) {
	r := newRig(t)
	kept := r.pi.say("user", "one")
	r.pi.say("assistant", "re one")
	r.pi.note()
	r.pi.compact("inside", kept)
	r.pi.entry("label", `"label":"set by a hook"`)
	run := r.pi.end()
	r.pi.entry("label", `"label":"set later"`)
	r.pi.compact("by hand", kept)
	r.wantFork(r.settle(run).Entries, "one", "re one", "inside", "set by a hook")
}

func TestATurnWithNoEntriesTakesItsPredecessorsAnchor(t *testing.T) {
	r := newRig(t)
	before := r.settle(r.pi.turn("one")).Entries
	run := r.pi.end()
	run.Interrupted = true
	wantEqual(t, "the anchor", r.settle(run).Entries, protocol.TurnEntries{ConversationID: "first", Last: before.Last})
}

func TestEntriesWhoseFramesDiedWithPiBelongToTheTurn(t *testing.T) {
	r := newRig(t)
	r.settle(r.pi.turn("one"))
	prompt := r.pi.say("user", "two")
	r.pi.announced = nil
	run := r.pi.end()
	run.Interrupted = true
	wantEqual(t, "the anchor", r.settle(run).Entries, protocol.TurnEntries{ConversationID: "first", First: prompt, Last: prompt})
}

func TestATurnIsFoundInAFileThatTheBridgeHasNotHeardOf(t *testing.T) {
	r := newRig(t)
	r.settle(r.pi.turn("one"))
	known := r.pi.Conversation
	r.pi.start(r.dir, "bystander")
	r.pi.turn("two")
	r.pi.start(r.dir, "second")
	run := r.pi.turn("two")
	run.Conversation = known
	anchor := r.settle(run)
	wantEqual(t, "the conversation", anchor.Conversation, r.pi.Conversation)
	wantEqual(t, "rebuilt", anchor.Entries.Rebuilt, false)
	r.wantFork(anchor.Entries, "two", "re two")
	wantEqual(t, "a copy of the bystander", r.Has(protocol.Conversation{ID: "bystander"}), false)
}

func TestEntriesSurviveTheDeletionOfTheirFileAsTheyAre(t *testing.T) {
	r := newRig(t)
	r.settle(r.pi.turn("one"))
	r.pi.say("user", "two")
	r.pi.say("assistant", "rm")
	check(os.Remove(r.pi.File))
	r.pi.say("toolResult", "gone")
	anchor := r.settle(r.pi.end())
	wantEqual(t, "the repair", anchor.Repair, "")
	r.wantFork(anchor.Entries, "one", "re one", "two", "rm", "gone")
}

func TestLostEntriesAreRebuiltAndLaterTurnsStillFork(t *testing.T) {
	for name, lossAfter := range map[string]int{"the prompt": 1, "the start": 2, "the middle": 3, "the whole turn": 5} {
		for _, lagging := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				r := newRig(t)
				r.settle(r.pi.turn("one"))
				steps := []func(){
					func() { r.pi.say("user", "two") }, func() { r.pi.say("assistant", "call") }, r.pi.note,
					func() { r.pi.trigger("nudge") }, func() { r.pi.say("assistant", "re two") },
				}
				for i, step := range steps {
					if step(); i+1 == lossAfter {
						check(os.Truncate(r.pi.File, 0))
					}
				}
				second := r.pi.end()
				var third history.Run
				if lagging {
					third = r.pi.turn("three")
				}
				anchor := r.settle(second)
				wantEqual(t, "rebuilt", anchor.Entries.Rebuilt, true)
				wantContains(t, anchor.Repair, "rebuilt from the journal")
				r.wantFork(anchor.Entries, "one", "re one", "two", "call", "nudge", "re two")
				if !lagging {
					third = r.pi.turn("three")
				}
				all := []string{"one", "re one", "two", "call", "nudge", "re two", "three", "re three"}
				later := r.settle(third).Entries
				wantEqual(t, "the later turn's last entry", later.Last, protocol.EntryID(r.pi.leaf))
				r.wantFork(later, all...)
				wantDialogue(t, must(os.ReadFile(must(r.Prepare(r.pi.Conversation)).File)), all...)
			})
		}
	}
}

func TestSettlingAgainAfterACrashRebuildsNothingTwice(t *testing.T) {
	r := newRig(t)
	run := r.pi.turn("one")
	check(os.Remove(r.pi.File))
	first := must(r.Settle(run))
	r.reopen(r.disk.PowerCycle())
	wantEqual(t, "the second anchor", must(r.Settle(run)), first)
	r.wantFork(first.Entries, "one", "re one")
}

func TestACompactionThatKeepsALostEntryKeepsItsReplacement(t *testing.T) {
	r := newRig(t)
	r.settle(r.pi.turn("one"))
	lost := r.pi.say("user", "two")
	r.pi.say("assistant", "re two")
	check(os.Truncate(r.pi.File, 0))
	rebuilt := r.settle(r.pi.end()).Entries
	r.pi.say("user", "three")
	r.pi.compact("summary", lost)
	wantContains(t, string(r.export(r.settle(r.pi.end()).Entries)), `"firstKeptEntryId":"`+string(rebuilt.First)+`"`)
}

func TestATurnThatNoFileHoldsStaysOutOfTheConversationThatWentOn(t *testing.T) {
	r := newRig(t)
	r.settle(r.pi.turn("one"))
	known, leaf := r.pi.Conversation, r.pi.leaf
	r.pi.File = filepath.Join(t.TempDir(), "elsewhere.jsonl")
	astray := r.pi.turn("astray")
	astray.Conversation, r.pi.Conversation, r.pi.leaf = known, known, leaf
	r.pi.turn("two")
	anchor := r.settle(astray)
	wantContains(t, anchor.Repair, "rebuilt from the journal")
	r.wantFork(anchor.Entries, "one", "re one", "astray", "re astray")
	wantEqual(t, "the repair of the conversation", must(r.Prepare(known)).Repair, "")
}

func TestOnAFullVolumeATurnGetsItsRealIDsAndIsCopiedLater(t *testing.T) {
	r := newRig(t)
	r.settle(r.pi.turn("one"))
	r.disk.SetCapacity(r.disk.Used())
	anchor, err := r.Settle(r.pi.turn("two"))
	wantEqual(t, "a full volume", disk.IsFull(err), true)
	wantEqual(t, "the last entry", anchor.Entries.Last, protocol.EntryID(r.pi.leaf))
	r.disk.SetCapacity(-1)
	check(r.Sync(r.pi.Conversation))
	r.wantFork(anchor.Entries, "one", "re one", "two", "re two")
}

func TestAnEntryOfManyMegabytesIsCopiedWhole(t *testing.T) {
	r := newRig(t)
	text := strings.Repeat("é\"\n", 1<<18)
	anchor := r.settle(r.pi.turn(text))
	wantEqual(t, "rebuilt", anchor.Entries.Rebuilt, false)
	r.wantFork(anchor.Entries, text, "re "+text)
}
