package prepare

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/launcher/gitssh"
	"github.com/pi-operator/pi-operator/bridge-sidecar/podspec"
)

// askTimeout bounds a command that only looks at the volume.
const askTimeout = 2 * time.Minute

// Git gives these to a shell. They are constant, and learn their paths from the environment.
const (
	credentialHelper = `!f() { test "$1" = get || return 0; cd "$PI_OPERATOR_GIT_SECRET" &&` +
		` printf 'username=%s\npassword=%s\n' "$(cat username)" "$(cat password)"; }; f`
	sshCommand = `ssh -i "$PI_OPERATOR_GIT_SECRET/ssh-privatekey" -o IdentitiesOnly=yes -o BatchMode=yes` +
		` -o StrictHostKeyChecking=yes -o "UserKnownHostsFile=\"$PI_OPERATOR_GIT_SECRET/known_hosts\""` +
		` -o ConnectTimeout=60 -o ServerAliveInterval=30`
	ownSSHCommand = `"$PI_OPERATOR_PROGRAM" launch ` + gitssh.Verb
)

var (
	// notARef matches what git would read as an option, a refspec or an expression.
	notARef       = regexp.MustCompile(`^[-+]|[\x00-\x20\x7f~^:?*\[\\]|@\{|\.\.`)
	passwordInURL = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://[^/:]*:[^/]*@`)
)

// gitCommand runs git with settings that hold for that run only, and so never reach .git/config.
type gitCommand struct {
	runner    Runner
	args, env []string
}

func findGit() error {
	if _, err := exec.LookPath("git"); err != nil {
		return fmt.Errorf("spec.workspace.git needs git in Pi's image: %w", err)
	}
	return nil
}

func newGit(runner Runner) *gitCommand {
	return &gitCommand{
		runner: runner,
		// A transfer that stands still for five minutes fails, to be tried again.
		args: []string{"git", "-c", "advice.detachedHead=false", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=300"},
		// LFS files are fetched apart, so that their failure is not the clone's.
		env: []string{"GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=1"},
	}
}

// in returns the same git for another working directory.
func (g *gitCommand) in(dir string) *gitCommand {
	return &gitCommand{runner: g.runner, args: slices.Concat(g.args, []string{"-C", dir}), env: g.env}
}

func (g *gitCommand) run(ctx context.Context, args ...string) error {
	return g.runner.Run(ctx, slices.Concat(g.args, args), g.env)
}

// ask returns git's answer, or nothing if it has none.
func (g *gitCommand) ask(ctx context.Context, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answer, err := g.runner.Output(ctx, slices.Concat(g.args, args), g.env)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(answer, "\n")
}

// configValues returns the values of the settings whose names match pattern.
func (g *gitCommand) configValues(ctx context.Context, pattern string, options ...string) []string {
	var values []string
	answer := g.ask(ctx, slices.Concat([]string{"config"}, options, []string{"--null", "--get-regexp", pattern})...)
	for setting := range strings.SplitSeq(answer, "\x00") {
		if _, value, ok := strings.Cut(setting, "\n"); ok {
			values = append(values, value)
		}
	}
	return values
}

func checkSource(spec podspec.Git) error {
	if passwordInURL.MatchString(spec.URL) {
		return errors.New("the repository's URL holds a password; put it in a Secret with the keys username and password")
	}
	if notARef.MatchString(spec.Ref) {
		return fmt.Errorf("%q is not the name of a branch, a tag or a commit", spec.Ref)
	}
	return nil
}

func gitClone(ctx context.Context, runner Runner, spec podspec.Git, dir string) error {
	if err := findGit(); err != nil {
		return err
	}
	git := newGit(runner)
	if spec.CredentialsDir != "" {
		private, err := os.MkdirTemp("", "pi-operator-git-")
		if err != nil {
			return fmt.Errorf("cloning with a Secret needs a writable temporary directory: %w", err)
		}
		defer func() { _ = os.RemoveAll(private) }()
		if err := git.authenticate(ctx, spec, private); err != nil {
			return err
		}
	}
	if err := git.clone(ctx, spec, dir); err != nil {
		return err
	}
	git.complete(ctx, dir, 0)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return newOrigin(spec.URL, spec.Ref).save(dir)
}

func (g *gitCommand) clone(ctx context.Context, spec podspec.Git, dir string) error {
	if spec.Ref == "" {
		return g.run(ctx, "clone", "--", spec.URL, dir)
	}
	if err := g.run(ctx, "clone", "--no-checkout", "--origin=origin", "--", spec.URL, dir); err != nil {
		return err
	}
	return g.in(dir).checkOut(ctx, spec.Ref)
}

func (g *gitCommand) checkOut(ctx context.Context, ref string) error {
	if g.run(ctx, "checkout", "--force", ref, "--") == nil {
		return nil
	}
	// A clone brings only branches and tags: no pull request's ref, and no commit that only such a ref reaches.
	if err := g.run(ctx, "fetch", "--", "origin", ref); err != nil {
		return fmt.Errorf("find %q in the repository: %w", ref, err)
	}
	return g.run(ctx, "checkout", "--force", "--detach", "FETCH_HEAD", "--")
}

// authenticate has git use the Secret through a copy in private, because ssh refuses a key that others may
// read or that lacks its last newline.
func (g *gitCommand) authenticate(ctx context.Context, spec podspec.Git, private string) error {
	has := map[string]bool{}
	// Hosts that take a token as the password want some user name, but few care which.
	defaults := map[string]string{"username": "x-access-token"}
	for _, key := range []string{"username", "password", gitssh.KeyFile, gitssh.HostsFile} {
		value, err := readFile(os.OpenFile, filepath.Join(spec.CredentialsDir, key))
		if has[key] = err == nil; errors.Is(err, fs.ErrNotExist) {
			value.content = []byte(defaults[key])
		} else if err != nil {
			return fmt.Errorf("read the repository's Secret: %w", err)
		}
		content := bytes.TrimRight(bytes.ReplaceAll(value.content, []byte("\r\n"), []byte("\n")), "\n")
		if err := os.WriteFile(filepath.Join(private, key), append(content, '\n'), 0o600); err != nil {
			return err
		}
	}
	g.env = append(g.env, gitssh.EnvSecret+"="+private)

	if remote, err := url.Parse(spec.URL); err == nil && (remote.Scheme == "https" || remote.Scheme == "http") {
		if !has["password"] {
			return errors.New("the repository's Secret needs the keys username and password for an HTTP URL")
		}
		// The empty helper turns off any that would store the password. Ours answers for this host alone, so
		// that a redirect can't take the password elsewhere.
		scope := "credential." + remote.Scheme + "://" + remote.Host
		g.args = append(g.args, "-c", "credential.helper=", "-c", scope+".helper="+credentialHelper)
		return nil
	}
	if !has[gitssh.KeyFile] || !has[gitssh.HostsFile] {
		return errors.New("the repository's Secret needs the keys ssh-privatekey and known_hosts for an SSH URL;" +
			" ssh-keyscan prints the second")
	}
	return g.chooseSSH(ctx)
}

// chooseSSH takes the image's ssh, which follows the image's configuration, wherever it can run.
func (g *gitCommand) chooseSSH(ctx context.Context) error {
	if g.runner.Run(ctx, []string{"ssh", "-V"}, nil) == nil {
		g.env = append(g.env, "GIT_SSH_COMMAND="+sshCommand)
		return nil
	}
	self, err := os.Executable()
	g.env = append(g.env, "GIT_SSH_COMMAND="+ownSSHCommand, "GIT_SSH_VARIANT=ssh", "PI_OPERATOR_PROGRAM="+self)
	return err
}
