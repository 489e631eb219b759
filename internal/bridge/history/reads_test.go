package history_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

func wantSampleInfo(t *testing.T, info protocol.SessionInfo) {
	t.Helper()
	wantEqual(t, "the counts", info.Counts, protocol.Counts{
		Entries: 14, Messages: 9, UserMessages: 3, AssistantMessages: 4, ToolCalls: 1, ToolResults: 1, CustomMessages: 1, BranchPoints: 1,
	})
	wantEqual(t, "the rest", fmt.Sprintln(info.Name, info.Model, info.ThinkingLevel, info.LeafID), "A sample mock/mock high u3\n")
}

func TestInfoAndToolsSpanAllBranches(t *testing.T) {
	r := newRig(t)
	conversation, _, _ := r.imported(sample())
	wantSampleInfo(t, must(r.Info(conversation)))
	wantEqual(t, "the tool", must(r.Tools(conversation, 0, 16)).Tools[0],
		protocol.ToolSummary{Name: "bash", Count: 1, ErrorCount: 1, LastStatus: protocol.ItemError, LastDetail: "no such file"})
}

func TestTheTimelinePagesBackAlongTheActiveBranch(t *testing.T) {
	r := newRig(t)
	conversation, _, _ := r.imported(sample())
	var got []string
	for before, more := protocol.EntryID(""), true; more; {
		page := must(r.Timeline(conversation, before, 5))
		var items []string
		for _, item := range page.Items {
			items = append(items, strings.TrimSpace(fmt.Sprintf("%s|%s|%s", item.Label, item.Detail, item.Status)))
		}
		got, before, more = append(items, got...), page.Items[0].ID, page.More
	}
	wantEqual(t, "the timeline", strings.Join(got, "\n"), `Model|mock/first|
Thinking level|high|
User|list é|complete
Assistant|bash {"command":"ls x"}|running
Tool result: bash|no such file|error
Assistant|done|complete
Label|start|
Name|A sample|
Extension message: wake|wake up|complete
Assistant|awake|complete
Compaction|so far|
User|killed|complete`)
	_, err := r.Timeline(conversation, "nope", 5)
	wantEqual(t, "the code for an unknown entry", protocol.CodeOf(err), protocol.CodeNotFound)
}

func TestPagesOfEntriesAddUpToTheFile(t *testing.T) {
	r := newRig(t)
	conversation, _, _ := r.imported(sample())
	var got strings.Builder
	for after, more := protocol.EntryID(""), true; more; {
		var body bytes.Buffer
		check(must(r.Entries(conversation, after, 7)).Write(&body))
		var page protocol.EntryPage
		check(json.Unmarshal(body.Bytes(), &page))
		wantEqual(t, "the page's size", len(page.Entries), 7)
		for _, entry := range page.Entries {
			var head struct{ ID protocol.EntryID }
			check(json.Unmarshal(entry, &head))
			got.WriteString(string(entry) + "\n")
			after, more = head.ID, page.More
		}
	}
	wantEqual(t, "the entries", got.String(), strings.SplitAfterN(sample(), "\n", 2)[1])
}

func TestCommandsAreNormalisedGroupedAndPaged(t *testing.T) {
	r := newRig(t)
	check(r.SetCommands(rpc.Parse([]byte(`{"type":"response","data":{"commands":[{"name":"skill:z","source":"skill","path":"/old","sourceInfo":{"path":"/z","scope":"user"}},
		{"name":"//b","source":"extension","description":"two\nlines"},{"source":"prompt"},{"name":"a","source":"extension"}]}}`)).(rpc.Response).SlashCommands()))
	wantEqual(t, "the first page", string(must(json.Marshal(must(r.Commands(0, 2))))),
		`{"groups":[{"source":"extension","commands":[{"name":"a","command":"/a"},{"name":"b","command":"/b","description":"two lines"}]}],"more":true}`)
	wantEqual(t, "the second page", string(must(json.Marshal(must(r.Commands(2, 2))))),
		`{"groups":[{"source":"skill","commands":[{"name":"skill:z","command":"/skill:z","location":"user","path":"/z"}]}]}`)
}

func TestAStoreOfFormatVersion1Opens(t *testing.T) {
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS("testdata/v1")))
	r := &rig{t: t, Store: openStore(disk.OS(dir), t.TempDir())}
	defer r.Close()
	listed := must(r.Conversations("", 10)).Conversations
	wantEqual(t, "conversations", len(listed), 2)
	wantSampleInfo(t, listed[0])
	wantEqual(t, "the branch's parent", listed[1].ParentID, "sample")
	r.wantFork(protocol.TurnEntries{ConversationID: listed[1].ID, Last: "a2"}, "list é", "no such file", "done")
	wantEqual(t, "the command", must(r.Commands(0, 10)).Groups[0].Commands[0].Command, "/wake")

	// Stored marks must go on matching frames.
	run := history.Run{Conversation: listed[0].Conversation}
	run.Trail.Add(sessionfile.OfMessage(`{"role":"user","content":[{"type":"text","text":"killed"}],"timestamp":1767323053000}`))
	anchor, _ := r.Locate(run) // Pi's file is not there
	wantEqual(t, "the entry", anchor.Entries.First, "u3")
}
