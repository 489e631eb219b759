package test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
	"github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestAKilledTurnHasItsEntryAndBlocksNeitherForkNorRevert(t *testing.T) {
	c := startChat(t, bridgetest.Options{Pod: true})
	c.say("one")
	c.Send(client.Prompt("hang"))
	running := c.AwaitState("the running turn's entry", func(s *protocol.State) bool {
		return s.ActiveTurn != nil && s.ActiveTurn.Entries != nil
	}).ActiveTurn
	_, err := c.Manager.Fork(bridgetest.Context(t), managerclient.ForkQuery{Turn: 2})
	c.refused(err, protocol.CodeTurnNotEnded, "turn 2")
	_, err = c.Manager.Fork(bridgetest.Context(t), managerclient.ForkQuery{Turn: 3})
	c.refused(err, protocol.CodeNotFound, "turn 3")
	_ = c.Refused(&protocol.Revert{Key: client.NewKey(), Turn: 1}, protocol.CodeBusy)

	c.KillPi()
	killed := c.awaitTurn(2)
	if want := c.entryOf("hang"); running.Entries.First != want || killed.Entries.First != want || killed.Entries.Rebuilt {
		t.Fatalf("the entries were %+v and then %+v, want %s", running.Entries, killed.Entries, want)
	}
	c.fork(managerclient.ForkQuery{Turn: 1}).wantSeen("one")
	c.revert(1)
	c.wantSeen("one")
	c.wantExported(2, "one", "hang")
}

func TestAForkLeavesOutTheWakesAndFilesThatCameAfterItsTurn(t *testing.T) {
	c := startChat(t, bridgetest.Options{Pod: true, Extensions: []string{"wake", "history"}})
	c.say("1", "2", "3", "4", "relay")
	c.awaitTurn(6)
	c.wake("custom", "custom wake")
	c.wake("user", "user wake")
	c.restart(c.KillAll)
	c.call(`{"type":"new_session"}`)
	if first := c.say("elsewhere"); first.Parent != 0 {
		t.Fatalf("the first turn of a new conversation continues turn %d", first.Parent)
	}
	c.restart(c.Stop)
	c.wantSeen("elsewhere")

	child := c.fork(managerclient.ForkQuery{Turn: 5})
	child.wantSeen("1", "2", "3", "4", "relay")
	bridgetest.Equal(t, "the fork's spend", child.State().Spend.Tokens, callTokens)
	c.wantExported(6, "1", "2", "3", "4", "relay", "relayed")
	c.wantExported(7, "1", "2", "3", "4", "relay", "relayed", "custom wake")
	if own, inherited := child.awaitTurn(6), child.awaitTurn(3); own.Parent != 5 || own.Inherited || !inherited.Inherited {
		t.Fatalf("the fork's own turn is %+v, and an inherited one %+v", own, inherited)
	}
	child.fork(managerclient.ForkQuery{Turn: 3}).wantSeen("1", "2", "3")
}

func TestAForkSendsTheModelWhatItsParentDidAtTheCut(t *testing.T) {
	c := startChat(t, bridgetest.Options{Pod: true, Extensions: []string{"history"}})
	c.say("bash echo first")
	c.call(`{"type":"prompt","message":"/label %s start"}`, c.say("two").Entries.First)
	c.call(`{"type":"compact"}`)
	cut := c.say("bash echo second").Number
	want := c.probe()
	file := c.sessionFile()

	child := c.fork(managerclient.ForkQuery{Turn: cut})
	if got := child.probe(); !reflect.DeepEqual(got, want) || !strings.Contains(got[0].Text, "<summary>") {
		t.Fatalf("the fork sent\n%+v\nand its parent\n%+v", got, want)
	}
	if !strings.Contains(child.sessionFile(), `"label":"start"`) || c.sessionFile() != file {
		t.Fatal("the label is lost, or the parent's file has changed")
	}
	child.revert(2)
	child.wantSeen("bash echo first", "two")
}

func TestAPermissionExtensionStillAsksAfterAResumeAndInAFork(t *testing.T) {
	c := startChat(t, bridgetest.Options{Pod: true, Extensions: []string{"misc"}})
	c.say("one")
	c.restart(c.KillAll)
	for _, session := range []*chat{c, c.fork(managerclient.ForkQuery{})} {
		session.Send(client.Prompt("bash touch guarded"))
		dialog := bridgetest.AwaitEvent[*protocol.DialogOpened](session.Peer)
		session.Send(client.Answer(protocol.Answer{DialogID: dialog.ID, Confirmed: new(false)}))
		reply := session.AwaitTurn().Reply
		if _, err := os.Stat(filepath.Join(session.Workspace, "guarded")); err == nil || !strings.Contains(reply, "refused") {
			t.Fatalf("the tool was not stopped; the reply is %q", reply)
		}
	}
}

