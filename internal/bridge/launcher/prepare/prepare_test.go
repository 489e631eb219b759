package prepare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	"github.com/pi-operator/pi-operator/internal/podspec"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// volume is a session's files, and the Runner that prepares them.
type volume struct {
	*testing.T
	dir     string
	spec    podspec.Prepare
	env     []string
	began   []string
	program string
	// args are Pi's, and omissions what the last preparation said that it lacks.
	args      []string
	omissions []link.Omission
	// log has every command line, with what the command printed.
	log strings.Builder
}

func newVolume(t *testing.T) *volume {
	t.Parallel()
	v := &volume{T: t, dir: t.TempDir(), program: testenv.Pi(t)}
	v.spec.AgentDir = v.path("agent")
	v.env = append(os.Environ(), "HOME="+v.path("home"), "XDG_CONFIG_HOME=", "GIT_CONFIG_NOSYSTEM=1", "no_proxy=*", "PI_OFFLINE=1",
		"PI_CODING_AGENT_DIR="+v.spec.AgentDir, "PATH="+filepath.Dir(testenv.Tool(t, "git-lfs"))+":"+os.Getenv("PATH"))
	v.env = append(v.env, Environment(Pi{Env: v.env}.getenv)...)
	v.check(os.Mkdir(v.path("home"), 0o755))
	return v
}

func (v *volume) Begin(step string) { v.began = append(v.began, step) }

func (v *volume) Run(ctx context.Context, args, env []string) error {
	_, err := v.Output(ctx, args, env)
	return err
}

func (v *volume) Output(ctx context.Context, args, env []string) (string, error) {
	// As in the launcher, the command is found in the PATH that it will have.
	cmd := exec.CommandContext(ctx, "env", args...)
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = v.dir, slices.Concat(v.env, env), &stdout, &stderr
	err := cmd.Run()
	fmt.Fprintln(&v.log, args, env, &stdout, &stderr)
	if err != nil {
		return "", fmt.Errorf("%w: %s%s", err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func (v *volume) try() error {
	v.began = nil
	pi := Pi{Program: []string{v.program}, Args: piargs.Parse(v.args), Env: v.env, Dir: v.dir}
	p := &preparation{pi: pi, runner: v, flush: func(string) error { return nil }}
	err := p.run(v.Context(), v.spec)
	v.omissions = p.omissions
	return err
}

// lacks expects one omission with that reason, which holds each of the texts. With no text it expects none.
func (v *volume) lacks(reason string, texts ...string) {
	v.Helper()
	i := slices.IndexFunc(v.omissions, func(o link.Omission) bool { return o.Reason == reason })
	if (i >= 0) != (len(texts) > 0) {
		v.Fatalf("the omissions are %v, want %s with %q\n%s", v.omissions, reason, texts, &v.log)
	}
	for _, text := range texts {
		if !strings.Contains(v.omissions[i].Message, text) {
			v.Fatalf("the omission is %v, want %q in it", v.omissions[i], text)
		}
	}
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
	v.sh(`ls -l agent/skills/x/run | grep '^-rwxrwx---'; ls -ld agent/skills/x agent/.pi-operator | grep -c '^drwxrw' | grep 2`)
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

func TestAFileRemovedFromItsSourceGoesEvenIfPiChangedIt(t *testing.T) {
	v := newVolume(t)
	v.spec.ConfigDirs = []string{v.path("config")}
	v.write("config/nested/untouched", "x")
	v.write("config/auth.json", "key")
	v.prepare()
	v.write("agent/auth.json", "key, rotated")
	v.write("agent/own", "Pi's")
	v.spec.ConfigDirs = nil
	v.prepare()
	v.want("agent/nested", absent)
	v.want("agent/auth.json", absent)
	v.want("agent/own", "Pi's")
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
