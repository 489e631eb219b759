package test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestTheCursorIsARealEntryWhateverFramesCameLast(t *testing.T) {
	c := startChat(t, bridgetest.Options{Extensions: []string{"ask"}})
	c.say("one")
	c.call(`{"type":"prompt","message":"/ask confirm 1"}`)
	for range 2 {
		state := c.restart(c.Stop)
		c.wantStatus(state, protocol.HistoryInSync)
		if want := c.entryOf("echo: one"); state.History.Cursor != want {
			t.Fatalf("the cursor is %q, want %q", state.History.Cursor, want)
		}
	}
	for _, record := range c.journal() {
		if strings.Contains(string(record.Frame), "Entry not found") {
			t.Fatalf("Pi answered %s", record.Frame)
		}
	}
	c.wantSeen("one")
}

func TestARejectedCursorIsRecoveredWithNothingResetOrReplayed(t *testing.T) {
	c := startChat(t, bridgetest.Options{})
	c.say("one")
	conversation := c.State().Conversation.ID
	state := c.restart(func() {
		c.Stop()
		c.plantCursor("7b0e6f0c-an-event-id")
	})
	c.wantStatus(state, protocol.HistoryRecovered)
	if state.History.Cursor != c.entryOf("echo: one") || state.Conversation.ID != conversation || len(c.Model.Requests()) != 1 {
		t.Fatalf("the history is %+v, in %+v, after %d requests", state.History, state.Conversation, len(c.Model.Requests()))
	}
	c.wantStatus(c.restart(c.Stop), protocol.HistoryInSync)
	c.wantSeen("one")
}

func TestARevertOutlastsThePodThoughAnotherFileIsNewer(t *testing.T) {
	c := startChat(t, bridgetest.Options{Pod: true})
	c.say("one", "two", "three")
	abandoned := c.State().Conversation.File
	revert := &protocol.Revert{Key: client.NewKey(), Turn: 1}
	c.Send(revert)
	c.restart(func() {
		c.KillAll()
		c.ok(os.Chtimes(abandoned, time.Time{}, time.Now().Add(time.Hour)))
	})
	c.wantSeen("one")
	if !c.Send(revert).Duplicate {
		t.Fatal("the revert was taken a second time")
	}
	c.wantSeen("one", "probe")
	_ = c.Refused(&protocol.Revert{Key: revert.Key, Turn: 2}, protocol.CodeKeyReused)
	c.revert(3)
	c.wantSeen("one", "two", "three")
	c.revert(0)
	c.wantSeen()
}

func TestWhatAToolDoesToTheSessionFileIsMendedAndReported(t *testing.T) {
	for name, command := range map[string]string{
		"deleted":               `rm "$PI_SESSION_FILE"`,
		"emptied":               `: > "$PI_SESSION_FILE"`,
		"damaged in the middle": `sed -i '5s/^./x/' "$PI_SESSION_FILE"`,
	} {
		t.Run(name, func(t *testing.T) {
			c := startChat(t, bridgetest.Options{Pod: true})
			c.say("one", "bash "+command, "three")
			c.wantStatus(c.restart(c.Stop), protocol.HistoryRebuilt)
			if len(bridgetest.Events[*protocol.HistoryRepaired](c.journal())) == 0 {
				t.Fatal("the journal reports no repair")
			}
			var roles []string
			for _, message := range c.probe() {
				roles = append(roles, message.Role)
			}
			if got := strings.Join(roles, " "); got != "user assistant user assistant tool assistant user assistant user" {
				t.Fatalf("the model was sent %s", got)
			}
			c.wantExported(3, "one", "bash "+command, "three")
		})
	}
}

func TestASessionFileThatIsCutMidRecordLosesNoTurn(t *testing.T) {
	c := startChat(t, bridgetest.Options{})
	c.say("one", "two")
	file, size := c.State().Conversation.File, len(c.sessionFile())
	c.wantStatus(c.restart(func() {
		c.KillAll()
		c.ok(os.Truncate(file, int64(size-700)))
	}), protocol.HistoryRebuilt)
	c.wantSeen("one", "two")
}

func TestPisOwnChangesOfConversationAreFollowedWithTheirLineage(t *testing.T) {
	c := startChat(t, bridgetest.Options{})
	c.say("one")
	second := c.say("two")
	original := c.State().Conversation
	c.call(`{"type":"fork","entryId":%q}`, second.Entries.First)
	forked := c.say("forked")
	c.call(`{"type":"clone"}`)
	cloned := c.say("cloned")
	c.call(`{"type":"switch_session","sessionPath":%q}`, original.File)
	back := c.say("back")
	if forked.Parent != 1 || cloned.Parent != 3 || back.Parent != 2 {
		t.Fatalf("the turns continue %d, %d and %d", forked.Parent, cloned.Parent, back.Parent)
	}
	page, err := c.Observer.Conversations(bridgetest.Context(t), "", 0)
	c.ok(err)
	if all := page.Conversations; len(all) != 3 || all[1].ParentID != original.ID || all[2].ParentID != all[1].ID {
		t.Fatalf("the conversations are %+v", all)
	}
	c.wantExported(back.Number, "one", "two", "back")
	c.revert(cloned.Number)
	c.wantSeen("one", "forked", "cloned")
}

func TestTurnsThatRanWhileTheBridgeWasDownAreAnchoredInTheirOwnFiles(t *testing.T) {
	c := startChat(t, bridgetest.Options{Pod: true, Extensions: []string{"history"}})
	c.Send(client.Prompt("gate down 0"))
	c.AwaitGate("down")
	c.Send(client.Prompt("/fresh in a new file"))
	c.AwaitFrame("extension_ui_request")
	c.KillBridge()
	c.Model.Release("down")
	bridgetest.Eventually(t, "the turn in the new file", func() bool { return len(c.Model.Requests()) == 2 })
	c.StartBridge()
	if last := c.awaitTurn(2); last.Entries.Rebuilt || last.Entries.First != c.entryOf("in a new file") || last.Parent != 0 {
		t.Fatalf("the turn is %+v, with the entries %+v", last, last.Entries)
	}
	c.wantExported(1, "gate down 0")
	c.wantExported(2, "in a new file")
	c.restart(c.KillAll)
	c.wantSeen("in a new file")
}
