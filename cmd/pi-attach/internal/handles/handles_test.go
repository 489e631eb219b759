package handles

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARecordOfFormatOneIsRead(t *testing.T) {
	got, _, err := readRecord("testdata/v1.json")
	if want := (Handle{ID: "review", File: "/sessions/1_review.jsonl", Bridge: "b1"}); got != want {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func TestEachWayOfNamingAConversationLeadsToItsBridge(t *testing.T) {
	cwd := t.TempDir()
	x := Index{Dir: t.TempDir(), Folder: FindFolder(cwd, piargs.Parse([]string{"--session-dir", "s"}))}
	write := func(id, project string, age time.Duration) string {
		path := filepath.Join(cwd, "s", id+".jsonl")
		must(t, WriteFile(path, fmt.Appendf(nil, `{"type":"session","id":%q,"cwd":%q}`+"\n", id, project)))
		must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
		return path
	}
	must(t, x.Put(Handle{ID: "older", File: write("older", cwd, time.Hour), Bridge: "b1"}))
	must(t, x.Put(Handle{ID: "newer", File: write("newer", cwd, time.Minute), Bridge: "b2"}))
	must(t, x.Put(Handle{ID: "unsaved", File: filepath.Join(cwd, "s", "unsaved.jsonl"), Bridge: "b3"}))
	must(t, x.Put(Handle{ID: "replaced", File: write("usurper", cwd, time.Hour), Bridge: "b4"}))
	write("foreign", "/elsewhere", 0)
	must(t, WriteFile(filepath.Join(cwd, "late.jsonl"), []byte("\r\n"+`{"type":"session","id":"late"}`+"\r\n")))
	must(t, os.Symlink("s", filepath.Join(cwd, "link")))

	for args, want := range map[string]string{
		"":                                           "@",
		"--session s/older.jsonl":                    "older@b1",
		"--session link/unsaved.jsonl":               "unsaved@b3",
		"--session s/foreign.jsonl":                  "foreign@",
		"--session s/usurper.jsonl":                  "usurper@",
		"--session-id replaced":                      "replaced@",
		"--session late.jsonl":                       "late@",
		"--session file://" + cwd + "/s/older.jsonl": "older@b1",
		"--session old":                              "older@b1",
		"--session-id unsaved":                       "unsaved@b3",
		"--session-id foreign":                       "foreign@",
		"-c":                                         "newer@b2",
		"--session s/gone.jsonl":                     "no such session",
		"--session nobody":                           "no such session",
		"--session":                                  "--session needs a value",
		"--fork older --session-id copy":             "copy@",
		"--fork old --session-id newer":              `a session with the id "newer" already exists`,
		"--fork older -c":                            "--fork cannot be combined",
	} {
		target, err := x.Resolve(piargs.Parse(strings.Fields(args)))
		if got := target.ID + "@" + target.Bridge; err == nil && got != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %s (%v), want %s", args, got, err, want)
		}
	}
}

func TestOnlyOldConversationsWithoutABridgeAreForgotten(t *testing.T) {
	x := Index{Dir: t.TempDir()}
	for _, c := range []struct {
		handle Handle
		age    time.Duration
		known  bool
	}{
		{Handle{ID: "probe"}, 2 * time.Hour, false},
		{Handle{ID: "swept", Bridge: "gone"}, 2 * time.Hour, false},
		{Handle{ID: "resting", Bridge: "there"}, 2 * time.Hour, true},
		{Handle{ID: "unsaved"}, 0, true},
	} {
		must(t, x.Put(c.handle))
		must(t, os.Chtimes(x.byID(c.handle.ID), time.Time{}, time.Now().Add(-c.age)))
		x.Prune(time.Now().Add(-time.Hour), func(bridge string) bool { return bridge == "gone" })
		if _, known, err := x.Refresh(c.handle); known != c.known || err != nil {
			t.Errorf("%s: known = %t (%v)", c.handle.ID, known, err)
		}
	}
}
