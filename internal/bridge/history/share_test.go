package history_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// revertTo does what the engine does from a revert until Pi has started again.
func (r *rig) revertTo(anchor protocol.TurnEntries) {
	draft := must(r.Branch(must(r.Cut(anchor)), r.pi.Conversation))
	check(r.Publish(draft))
	r.pi.Conversation, r.pi.leaf, r.head = draft.Conversation(), string(anchor.Last), anchor
	check(r.Prune(r.pi.Conversation))
	wantEqual(r.t, "the repair", must(r.Prepare(r.pi.Conversation)).Repair, "")
}

func (r *rig) sessionFiles() []string { return must(filepath.Glob(filepath.Join(r.dir, "*"))) }

func TestAChainOfRevertsStoresEachEntryOnce(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("x", 1<<20)
	want := []string{long, "re " + long}
	kept := r.settle(r.pi.turn(long)).Entries
	used := r.disk.Used()
	var abandoned protocol.TurnEntries
	for i := range 50 {
		abandoned = r.settle(r.pi.turn("abandoned")).Entries
		r.revertTo(kept)
		prompt := fmt.Sprint("turn ", i)
		kept, want = r.settle(r.pi.turn(prompt)).Entries, append(want, prompt, "re "+prompt)
	}
	r.reopen(r.disk.PowerCycle())
	r.wantFork(kept, want...)
	r.wantFork(abandoned, append(want[:len(want)-2], "abandoned", "re abandoned")...)
	wantEqual(t, "Pi's files", len(r.sessionFiles()), 1)
	if grown := r.disk.Used() - used; grown > 50*4<<10 {
		t.Fatalf("the store has grown by %d bytes", grown)
	}
}

func TestPisOwnForkSharesWhatItRepeats(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("x", 1<<20)
	first := r.settle(r.pi.turn(long)).Entries
	_, entries, _ := bytes.Cut(r.export(first), []byte("\n"))
	r.settle(r.pi.turn("two"))
	used := r.disk.Used()

	header := sessionfile.Header{Version: 3, ID: "forked", Time: r.pi.tick(), Parent: r.pi.File}
	r.pi.Conversation, r.pi.leaf, r.head = protocol.Conversation{ID: "forked", File: filepath.Join(r.dir, "forked.jsonl")}, string(first.Last), first
	r.pi.write(string(header.Line()) + string(entries))
	forked := r.settle(r.pi.turn("three")).Entries
	r.reopen(r.disk.PowerCycle())
	r.wantFork(forked, long, "re "+long, "three", "re three")
	wantEqual(t, "the repair", must(r.Prepare(r.pi.Conversation)).Repair, "")
	if grown := r.disk.Used() - used; grown > 4<<10 {
		t.Fatalf("the store has grown by %d bytes", grown)
	}
}

func TestAFileThatARevertLeftStaysIfNothingElseHasAllOfIt(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"an edited file": func(r *rig) {
			check(os.WriteFile(r.pi.File, bytes.Replace(must(os.ReadFile(r.pi.File)), []byte("two"), []byte("2"), 1), 0o600))
		},
		"a damaged copy": func(r *rig) {
			file := must(r.disk.OpenFile("history/000001.jsonl", os.O_RDWR))
			must(file.WriteAt([]byte("?"), must(file.Size())-10))
			check(file.Close())
		},
		"the user's own file": func(r *rig) {
			config := storeConfig(r.disk, r.dir)
			config.Sessions.Root = ""
			check(r.Close())
			r.Store = must(history.Open(config))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			first := r.settle(r.pi.turn("one")).Entries
			r.settle(r.pi.turn("two"))
			original := r.pi.File
			spoil(r)
			r.revertTo(first)
			r.revertTo(first)
			must(os.Stat(original))
			wantEqual(t, "Pi's files", len(r.sessionFiles()), 2)
		})
	}
}

func TestACopyWhoseBeginningIsLostIsMadeAnewFromPisFile(t *testing.T) {
	for _, lost := range []string{"history/000001.jsonl", "history/000001.log"} {
		t.Run(lost, func(t *testing.T) {
			r := newRig(t)
			r.revertTo(r.settle(r.pi.turn("one")).Entries)
			second := r.settle(r.pi.turn("two")).Entries
			check(r.disk.Remove(lost))
			r.reopen(r.disk.Restart())
			must(r.Prepare(r.pi.Conversation))
			r.wantFork(second, "one", "re one", "two", "re two")
		})
	}
}

func TestAStoreOfFormatVersion2Opens(t *testing.T) {
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS("testdata/v2")))
	r := &rig{t: t, Store: openStore(disk.OS(dir), t.TempDir())}
	defer r.Close()
	listed := must(r.Conversations("", 10)).Conversations
	wantEqual(t, "conversations", len(listed), 3)
	r.wantFork(protocol.TurnEntries{ConversationID: listed[2].ID, Last: listed[2].LeafID}, "one", "re one", "three", "re three")
	var kept []string
	for frame, err := range r.KeptFrames(7) {
		check(err)
		kept = append(kept, fmt.Sprint(frame.Seq, " ", frame.Time.Unix(), " ", string(frame.Data)))
	}
	wantEqual(t, "the kept frames", strings.Join(kept, ","), `5 1767323053 {"type":"message_end"},9 1767323054 `)
}

func TestAReplyIsWrittenWholeWhateverElseItsEntryHolds(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat(`é\"\n\u00e9\ud83d\ude00`, 20_000)
	first := r.pi.say("user", "one")
	message := fmt.Sprintf(`{"role":"assistant","content":[{"type":"thinking","thinking":"%[1]s"},{"type":"text","text":"%[1]s"},`+
		`{"type":"text","text":""},{"text":"|","signature":"%[1]s","type":"text"},{"type":"text","text":"%[1]s"}],"timestamp":1}`, long)
	r.pi.frame(`{"type":"message_end","message":%s}`, message)
	r.pi.entry("message", `"message":`+message)
	r.pi.note()
	var out strings.Builder
	check(must(r.Cut(r.settle(r.pi.end()).Entries)).WriteReply(&out, first))
	wantEqual(t, "whether the reply is whole", out.String() == `{"reply":"`+long+"|"+long+"\"}\n", true)

	unanswered := r.pi.say("user", "two")
	err := must(r.Cut(r.settle(r.pi.end()).Entries)).WriteReply(&out, unanswered)
	wantEqual(t, "the refusal for a turn with no reply", protocol.CodeOf(err), protocol.CodeNotFound)
}

func TestTheVolumesGroupCanAppendToAFileThatPiResumes(t *testing.T) {
	r := newRig(t)
	r.settle(r.pi.turn("one"))
	wantEqual(t, "the repair", must(r.Prepare(r.pi.Conversation)).Repair, "")
	wantEqual(t, "the group's rights", must(os.Stat(r.pi.File)).Mode()&0o060, 0o060)
}
