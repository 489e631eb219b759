package prepare

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/internal/gitremote"
)

// originFile holds an origin. It is in .git so that it goes with the clone, to a fork or another session.
const originFile = ".git/pi-operator-origin.json"

// origin is what a workspace was cloned from.
type origin struct {
	// URL has no user name.
	URL string `json:"url"`
	Ref string `json:"ref,omitempty"`
}

var (
	userInURL = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*://)?[^/]*@`)
	// fetchedRef matches what a clone may not bring: a commit, or a ref by its full name.
	fetchedRef = regexp.MustCompile(`^(refs/|pull/|merge-requests/|[0-9a-f]{40,64}$)`)
)

func newOrigin(url, ref string) origin {
	return origin{URL: userInURL.ReplaceAllString(url, "$1"), Ref: ref}
}

func (o origin) String() string {
	if o.URL == "" {
		return "a repository with no remote"
	}
	if o.Ref == "" {
		return o.URL
	}
	return o.URL + " at " + o.Ref
}

func (o origin) sameAs(other origin) bool {
	return gitremote.SameRepository(o.URL, other.URL) && o.Ref == other.Ref
}

func (o origin) save(dir string) error {
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, originFile), text, 0o664)
}

// mismatchError says that the workspace is a clone of something else.
type mismatchError struct{ have, want origin }

func (e *mismatchError) Error() string {
	return fmt.Sprintf("the workspace holds %s, but spec.workspace.git asks for %s. Nothing was changed. "+
		"To keep the files, set the spec back, or point the clone's remote and HEAD at what it asks for. "+
		"For a new clone, use another session name, or delete the session and its claim", e.have, e.want)
}

// checkOrigin checks that the repository in dir is the one that is wanted.
func (p *preparation) checkOrigin(ctx context.Context, dir string, want origin) error {
	var noted origin
	isNoted := readJSON(filepath.Join(dir, originFile), &noted)
	if isNoted && noted.sameAs(want) {
		return nil
	}
	if err := findGit(); err != nil {
		return err
	}
	found := inspect(ctx, newGit(p.runner).in(dir))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	have := found.origin()
	matches := found.hasRemote(want.URL) && found.isAt(ctx, want.Ref)
	if isNoted {
		have = noted
		matches = matches || found.resolved(have).sameAs(found.resolved(want))
	} else {
		matches = matches || found.startedAs(ctx, want)
	}
	if !matches {
		return &mismatchError{have: have, want: want}
	}
	_ = want.save(dir) // Where it can't be written, as on a full volume, the next start looks again.
	return nil
}

// checkout is what a repository itself shows of where it came from.
type checkout struct {
	git     *gitCommand
	remotes []string
	// branch is empty if HEAD is detached.
	branch, defaultBranch string
	// clonedFrom and checkedOut are from the reflog, and empty once that has expired.
	clonedFrom string
	checkedOut []string
}

func inspect(ctx context.Context, git *gitCommand) checkout {
	c := checkout{git: git, branch: git.output(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")}
	c.defaultBranch = strings.TrimPrefix(git.output(ctx, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"), "refs/remotes/origin/")
	c.remotes = git.configValues(ctx, `^remote\..*\.url$`)
	for line := range strings.SplitSeq(git.output(ctx, "reflog", "show", "--format=%gs", "HEAD", "--"), "\n") {
		if url, ok := strings.CutPrefix(line, "clone: from "); ok {
			c.clonedFrom = url
		} else if strings.HasPrefix(line, "checkout: moving from ") {
			c.checkedOut = append(c.checkedOut, line[strings.LastIndexByte(line, ' ')+1:])
		}
	}
	return c
}

func (c checkout) origin() origin {
	if len(c.remotes) == 0 {
		return newOrigin(c.clonedFrom, c.branch)
	}
	return newOrigin(c.remotes[0], c.branch)
}

func (c checkout) resolved(o origin) origin {
	o.Ref = cmp.Or(o.Ref, c.defaultBranch)
	return o
}

func (c checkout) hasRemote(url string) bool {
	return slices.ContainsFunc(c.remotes, func(remote string) bool { return gitremote.SameRepository(remote, url) })
}

func (c checkout) commit(ctx context.Context, ref string) string {
	return c.git.output(ctx, "rev-parse", "--quiet", "--verify", ref+"^{commit}")
}

func (c checkout) isAt(ctx context.Context, ref string) bool {
	ref = cmp.Or(ref, c.defaultBranch)
	if c.branch != "" {
		return c.branch == ref
	}
	commit := c.commit(ctx, ref)
	return commit != "" && commit == c.commit(ctx, "HEAD")
}

// startedAs tells whether a clone with no record began as want, wherever the work has taken it since.
func (c checkout) startedAs(ctx context.Context, want origin) bool {
	switch {
	case !c.hasRemote(want.URL) && !gitremote.SameRepository(c.clonedFrom, want.URL):
		return false
	case want.Ref == "", want.Ref == "HEAD", slices.Contains(c.checkedOut, want.Ref):
		return true
	case c.clonedFrom == "":
		return fetchedRef.MatchString(want.Ref) || c.commit(ctx, want.Ref) != ""
	default:
		return fetchedRef.MatchString(want.Ref) && slices.Contains(c.checkedOut, "FETCH_HEAD")
	}
}
