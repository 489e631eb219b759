package test

import (
	"errors"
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

// blockCopy makes writes to the bridge's copy of the first conversation fail, until undo.
func (c *chat) blockCopy() (undo func()) {
	c.t.Helper()
	data := filepath.Join(filepath.Dir(c.JournalDir()), "history", "000001.jsonl")
	c.ok(errors.Join(os.Rename(data, data+".aside"), os.Mkdir(data, 0o700)))
	return func() {
		c.t.Helper()
		c.ok(errors.Join(os.Remove(data), os.Rename(data+".aside", data)))
		c.AwaitState("the copy to catch up", func(s *protocol.State) bool { return s.History.Status != protocol.HistoryFailed })
	}
}

func TestACopyThatCannotBeWrittenStopsNoTurnAndIsMendedLater(t *testing.T) {
	c := startChat(t, bridgetest.Options{})
	c.say("one")
	undo := c.blockCopy()
	second := c.say("two")
	if history := c.State().History; history.Status != protocol.HistoryFailed || second.Entries.Last != c.entryOf("echo: two") {
		t.Fatalf("the history is %+v, and the turn's entries %+v", history, second.Entries)
	}
	undo()
	c.wantExported(2, "one", "two")

	// This time Pi's file goes too, so only the journal has the turns.
	undo = c.blockCopy()
	c.say("three", "four")
	c.ok(os.Truncate(c.State().Conversation.File, 0))
	undo()
	c.wantStatus(c.restart(c.KillAll), protocol.HistoryRebuilt)
	c.wantSeen("one", "two", "three", "four")
	if !c.awaitTurn(3).Entries.Rebuilt || len(bridgetest.Events[*protocol.HistoryRepaired](c.journal())) == 0 {
		t.Fatal("the turns were rebuilt in silence")
	}
}

func TestATurnThatPiNeverSavedIsForkedFromTheJournal(t *testing.T) {
	c := startChat(t, bridgetest.Options{PiArgs: []string{"--no-session"}})
	c.say("one", "bash echo two", "three")
	_ = c.Refused(&protocol.Revert{Key: client.NewKey(), Turn: 1}, protocol.CodeBadRequest)
	c.PiArgs = nil
	child := c.fork(managerclient.ForkQuery{Turn: 2})
	child.wantSeen("one", "bash echo two")
	child.wantExported(1, "one")
}

func TestATurnAfterAMoveInTheTreeContinuesTheTurnThatItLiesUnder(t *testing.T) {
	c := startChat(t, bridgetest.Options{Extensions: []string{"misc"}})
	first := c.say("one")
	c.say("two")
	c.call(`{"type":"prompt","message":"/goto %s"}`, first.Entries.Last)
	if third := c.say("three"); third.Parent != 1 || c.State().History.Counts.BranchPoints != 1 {
		t.Fatalf("the turn continues turn %d, and the counts are %+v", third.Parent, c.State().History.Counts)
	}
	c.wantExported(2, "one", "two")
	c.wantExported(3, "one", "three")
}

func TestAFileThatGoesBetweenTheCheckAndPisStartIsNoSilentBlankStart(t *testing.T) {
	c := startChat(t, bridgetest.Options{Pod: true})
	c.say("one")
	// Setup steps run at this point too.
	wrapper := filepath.Join(t.TempDir(), "pi")
	script := fmt.Sprintf("#!/bin/sh\nrm -f %q\nexec %q \"$@\"\n", c.State().Conversation.File, c.PiCommand()[0])
	c.ok(os.WriteFile(wrapper, []byte(script), 0o700))
	c.Command = wrapper
	state := c.restart(c.Stop)
	if state.Pi.Resumed || state.History.Status != protocol.HistoryFailed || !strings.Contains(state.History.Message, "revert to turn 1") {
		t.Fatalf("resumed is %v, and the history %+v", state.Pi.Resumed, state.History)
	}
	c.revert(1)
	c.wantSeen("one")
}
