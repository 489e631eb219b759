package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func project(t *testing.T, files map[string]string) handles.Folder {
	dir := t.TempDir()
	for name, content := range files {
		must(t, handles.WriteFile(filepath.Join(dir, name), []byte(content)))
	}
	return handles.Folder{Cwd: dir, Agent: filepath.Join(dir, "agent")}
}

func TestALaunchCarriesNamedFilesAndAllowedVariablesAndNamesWhatItLeavesOut(t *testing.T) {
	files := map[string]string{
		"guard.ts": "if (process.env.GUARD_LEVEL) {}", "mcp.json": `{"a":"http://localhost:1/a","b":"http://127.0.0.1:2/b"}`, "system.md": "Be brief.",
		"agent/skills/review/SKILL.md": "Review.",
	}
	c := &config.Config{ForwardEnv: []string{"MODE"}, Cluster: &config.Cluster{RewriteURLs: map[string]string{"http://localhost:1": "http://daemon:1"}}}
	args := piargs.Parse([]string{
		"--mode", "rpc", "--session", "s.jsonl", "--session-dir", "d", "-e", "guard.ts", "-e", "npm:tool", "--mcp-config=mcp.json",
		"--system-prompt", "system.md", "--append-system-prompt", "plain text",
	})
	environ := []string{"MODE=strict", "GUARD_LEVEL=3", "TOOL_APPROVAL=ask", "CLOUD_KEY=secret"}
	l, err := newLaunch(c, project(t, files), args, environ)
	must(t, err)
	message := l.message("/launch")

	content := map[string]string{}
	for _, file := range message.Files {
		content["/launch/"+file.Path] = string(file.Content)
	}
	got := message.Args
	if len(got) != 11 || content[got[1]] != files["guard.ts"] || got[3] != "npm:tool" || content[got[6]] != "Be brief." || got[8] != "plain text" ||
		!strings.Contains(content[strings.TrimPrefix(got[4], "--mcp-config=")], "http://daemon:1/a") || content[got[10]+"/review/SKILL.md"] != "Review." {
		t.Errorf("the arguments %q don't lead to the files %q", got, content)
	}
	if !reflect.DeepEqual(message.Env, map[string]string{"MODE": "strict"}) {
		t.Errorf("forwarded %v", message.Env)
	}
	for i, want := range []string{"http://127.0.0.1:2", "GUARD_LEVEL is not forwarded", "TOOL_APPROVAL is not forwarded"} {
		if len(l.warnings) != 3 || !strings.Contains(l.warnings[i], want) {
			t.Fatalf("want %q as warning %d of %q", want, i, l.warnings)
		}
	}

	moved, err := newLaunch(c, project(t, files), args, environ)
	must(t, err)
	if !reflect.DeepEqual(moved.message("/launch"), message) {
		t.Error("the same files in another folder make another launch")
	}
}

func TestUploadsPastALimitAreRefused(t *testing.T) {
	folder := project(t, map[string]string{"big/file": "", "loop/file": ""})
	must(t, os.Truncate(filepath.Join(folder.Cwd, "big", "file"), protocol.MaxLaunchBytes+1))
	must(t, os.Symlink(".", filepath.Join(folder.Cwd, "loop", "again")))
	for skill, want := range map[string]string{"big": "16 MiB", "loop": "link"} {
		_, err := newLaunch(&config.Config{Cluster: new(config.Cluster)}, folder, piargs.Parse([]string{"--skill", skill}), nil)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", skill, err, want)
		}
	}
}

func TestSkillsThatNobodyNamedAreUploadedAsFarAsTheyCanBe(t *testing.T) {
	folder := project(t, map[string]string{"agent/skills/big": "", "shared/review/SKILL.md": "Review.", "agent/prompts/fix.md": "Fix."})
	folder.SharedSkills = filepath.Join(folder.Cwd, "shared")
	must(t, os.Truncate(filepath.Join(folder.Agent, "skills", "big"), protocol.MaxLaunchBytes+1))
	must(t, os.Symlink("removed", filepath.Join(folder.SharedSkills, "broken")))
	l, err := newLaunch(&config.Config{Cluster: new(config.Cluster)}, folder, nil, nil)
	must(t, err)
	message := l.message("/launch")
	if args, files := message.Args, message.Files; len(args) != 4 || len(files) != 2 ||
		"/launch/"+files[0].Path != args[1]+"/review/SKILL.md" || "/launch/"+files[1].Path != args[3]+"/fix.md" {
		t.Errorf("the arguments %q and the files %v", args, files)
	}
	if len(l.warnings) != 1 || !strings.Contains(l.warnings[0], "agent/skills is not uploaded") {
		t.Errorf("the warnings: %q", l.warnings)
	}
}

func TestAForkAndAMirrorFindAHeaderWherePiDoes(t *testing.T) {
	header := strings.TrimSpace(string(newHeader("c", "/work")))
	for _, local := range []string{header, "\n" + header + "\n"} {
		dir := project(t, map[string]string{"c.jsonl": local}).Cwd
		m := &mirror{id: "c", path: filepath.Join(dir, "c.jsonl")}
		must(t, m.sync(t.Context(), remote{"a"}))
		must(t, fork(m.path, handles.Handle{ID: "copy", File: filepath.Join(dir, "copy.jsonl")}, "/work"))
		content, err := os.ReadFile(filepath.Join(dir, "copy.jsonl"))
		must(t, err)
		files, _ := os.ReadDir(dir)
		if _, entries, _ := strings.Cut(string(content), "\n"); entries != entry("a")+"\n" || len(files) != 2 {
			t.Errorf("from %q: the fork is %q, among the files %v", local, content, files)
		}
	}
}

// remote serves entries with these ids, one to a page.
type remote []string

func entry(id string) string { return fmt.Sprintf(`{"id":%q}`, id) }

func (r remote) Entries(_ context.Context, q client.EntriesQuery) (*protocol.EntryPage, error) {
	next := slices.Index(r, string(q.After)) + 1
	switch {
	case next == 0 && q.After != "":
		return nil, protocol.Errorf(protocol.CodeNotFound, "no such entry")
	case next == len(r):
		return new(protocol.EntryPage), nil
	}
	return &protocol.EntryPage{Entries: []json.RawMessage{json.RawMessage(entry(r[next]))}, More: next+1 < len(r)}, nil
}

func TestTheMirrorCatchesUpAndLosesNothingLocal(t *testing.T) {
	a, b := entry("a")+"\n", entry("b")+"\n"
	for name, c := range map[string]struct {
		local, want string
		keptAside   bool
	}{
		"from the start":                {want: a + b},
		"from the middle":               {local: a, want: a + b},
		"after a write was cut short":   {local: a + `{"i`, want: a + `{"i` + "\n" + b},
		"after Pi was run on it, aside": {local: a + entry("x") + "\n", want: a + b, keptAside: true},
	} {
		t.Run(name, func(t *testing.T) {
			before := string(newHeader("c", "/work")) + c.local
			m := &mirror{id: "c", cwd: "/work", path: filepath.Join(project(t, map[string]string{"c.jsonl": before}).Cwd, "c.jsonl")}
			for range 2 {
				must(t, m.sync(t.Context(), remote{"a", "b"}))
			}
			content, err := os.ReadFile(m.path)
			must(t, err)
			if _, got, _ := strings.Cut(string(content), "\n"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			aside, _ := filepath.Glob(m.path + ".*")
			kept, _ := os.ReadFile(strings.Join(aside, ""))
			if (string(kept) == before) != c.keptAside {
				t.Errorf("kept aside: %q", kept)
			}
		})
	}
}
