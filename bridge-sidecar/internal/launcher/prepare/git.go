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
	"strconv"

	"github.com/pi-operator/pi-operator/bridge-sidecar/podspec"
)

// Git gives these two to a shell. They are constant, and learn their paths from the environment.
const (
	credentialHelper = `!f() { test "$1" = get || return 0; cd "$PI_OPERATOR_GIT_SECRET" &&` +
		` printf 'username=%s\npassword=%s\n' "$(cat username)" "$(cat password)"; }; f`
	sshCommand = `ssh -i "$PI_OPERATOR_GIT_SECRET/ssh-privatekey" -o IdentitiesOnly=yes -o BatchMode=yes` +
		` -o StrictHostKeyChecking=yes -o "UserKnownHostsFile=\"$PI_OPERATOR_GIT_SECRET/known_hosts\""` +
		` -o ConnectTimeout=60 -o ServerAliveInterval=30`
)

var (
	// notARef matches what git would read as an option, a refspec or an expression.
	notARef       = regexp.MustCompile(`^[-+]|[\x00-\x20\x7f~^:?*\[\\]|@\{|\.\.`)
	passwordInURL = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://[^/:]*:[^/]*@`)
)

// TrustWorkspace returns the variables that make git work in a workspace whose top folder is another
// user's, as that of a claim is. They add to the settings that getenv shows.
func TrustWorkspace(dir string, getenv func(string) string) []string {
	n, _ := strconv.ParseUint(getenv("GIT_CONFIG_COUNT"), 10, 16) // 0 if unset
	return []string{
		fmt.Sprintf("GIT_CONFIG_KEY_%d=safe.directory", n),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, dir),
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", n+1),
	}
}

// gitCommand runs git with settings that hold for that run only, and so never reach .git/config.
type gitCommand struct {
	runner    Runner
	args, env []string
}

func (g *gitCommand) run(ctx context.Context, args ...string) error {
	return g.runner.Run(ctx, slices.Concat(g.args, args), g.env)
}

func gitClone(ctx context.Context, runner Runner, spec podspec.Git, dir string) error {
	if passwordInURL.MatchString(spec.URL) {
		return errors.New("the repository's URL holds a password; put it in a Secret with the keys username and password")
	}
	if notARef.MatchString(spec.Ref) {
		return fmt.Errorf("%q is not the name of a branch, a tag or a commit", spec.Ref)
	}
	if _, err := exec.LookPath("git"); err != nil {
		return fmt.Errorf("cloning needs git in Pi's image: %w", err)
	}
	git := &gitCommand{
		runner: runner,
		// A transfer that stands still for five minutes fails, to be tried again.
		args: []string{"git", "-c", "advice.detachedHead=false", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=300"},
		env:  []string{"GIT_TERMINAL_PROMPT=0"},
	}
	if spec.CredentialsDir != "" {
		private, err := os.MkdirTemp("", "pi-operator-git-")
		if err != nil {
			return fmt.Errorf("cloning with a Secret needs a writable temporary directory: %w", err)
		}
		defer func() { _ = os.RemoveAll(private) }()
		if err := git.authenticate(spec, private); err != nil {
			return err
		}
	}
	if spec.Ref == "" {
		return git.run(ctx, "clone", "--", spec.URL, dir)
	}
	if err := git.run(ctx, "clone", "--no-checkout", "--origin=origin", "--", spec.URL, dir); err != nil {
		return err
	}
	git.args = append(git.args, "-C", dir)
	return git.checkOut(ctx, spec.Ref)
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
func (g *gitCommand) authenticate(spec podspec.Git, private string) error {
	has := map[string]bool{}
	// Hosts that take a token as the password want some user name, but few care which.
	defaults := map[string]string{"username": "x-access-token"}
	for _, key := range []string{"username", "password", "ssh-privatekey", "known_hosts"} {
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
	g.env = append(g.env, "PI_OPERATOR_GIT_SECRET="+private)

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
	if !has["ssh-privatekey"] || !has["known_hosts"] {
		return errors.New("the repository's Secret needs the keys ssh-privatekey and known_hosts for an SSH URL;" +
			" ssh-keyscan prints the second")
	}
	g.env = append(g.env, "GIT_SSH_COMMAND="+sshCommand)
	return nil
}
