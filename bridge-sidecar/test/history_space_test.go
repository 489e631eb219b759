package test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/bridgetest"
)

// historyBytes adds up Pi's session files and the bridge's copies.
func (c *chat) historyBytes() (size int64) {
	c.t.Helper()
	for _, dir := range []string{"sessions", "bridge/history"} {
		c.ok(filepath.Walk(filepath.Join(c.Dir, dir), func(_ string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				size += info.Size()
			}
			return err
		}))
	}
	return size
}

func TestARevertCostsWhatItAddsAndEveryTurnAndFileCanStillBeHad(t *testing.T) {
	c := startChat(t, bridgetest.Options{Pod: true, Fast: true})
	const bulk = 200 << 10
	long := "one " + strings.Repeat("x", bulk)
	c.say(long, "two")
	original := c.State().Conversation.File
	before := c.historyBytes()
	for _, turn := range []protocol.TurnNumber{1, 3, 2} {
		c.revert(turn)
		c.say("next")
		if grown := c.historyBytes() - before; grown > bulk/10 {
			t.Fatalf("after the revert to turn %d the history has grown by %d bytes", turn, grown)
		}
	}
	c.restart(c.KillAll)
	c.wantExported(2, long, "two")
	c.wantExported(3, long, "next")
	c.wantExported(4, long, "next", "next")
	c.wantExported(5, long, "two", "next")

	c.call(`{"type":"switch_session","sessionPath":%q}`, original)
	c.wantExported(c.say("back").Number, long, "two", "back")
	if repairs := bridgetest.Events[*protocol.HistoryRepaired](c.journal()); len(repairs) > 0 {
		t.Fatalf("the history needed a repair: %+v", repairs[0])
	}
}

func TestAnExtensionsSwitchToAFileThatARevertLeftContinuesItOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	extension := filepath.Join(t.TempDir(), "back.ts")
	c := newChat(t, bridgetest.Options{Pod: true, PiArgs: []string{"-e", extension}})
	c.ok(os.WriteFile(extension, []byte(`export default (pi) => {
		pi.registerCommand("back", { handler: (file, ctx) => ctx.switchSession(file) });
		pi.registerCommand("rush", { handler: (file, ctx) => ctx.switchSession(file, { withSession: (next) => next.sendUserMessage("at once") }) });
	};`), 0o600))
	c.Start()
	c.attach()
	c.say("one", "two")
	original := c.State().Conversation
	c.revert(1)
	c.say("three")
	c.call(`{"type":"prompt","message":"/back %s"}`, original.File)
	c.wantSeen("one", "two")
	bridgetest.Equal(t, "the conversation", c.State().Conversation.ID, original.ID)

	c.revert(1)
	c.say("four")
	c.call(`{"type":"prompt","message":"/rush %s"}`, original.File)
	state := c.AwaitState("the report", func(s *protocol.State) bool { return s.History.Status == protocol.HistoryFailed })
	bridgetest.Mentions(t, state.History.Message, original.ID, "revert")
	c.revert(2)
	c.wantSeen("one", "two")
}
