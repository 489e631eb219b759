package history_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

const foreignFile = `{"type":"session","version":3,"id":"other"}
{"type":"message","id":"s","parentId":null,"message":{"role":"user","content":"secret"}}
`

func edited(old, replacement string) func(string) {
	return func(file string) {
		check(os.WriteFile(file, bytes.Replace(must(os.ReadFile(file)), []byte(old), []byte(replacement), 1), 0o644))
	}
}

func replacedBy(create func(string) error) func(string) {
	return func(file string) { check(errors.Join(os.Remove(file), create(file))) }
}

func TestADamagedFileIsRebuiltBeforeResumeAndTheCauseIsGiven(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "secret.jsonl")
	check(os.WriteFile(outside, []byte(foreignFile), 0o644))
	for name, tt := range map[string]struct {
		damage func(file string)
		cause  string
	}{
		"deleted":             {func(file string) { check(os.Remove(file)) }, "it was missing"},
		"emptied":             {func(file string) { check(os.Truncate(file, 0)) }, "header was gone"},
		"cut mid-record":      {func(file string) { check(os.Truncate(file, must(os.Stat(file)).Size()-9)) }, "ended before entry a0000004"},
		"a bad middle line":   {edited(`"re one"`, `"re one`), "entry a0000002 was missing or changed at line 4"},
		"an altered line":     {edited(`re one`, `re 111`), "entry a0000002 was missing or changed at line 3"},
		"a torn header":       {edited(`"session"`, `"sess`), "header was gone"},
		"a line Pi can't use": {edited("\n", "\n{}\n"), "line 2"},
		"another's file":      {replacedBy(func(file string) error { return os.WriteFile(file, []byte(foreignFile), 0o644) }), "another conversation's"},
		"a FIFO":              {replacedBy(func(file string) error { return syscall.Mkfifo(file, 0o644) }), "not a regular file"},
		"a folder":            {replacedBy(func(file string) error { return os.Mkdir(file, 0o755) }), "not a regular file"},
		"a link to outside":   {replacedBy(func(file string) error { return os.Symlink(outside, file) }), "could not be read"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.settle(r.pi.turn("one"))
			r.settle(r.pi.turn("two"))
			whole := must(os.ReadFile(r.pi.File))
			tt.damage(r.pi.File)
			r.reopen(r.disk.PowerCycle())
			resume := must(r.Prepare(r.pi.Conversation))
			wantContains(t, resume.Repair, tt.cause)
			wantEqual(t, "the file", string(must(os.ReadFile(resume.File))), string(whole))
			wantEqual(t, "the second repair", must(r.Prepare(r.pi.Conversation)).Repair, "")
			wantEqual(t, "the file outside", string(must(os.ReadFile(outside))), foreignFile)
			r.wantFork(r.settle(r.pi.turn("three")).Entries, "one", "re one", "two", "re two", "three", "re three")
		})
	}
}

func TestAFragmentThatPiSkipsIsNoDamage(t *testing.T) {
	r := newRig(t)
	r.settle(r.pi.turn("one"))
	r.pi.write(`{"type":"message","id":"torn`)
	wantEqual(t, "the repair", must(r.Prepare(r.pi.Conversation)).Repair, "")
	r.pi.write("\n")
	r.wantFork(r.settle(r.pi.turn("two")).Entries, "one", "re one", "two", "re two")
	wantEqual(t, "the repair", must(r.Prepare(r.pi.Conversation)).Repair, "")
}

func TestAConversationThatPiNeverWroteKeepsItsID(t *testing.T) {
	r := newRig(t)
	check(os.Remove(r.pi.File))
	resume := must(r.Prepare(r.pi.Conversation))
	wantEqual(t, "the repair", resume.Repair, "")
	wantContains(t, string(must(os.ReadFile(resume.File))), `"id":"first"`)
}

func TestTheFileMovesWhenItsFolderBecameALinkToOutside(t *testing.T) {
	r := newRig(t)
	folder, outside := filepath.Join(r.dir, "sub"), t.TempDir()
	check(os.Mkdir(folder, 0o755))
	r.pi.start(folder, "nested")
	r.settle(r.pi.turn("one"))
	check(errors.Join(os.RemoveAll(folder), os.Symlink(outside, folder)))
	resume := must(r.Prepare(r.pi.Conversation))
	wantEqual(t, "the file's folder", filepath.Dir(resume.File), r.dir)
	wantDialogue(t, must(os.ReadFile(resume.File)), "one", "re one")
	wantEqual(t, "files written outside", len(must(os.ReadDir(outside))), 0)
}

func TestAFileOutsideTheFolderIsNeitherReadNorWritten(t *testing.T) {
	r := newRig(t)
	outside := filepath.Join(t.TempDir(), "secret.jsonl")
	check(os.WriteFile(outside, []byte(foreignFile), 0o644))
	for _, name := range []string{outside, r.dir + "/" + must(filepath.Rel(r.dir, outside))} {
		other := protocol.Conversation{ID: "other", File: name}
		if _, err := r.Prepare(other); !errors.Is(err, sessionfile.ErrOutside) {
			t.Fatalf("Prepare(%s): %v", name, err)
		}
		wantEqual(t, "entries copied", must(r.Info(other)).Counts.Entries, 0)
	}
}

func TestADamagedCopyIsMadeAgainFromPisFile(t *testing.T) {
	for _, name := range []string{"history/000001.log", "history/000001.jsonl"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			anchor := r.settle(r.pi.turn("one")).Entries
			data := must(disk.ReadFile(r.disk, name))
			data[len(data)-9] ^= 1
			check(disk.WriteFile(r.disk, name, data))
			r.reopen(r.disk.Restart())
			wantEqual(t, "the repair", must(r.Prepare(r.pi.Conversation)).Repair, "")
			r.wantFork(anchor, "one", "re one")
		})
	}
}

func TestAPiThatRunsAsAnotherUserCanAppendToTheBridgesFiles(t *testing.T) {
	r := newRig(t)
	draft := must(r.Branch(must(r.Cut(r.settle(r.pi.turn("one")).Entries)), r.pi.Conversation))
	check(os.Remove(r.pi.File))
	for _, file := range []string{draft.Conversation().File, must(r.Prepare(r.pi.Conversation)).File} {
		wantEqual(t, "the group's rights", must(os.Stat(file)).Mode()&0o060, 0o060)
	}
}

func TestATimeOutOfRangeDoesNotStopTheCopying(t *testing.T) {
	for _, stamp := range []string{"9999-12-31T23:00:00-05:00", "2026-01-01T00:00:00+24:00"} {
		t.Run(stamp, func(t *testing.T) {
			r := newRig(t)
			check(os.Remove(r.pi.File))
			r.pi.write(`{"type":"session","version":3,"id":"first","timestamp":"` + stamp + `"}` + "\n")
			r.pi.write(`{"type":"label","id":"l","timestamp":"` + stamp + `"}` + "\n")
			r.wantFork(r.settle(r.pi.turn("one")).Entries, "one", "re one")
		})
	}
}
