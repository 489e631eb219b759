package history_test

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

func sample() string { return string(must(os.ReadFile("testdata/session.jsonl"))) }

func (r *rig) imported(file string) (protocol.Conversation, []protocol.Turn, protocol.TurnNumber) {
	r.t.Helper()
	draft, err := r.Import(strings.NewReader(file))
	if err != nil {
		r.t.Fatalf("Import: %v", err)
	}
	check(r.Publish(draft))
	found, head := draft.Turns()
	var turns []protocol.Turn
	for turn, err := range found {
		turns = append(turns, must(turn, err))
	}
	return draft.Conversation(), turns, head
}

func TestImportFindsTheTurnsOfEveryBranch(t *testing.T) {
	r := newRig(t)
	conversation, turns, head := r.imported(sample())
	var got []string
	for _, turn := range turns {
		got = append(got, fmt.Sprintf("%d<%d %s %s..%s %s", turn.Number, turn.Parent, turn.Prompt, turn.Entries.First, turn.Entries.Last, turn.Outcome))
	}
	wantEqual(t, "the turns", strings.Join(got, "\n"), `1<0 list é u1..a2 Succeeded
2<1 abandoned u2..a3 Failed
3<1 wake up w1..c1 Succeeded
4<3 killed u3..u3 Failed`)
	wantEqual(t, "the head", head, 4)
	wantEqual(t, "the reply", turns[0].Reply, "done")
	wantEqual(t, "the usage", turns[0].Usage, protocol.Usage{InputTokens: 20, OutputTokens: 10, CostMicros: 500})
	r.wantFork(*turns[1].Entries, "list é", "no such file", "done", "abandoned")
	wantContains(t, string(must(os.ReadFile(conversation.File))), `"id":"sample","timestamp":"2026-01-02T03:04:00.000Z","cwd":"/here"}`)
	wantEqual(t, "the repair", must(r.Prepare(conversation)).Repair, "")
}

func TestFilesAsUsersHaveThemImportLikeCleanOnes(t *testing.T) {
	clean := sample()
	for name, file := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"a BOM":            "\ufeff" + clean,
		"UTF-16":           must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"blank lines":      "\n" + strings.ReplaceAll(clean, "\n", "\n \t\n"),
		"no last newline":  strings.TrimSpace(clean),
		"a torn last line": clean + `{"type":"message","id":"x","par`,
		"a torn mid line":  strings.Replace(clean, "\n", "\n{\"type\":\"mess\n", 3),
		"zeros at the end": clean + strings.Repeat("\x00", 100<<10),
		"a Windows cwd":    strings.Replace(clean, "/home/me/project", `C:\\Users\\me`, 1),
		"a repeated line":  clean + strings.SplitAfter(clean, "\n")[3],
		"version 2":        strings.Replace(clean, `"version":3`, `"version":2`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			reference := rigIn(t, t.TempDir(), faultfs.New(1))
			want, wantTurns, _ := reference.imported(clean)
			got, turns, _ := r.imported(file)
			wantEqual(t, "the file", string(must(os.ReadFile(got.File))), string(must(os.ReadFile(want.File))))
			wantEqual(t, "the same turns", reflect.DeepEqual(turns, wantTurns), true)
		})
	}
}

func TestVersion1IsMigratedAsPiDoes(t *testing.T) {
	r := newRig(t)
	conversation, turns, _ := r.imported(`{"type":"session","id":"old"}
{"type":"message","message":{"role":"user","content":"one"}}
{"type":"message","message":{"role":"hookMessage","content":"hook"}}
{"type":"message","message":{"role":"assistant","content":[{"type":"text","text":"re one"}]}}
{"type":"compaction","summary":"short","firstKeptEntryIndex":2}
`)
	r.wantFork(*turns[0].Entries, "one", "hook", "re one", "short")
	file := string(must(os.ReadFile(conversation.File)))
	wantContains(t, file, `"message":{"role":"custom","content":"hook"},"id":"00000002","parentId":"00000001"}`)
	wantContains(t, file, `"firstKeptEntryId":"00000002"`)
}

