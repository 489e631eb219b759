package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/console"
	"github.com/pi-operator/pi-operator/test/testenv"
)

func TestMain(m *testing.M) { bridgetest.Main(m) }

// user runs the real binary on one session's folder, or on none.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func userOf(t *testing.T, options bridgetest.Options) (*user, *bridgetest.Bridge) {
	t.Parallel()
	b := bridgetest.Start(t, options)
	return &user{t: t, dir: b.Dir}, b
}

func (u *user) command(args ...string) *exec.Cmd {
	if u.dir != "" {
		args = append([]string{"--dir", u.dir}, args...)
	}
	binary := testenv.Build(u.t, "./cmd/kubectl-pi")
	cmd := exec.CommandContext(bridgetest.Context(u.t), binary, args...)
	// No test may find a developer's cluster. The race detector would otherwise sleep a second at each exit.
	home := u.t.TempDir()
	cmd.Env = append([]string{"HOME=" + home, "KUBECONFIG=" + filepath.Join(home, "none"), "TERM=xterm", "GORACE=atexit_sleep_ms=0"}, u.env...)
	return cmd
}

// pipe runs a verb with no terminal. It must end with the given code.
func (u *user) pipe(code int, input string, args ...string) (stdout, stderr string) {
	u.t.Helper()
	var out, errs strings.Builder
	cmd := u.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errs
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || cmd.ProcessState.ExitCode() != code {
		u.t.Fatalf("%q: %v, want exit status %d\n%s%s", args, err, code, &out, &errs)
	}
	return out.String(), errs.String()
}

// run returns the standard output of a verb that must succeed.
func (u *user) run(args ...string) string {
	u.t.Helper()
	stdout, _ := u.pipe(0, "", args...)
	return stdout
}

// fail returns the standard error of a verb that must end with the given code.
func (u *user) fail(code int, args ...string) string {
	u.t.Helper()
	_, stderr := u.pipe(code, "", args...)
	return stderr
}

func (u *user) terminal(args ...string) *console.Console {
	return console.Start(u.t, u.command(args...))
}