func TestAnArchiveIsReadAndForkedWithItsWorkspaceAndNeverWritten(t *testing.T) {
	c := startChat(t, bridgetest.Options{Pod: true, Extensions: []string{"wake"}})
	const prompt = "bash echo kept > note; ln -s /etc/hostname link"
	c.say(prompt)
	c.call(`{"type":"set_session_name","name":"Review"}`)
	ctx := bridgetest.Context(t)
	_, err := c.Client.ArchiveSession(ctx)
	c.ok(err)
	c.AwaitState("the seal", func(s *protocol.State) bool { return s.Sealed })
	c.Stop()
	c.Start()

	info, err := c.Observer.Info(ctx, "")
	c.ok(err)
	timeline, err := c.Observer.Timeline(ctx, client.TimelineQuery{Limit: 2})
	c.ok(err)
	tools, err := c.Observer.Tools(ctx, client.PageQuery{})
	c.ok(err)
	commands, err := c.Observer.Commands(ctx, client.PageQuery{})
	c.ok(err)
	entries, err := c.Observer.Entries(ctx, client.EntriesQuery{After: timeline.Items[0].ID})
	c.ok(err)
	got := fmt.Sprintln(info.Name, info.Model, info.Counts.Messages, info.Counts == c.State().History.Counts,
		timeline.Items[0].Label, timeline.More, tools.Tools[0].Name, tools.Tools[0].Count, len(entries.Entries))
	if want := "Review mock/mock 4 true Assistant true bash 1 1\n"; got != want || !strings.Contains(fmt.Sprint(commands), "/wake") {
		t.Fatalf("the reads give %q and the commands %+v, want %q", got, commands, want)
	}
	_, err = c.Observer.Info(ctx, "nope")
	c.refused(err, protocol.CodeNotFound, "nope")
	_, err = c.Client.Revert(ctx, protocol.Revert{Turn: 1})
	c.refused(err, protocol.CodeArchived, "")

	child := c.fork(managerclient.ForkQuery{Workspace: true})
	child.wantSeen(prompt)
	if reply := child.say("bash cat note; readlink link; pwd").Reply; !strings.Contains(reply, "kept\n/etc/hostname\n"+child.Workspace) {
		t.Fatalf("in the fork's workspace the tool said %q", reply)
	}
	c.Stop()
	_, err = bridgetest.Inspect(t, c.Dir, "--verify")
	c.ok(err)
}

func TestAnExportMovesIntoAnotherSessionWithItsTurns(t *testing.T) {
	source := startChat(t, bridgetest.Options{})
	source.say("one", "bash echo two", "three")
	file := source.export(client.ExportQuery{})
	_, err := source.Client.Import(bridgetest.Context(t), strings.NewReader(file))
	source.refused(err, protocol.CodeNotEmpty, "")

	c := newChat(t, bridgetest.Options{Pod: true})
	c.Start()
	c.attach()
	_, err = c.Client.Import(bridgetest.Context(t), strings.NewReader(strings.Replace(file, "\n", "\noops\n", 1)))
	c.refused(err, protocol.CodeBadRequest, "line 2")
	moved := strings.Replace(strings.ReplaceAll(file, "\n", "\r\n"), `"version":3`, `"version":3,"cwd":"C:\\gone"`, 1)
	state, err := c.Client.Import(bridgetest.Context(t), strings.NewReader("\ufeff"+moved))
	c.ok(err)
	if state.LastTurn != 3 || state.Conversation.ID != source.State().Conversation.ID {
		t.Fatalf("after the import: %d turns, and the conversation %+v", state.LastTurn, state.Conversation)
	}
	c.wantSeen("one", "bash echo two", "three")
	c.wantExported(2, "one", "bash echo two")

	// Pi itself opens an export, here under a bridge that has never seen it.
	name := filepath.Join(t.TempDir(), "export.jsonl")
	c.ok(os.WriteFile(name, []byte(c.export(client.ExportQuery{Turn: 1})), 0o600))
	stock := newChat(t, bridgetest.Options{PiArgs: []string{"--session", name}})
	stock.Start()
	stock.attach()
	stock.wantSeen("one")
	stock.wantExported(stock.State().LastTurn, "one", "probe")
}
