package prepare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/link"
	"github.com/pi-operator/pi-operator/bridge-sidecar/podspec"
)

// volume is a session's files, and the Runner that prepares them.
type volume struct {
	*testing.T
	dir   string
	spec  podspec.Prepare
	env   []string
	began []string
	// log has every command line, with what the command printed.
	log strings.Builder
}

func newVolume(t *testing.T) *volume {
	t.Parallel()
	v := &volume{T: t, dir: t.TempDir()}
	v.spec.AgentDir = v.path("agent")
	v.env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "no_proxy=*")
	return v
}

func (v *volume) Begin(step string) { v.began = append(v.began, step) }

func (v *volume) Run(ctx context.Context, args, env []string) error {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = v.dir, append(append([]string{}, v.env...), env...)
	output, err := cmd.CombinedOutput()
	fmt.Fprintln(&v.log, args, env, string(output))
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func (v *volume) try() error {
	v.began = nil
	return run(v.Context(), v.spec, v, func(string) error { return nil })
}

func (v *volume) check(err error) {
	v.Helper()
	if err != nil {
		v.Fatal(err)
	}
}

// prepare expects success, by way of exactly the given steps.
func (v *volume) prepare(steps ...string) {
	v.Helper()
	v.check(v.try())
	if fmt.Sprint(v.began) != fmt.Sprint(steps) {
		v.Fatalf("the steps were %v, want %v", v.began, steps)
	}
}

func (v *volume) fail(stage, text string) {
	v.Helper()
	var failure *Failure
	if err := v.try(); !errors.As(err, &failure) || failure.Stage != stage || !strings.Contains(err.Error(), text) {
		v.Fatalf("got %v, want a failure at stage %s with %q", err, stage, text)
	}
}

func (v *volume) path(name string) string { return filepath.Join(v.dir, name) }

func (v *volume) sh(script string) {
	v.Helper()
	v.check(v.Run(v.Context(), []string{"sh", "-ec", script}, nil))
}

func (v *volume) write(name, text string) {
	v.Helper()
	v.check(os.MkdirAll(filepath.Dir(v.path(name)), 0o755))
	v.check(os.WriteFile(v.path(name), []byte(text), 0o644))
}

const absent = "(absent)"

func (v *volume) want(name, want string) {
	v.Helper()
	text, err := os.ReadFile(v.path(name))
	if errors.Is(err, os.ErrNotExist) {
		text = []byte(absent)
	}
	if got := strings.TrimSpace(string(text)); got != want {
		v.Fatalf("%s is %q (%v), want %q", name, got, err, want)
	}
}

func TestMountedFilesAreCopiedWritableAndLaterDirectoriesWin(t *testing.T) {
	v := newVolume(t)
	v.write("a/..2026_01/settings.json", "a")
	v.write("a/..2026_01/skills/x/run", "script")
	v.sh(`cd a; ln -s ..2026_01 ..data; ln -s ..data/settings.json ..data/skills .; chmod 555 skills/x/run`)
	v.write("b/settings.json", "b")
	v.sh(`mkdir -p agent/auth.json.lock agent/settings.json.lock`)
	v.spec.ConfigDirs = []string{v.path("a"), v.path("b")}
	v.prepare()
	v.want("agent/settings.json", "b")
	v.want("agent/skills/x/run", "script")
	v.sh(`ls -l agent/skills/x/run | grep '^-rwx------'`)
	for _, name := range []string{"..data", "..2026_01", "auth.json.lock", "settings.json.lock"} {
		v.want("agent/"+name, absent)
	}
}

func TestWhatPiChangedStaysUntilItsSourceChanges(t *testing.T) {
	v := newVolume(t)
	v.spec.ConfigDirs = []string{v.path("secret")}
	v.write("secret/auth.json", "first")
	v.prepare()
	v.write("agent/auth.json", "rotated")
	v.prepare()
	v.want("agent/auth.json", "rotated")
	v.write("secret/auth.json", "second")
	v.prepare()
	v.want("agent/auth.json", "second")
}

func TestAFileRemovedFromItsSourceGoesOnlyIfUntouched(t *testing.T) {
	v := newVolume(t)
	v.spec.ConfigDirs = []string{v.path("config")}
	v.write("config/nested/untouched", "x")
	v.write("config/touched", "x")
	v.prepare()
	v.write("agent/touched", "Pi's")
	v.spec.ConfigDirs = nil
	v.prepare()
	v.want("agent/nested", absent)
	v.want("agent/touched", "Pi's")
}

func TestConfigFollowsNoLinkOutOfTheAgentDirectory(t *testing.T) {
	v := newVolume(t)
	v.spec.ConfigDirs = []string{v.path("config")}
	v.write("config/nested/key", "secret")
	v.sh(`mkdir agent outside; ln -s ../outside agent/nested`)
	v.fail(link.StageConfig, "nested/key")
	v.want("outside/key", absent)
}

func TestAnOnChangeStepRunsUntilItSucceedsAndWhenItChanges(t *testing.T) {
	v := newVolume(t)
	v.spec.Setup = []podspec.Step{
		{Name: "always", Command: []string{"true"}},
		{Name: "once", Command: []string{"cat", "a"}, When: podspec.OnChange},
	}
	v.fail(link.StageSetup, "exit status 1")
	v.write("a", "")
	v.prepare("always", "once")
	v.prepare("always")
	v.spec.Setup[1].Command[1] = "b"
	v.fail(link.StageSetup, "exit status 1")
	v.spec.Setup[1].Command[1] = "a"
	v.prepare("always", "once")
}

func TestNotesOfVersion1AreReadAndNewerOnesRefused(t *testing.T) {
	v := newVolume(t)
	fixture, err := os.ReadFile("testdata/prepared-v1.json")
	v.check(err)
	v.write("agent/"+notesFile, string(fixture))
	v.write("secret/auth.json", "first")
	v.write("agent/auth.json", "rotated")
	v.write("workspace/file", "work")
	v.spec.ConfigDirs = []string{v.path("secret")}
	v.spec.Git = &podspec.Git{URL: v.path("never-asked"), Dir: v.path("workspace")}
	v.spec.Setup = []podspec.Step{{Name: "once", Command: []string{"true"}, When: podspec.OnChange}}
	v.prepare()
	v.want("agent/auth.json", "rotated")
	v.write("agent/"+notesFile, `{"version":2}`)
	v.fail(link.StageConfig, "newer pi-bridge")
}
