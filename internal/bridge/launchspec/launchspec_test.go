package launchspec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

func files(paths ...string) *protocol.Launch {
	launch := new(protocol.Launch)
	for _, path := range paths {
		launch.Files = append(launch.Files, protocol.LaunchFile{Path: path, Content: []byte(path)})
	}
	return launch
}

func TestALaunchThatCouldNotBeAppliedIsRefused(t *testing.T) {
	for want, launches := range map[protocol.Code][]*protocol.Launch{
		protocol.CodeBadRequest: {
			files("../out"), files("/etc/x"), files("a/../../x"), files(""), files("."), files("a\x00"), files(strings.Repeat("n", 256)),
			files("a", "a"), files("a/b", "a"), files("a", "a.b", "a/b"),
			{Args: []string{"--session", "x"}}, {Args: []string{"--no-session"}}, {Args: []string{"--mode", "json"}}, {Args: []string{"\x00"}},
			{Env: map[string]string{"A=B": "c"}}, {Env: map[string]string{"A": "\x00"}},
		},
		protocol.CodeTooLarge: {
			{Args: []string{strings.Repeat("x", 128<<10)}},
			{Files: []protocol.LaunchFile{{Path: "big", Content: make([]byte, protocol.MaxLaunchBytes+1)}}},
		},
	} {
		for i, launch := range launches {
			if _, err := Encode(launch); protocol.CodeOf(err) != want {
				t.Errorf("launch %d gave %v, not %s", i, err, want)
			}
		}
	}
}

func TestInstallReplacesWhatWasThereAndFollowsNoLink(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(dir, "skills")); err != nil {
		t.Fatal(err)
	}
	if err := (Spec{Files: files("skills/a.md").Files}).Install(dir); err != nil {
		t.Fatal(err)
	}
	if escaped, err := os.ReadDir(outside); err != nil || len(escaped) > 0 {
		t.Errorf("outside the folder: %v, %v", escaped, err)
	}
	if content, err := os.ReadFile(filepath.Join(dir, "skills", "a.md")); err != nil || string(content) != "skills/a.md" {
		t.Errorf("the file holds %q, %v", content, err)
	}
}
