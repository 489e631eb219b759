package prepare

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/internal/podspec"
)

// queryTimeout bounds a command that only looks at the volume.
const queryTimeout = 2 * time.Minute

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

// output returns git's answer, or nothing if it has none.
func (g *gitCommand) output(ctx context.Context, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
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
	answer := g.output(ctx, slices.Concat([]string{"config"}, options, []string{"--null", "--get-regexp", pattern})...)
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

func (p *preparation) gitClone(ctx context.Context, spec podspec.Git, dir string) error {
	if err := findGit(); err != nil {
		return err
	}
	git := newGit(p.runner)
	// Git itself would wait minutes for an address that is closed.
	if p.dialsDirectly(ctx, git, spec) {
		if err := checkReachable(ctx, spec.URL); err != nil {
			return err
		}
	}
	if err := git.clone(ctx, spec, dir); err != nil {
		return err
	}
	git.fetchContent(ctx, dir, 0)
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
