package gitproxy

import (
	"io"
	"slices"
	"strings"
	"testing"
)

// The tests with real git, sshd and git-lfs are the launcher's, in its package prepare.

func TestOnlyABranchThatIsListedMayBePushed(t *testing.T) {
	patterns := []string{"pi/*", "fix", "release-*-rc", "v1.0+*/*"}
	for ref, want := range map[string]bool{
		"refs/heads/pi/a": true, "refs/heads/pi/a/b": true, "refs/heads/pi/é": true, "refs/heads/fix": true, "refs/heads/release-1-rc": true,
		"refs/heads/pi": false, "refs/heads/fixes": false, "refs/heads/a/fix": false, "refs/heads/Fix": false, "refs/heads/release-rc": false,
		"refs/heads/v1.0+a/b": true, "refs/heads/v1.0+a": false, "refs/heads/v1x0+a/b": false, "refs/heads/v1.00/b": false,
		"refs/tags/fix": false, "refs/for/fix": false, "fix": false, "HEAD": false,
		"refs/heads/pi/../main": false, "refs/heads/pi/": false, "refs/heads/pi/a:main": false, `refs/heads/pi/..\main`: false,
	} {
		if mayPush(patterns, ref) != want {
			t.Errorf("%s: want %t", ref, want)
		}
	}
}

func TestAPushIsReadUpToItsPackAndRefusedIfItIsNotPlain(t *testing.T) {
	id := strings.Repeat("a", 40)
	change := id + " " + id + " refs/heads/"
	start := packet("shallow "+id+"\n") + packet(change+"a\x00 report-status") + packet(change+"b\x00push-options\n") + flush
	body := strings.NewReader(start + "PACK")
	asked, err := readCommands(body)
	if err != nil {
		t.Fatal(err)
	}
	rest, _ := io.ReadAll(body)
	if !slices.Equal(asked.refs, []string{"refs/heads/a", "refs/heads/b"}) || !asked.asksFor("push-options") ||
		asked.raw.String() != start || string(rest) != "PACK" {
		t.Fatalf("read %+v, and left %q", asked, rest)
	}

	for name, c := range map[string]struct{ body, want string }{
		"signed":          {packet("push-cert\x00report-status") + packet(change+"main\n") + flush, "can't be signed"},
		"two in a packet": {packet(change+"a\n"+change+"main") + flush, "only plain changes"},
		"a long name":     {packet(change+strings.Repeat("a", maxRef)) + flush, "only plain changes"},
		"a delimiter":     {packet(change+"a") + "0001" + packet(change+"main") + flush, "not the length"},
		"compressed":      {"\x1f\x8b\x08\x00", "not the length"},
		"cut short":       {packet(change + "a"), "EOF"},
		"too many":        {strings.Repeat(packet(change+"a"), maxCommands/len(change)) + flush, "longer than"},
	} {
		if _, err := readCommands(strings.NewReader(c.body)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
