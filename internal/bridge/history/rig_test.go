package history_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// scribe writes a session file and frames as Pi does. It lets a test stop the world between any two
// entries; the tests in bridge-sidecar/test do the same work with real Pi.
type scribe struct {
	protocol.Conversation
	clock  time.Time
	serial int
	leaf   string
	// announced holds what the frames of the running turn say.
	announced []sessionfile.Entry
}

func (s *scribe) tick() time.Time {
	s.clock = s.clock.Add(5 * time.Millisecond)
	return s.clock
}

func (s *scribe) write(line string) {
	file := must(os.OpenFile(s.File, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644))
	must(file.WriteString(line))
	check(file.Close())
}

func (s *scribe) start(dir, id string) {
	s.Conversation, s.leaf = protocol.Conversation{ID: id, File: filepath.Join(dir, id+".jsonl")}, ""
	s.write(string(sessionfile.Header{Version: 3, ID: id, Time: s.tick(), Cwd: "/workspace"}.Line()))
}

// entry appends an entry with no frame, and returns its line.
func (s *scribe) entry(entryType, members string) string {
	s.serial++
	id, parent := fmt.Sprintf("%08x", 0xa0000000+s.serial), "null"
	if s.leaf != "" {
		parent = `"` + s.leaf + `"`
	}
	line := fmt.Sprintf(`{"type":%q,"id":%q,"parentId":%s,"timestamp":%q,%s}`, entryType, id, parent, s.tick().UTC().Format(time.RFC3339Nano), members)
	s.leaf = id
	s.write(line + "\n")
	return line
}

func (s *scribe) frame(format string, args ...any) {
	entry, _ := rpc.Announced(rpc.Parse(fmt.Appendf(nil, format, args...)), s.clock)
	s.announced = append(s.announced, entry)
}

func (s *scribe) say(role, text string) protocol.EntryID {
	content := must(json.Marshal(text))
	message := fmt.Sprintf(`{"role":%q,"content":[{"type":"text","text":%s}],"timestamp":%d}`, role, content, s.tick().UnixMilli())
	s.frame(`{"type":"message_end","message":%s}`, message)
	s.entry("message", `"message":`+message)
	return protocol.EntryID(s.leaf)
}

func (s *scribe) trigger(text string) protocol.EntryID {
	sent := s.tick().UnixMilli()
	s.entry("custom_message", fmt.Sprintf(`"customType":"wake","content":%q`, text))
	s.frame(`{"type":"message_end","message":{"role":"custom","customType":"wake","content":%q,"timestamp":%d}}`, text, sent)
	return protocol.EntryID(s.leaf)
}

func (s *scribe) note() {
	s.frame(`{"type":"entry_appended","entry":%s}`, s.entry("custom", `"customType":"note"`))
}

func (s *scribe) compact(summary string, keep protocol.EntryID) {
	members := fmt.Sprintf(`"summary":%q,"firstKeptEntryId":%q,"tokensBefore":7`, summary, keep)
	s.entry("compaction", members)
	s.frame(`{"type":"compaction_end","result":{%s}}`, members)
}

// end closes a turn, and returns it as the journal would hold it.
func (s *scribe) end() history.Run {
	entries := s.announced
	run := history.Run{Conversation: s.Conversation, EndedAt: s.tick()}
	for _, entry := range entries {
		run.Trail.Add(entry)
	}
	s.announced = nil
	run.StartedAt = run.EndedAt.Add(-10 * time.Millisecond)
	run.Announced = func(yield func(sessionfile.Entry, error) bool) {
		for i := 0; i < len(entries) && yield(entries[i], nil); {
			i++
		}
	}
	return run
}

func (s *scribe) turn(prompt string) history.Run {
	s.say("user", prompt)
	s.say("assistant", "re "+prompt)
	return s.end()
}

// rig is a store, and a Pi for it to follow.
type rig struct {
	*history.Store
	t    failer
	pi   *scribe
	dir  string
	disk *faultfs.FS
	// head is the anchor of the last turn that was settled.
	head protocol.TurnEntries
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := rigIn(t, t.TempDir(), faultfs.New(1))
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func rigIn(t failer, dir string, fsys *faultfs.FS) *rig {
	r := &rig{t: t, dir: dir, disk: fsys, pi: &scribe{clock: time.Now().Add(-time.Second).Truncate(time.Millisecond)}}
	r.pi.start(dir, "first")
	r.Store = openStore(fsys, dir)
	return r
}

func storeConfig(fsys disk.FS, sessions string) history.Config {
	return history.Config{FS: fsys, Dir: "history", Cwd: "/here", Sessions: sessionfile.Folder{Dir: sessions, Root: sessions}}
}

func openStore(fsys disk.FS, sessions string) *history.Store {
	return must(history.Open(storeConfig(fsys, sessions)))
}

func (r *rig) reopen(fsys *faultfs.FS) {
	_ = r.Close() // it fails after a crash
	r.disk, r.Store = fsys, openStore(fsys, r.dir)
}

func (r *rig) settle(run history.Run) history.Anchor {
	r.t.Helper()
	run.Previous = r.head
	anchor, err := r.Settle(run)
	if err != nil {
		r.t.Fatalf("Settle: %v", err)
	}
	r.head = anchor.Entries
	return anchor
}

func (r *rig) export(anchor protocol.TurnEntries) []byte {
	r.t.Helper()
	cut, err := r.Cut(anchor)
	if err != nil {
		r.t.Fatalf("Cut(%+v): %v", anchor, err)
	}
	var file bytes.Buffer
	if must(cut.WriteTo(&file)) != int64(file.Len()) {
		r.t.Fatalf("Size is %d, and %d bytes were written", cut.Size(), file.Len())
	}
	return file.Bytes()
}

func (r *rig) wantFork(anchor protocol.TurnEntries, want ...string) {
	r.t.Helper()
	wantDialogue(r.t, r.export(anchor), want...)
}

func wantDialogue(t failer, file []byte, want ...string) {
	t.Helper()
	if got := dialogue(file); !slices.Equal(got, want) {
		t.Fatalf("Pi would load %.200q, want %.200q", got, want)
	}
}

// dialogue returns the texts on the branch that Pi loads from a file: from its last entry up to a root.
func dialogue(file []byte) (texts []string) {
	entries := map[string]gjson.Result{}
	var leaf gjson.Result
	for line := range strings.Lines(string(file)) {
		if entry := gjson.Parse(line); json.Valid([]byte(line)) && entry.Get("type").Str != "session" {
			entries[entry.Get("id").Str], leaf = entry, entry
		}
	}
	for ; leaf.Exists(); leaf = entries[leaf.Get("parentId").Str] {
		for _, path := range []string{"message.content.0.text", "message.content", "content", "summary", "label"} {
			if text := leaf.Get(path).Str; text != "" {
				texts = append(texts, text)
			}
		}
	}
	slices.Reverse(texts)
	return texts
}

func wantEqual[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %+v, want %+v", what, got, want)
	}
}

func wantContains(t failer, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q does not contain %q", text, part)
	}
}