func TestABadFileIsRefusedByLineAndLeavesNothing(t *testing.T) {
	lines := strings.SplitAfter(sample(), "\n")
	with := func(line string) string {
		return strings.Join(lines[:3], "") + line + "\n" + strings.Join(lines[4:], "")
	}
	for name, tt := range map[string]struct{ file, want string }{
		"empty":           {"", "line 1 of the session file: the file is empty"},
		"no header":       {strings.Join(lines[1:], ""), "line 1 of the session file: the file must start with Pi's header"},
		"a later version": {`{"type":"session","version":4,"id":"x"}`, "line 1 of the session file: format version 4"},
		"text":            {with("hello"), "line 4 of the session file: the line is not a JSON object"},
		"an array":        {with("[1]"), "line 4 of the session file: the line is not a JSON object"},
		"deep nesting":    {with(`{"a":` + strings.Repeat("[", 1<<20)), "line 4 of the session file: the line is not a JSON object"},
		"no id":           {with(`{"type":"label"}`), `line 4 of the session file: the entry has no "id"`},
		"a reused id":     {with(`{"type":"label","id":"m1"}`), `line 4 of the session file: an earlier entry has the id "m1"`},
		"a lost entry":    {with(""), `line 5 of the session file: its parent "u1" is on no earlier line`},
		"a torn entry":    {with(lines[3][:40]), "line 4 is cut short"},
		"a reply as text": {with(`{"type":"message","id":"a","message":{"role":"assistant","content":"hi"}}`), `line 4 of the session file: the "content" of a reply`},
		"no usage":        {with(`{"type":"message","id":"a","message":{"role":"assistant","content":[],"timestamp":1}}`), `line 4 of the session file: the reply has no "usage"`},
		"two files":       {sample() + sample(), fmt.Sprintf("line %d of the session file: a second header", len(lines))},
		"Latin-1":         {strings.Replace(sample(), "é", "\xe9", 1), "line 4 of the session file: the text is not UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			_, err := r.Import(strings.NewReader(tt.file))
			wantEqual(t, "the code", protocol.CodeOf(err), protocol.CodeBadRequest)
			wantContains(t, err.Error(), tt.want)
			wantEqual(t, "bytes stored", r.disk.Used(), 0)
			wantEqual(t, "session files", len(must(os.ReadDir(r.dir))), 1)
		})
	}
}

// FuzzSessionFile gives any bytes to both readers of session files. What either takes, another store
// must take back from an export, and Pi must be able to resume without a further repair.
func FuzzSessionFile(f *testing.F) {
	f.Add([]byte(sample()))
	f.Add([]byte(`{"type":"session","id":"sample"}` + "\r\n" + `{"type":"compaction","firstKeptEntryIndex":1}` + "\n{\"ty"))
	f.Add([]byte(`{"type":"label","id":"a","parentId":"b"}` + "\n" + `{"type":"label","id":"b","parentId":"a"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := rigIn(t, t.TempDir(), faultfs.New(1))
		defer r.Close()
		followed := protocol.Conversation{ID: "sample", File: r.pi.File}
		check(os.WriteFile(followed.File, data, 0o644))
		must(r.Prepare(followed))
		conversations := []protocol.Conversation{followed}
		if draft, err := r.Import(bytes.NewReader(data)); err == nil {
			check(r.Publish(draft))
			conversations = append(conversations, draft.Conversation())
			turns, _ := draft.Turns()
			for turn, err := range turns {
				r.export(*must(turn, err).Entries)
			}
		} else {
			wantEqual(t, "the code of "+err.Error(), protocol.CodeOf(err), protocol.CodeBadRequest)
		}
		for _, conversation := range conversations {
			wantEqual(t, "the repair", must(r.Prepare(conversation)).Repair, "")
			must(r.Timeline(conversation, "", 10))
			must(r.Tools(conversation, 0, 10))
			var file bytes.Buffer
			must(must(r.Active(conversation)).WriteTo(&file))
			must(r.Inherit(&file, "")).Discard()
		}
	})
}
