package prepare

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/internal/podspec"
)

// commitID is a ref that never moves, and that a remote does not know in its short form.
var commitID = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// Fetch gives a clone the branches and tags that a new one would have, and reports whether that would also be at the
// same commit. It leaves the files alone, since setup steps have built on them. output runs a command.
func Fetch(ctx context.Context, spec *podspec.Git, output func(ctx context.Context, args, env []string) (string, error)) (current bool, err error) {
	if spec == nil {
		return true, nil
	}
	git := newGit(nil).in(cmp.Or(spec.Dir, "."))
	refs := []string{"+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"}
	wanted := spec.Ref
	isBranch := func() bool {
		_, err := output(ctx, slices.Concat(git.args, []string{"show-ref", "--quiet", "--verify", "refs/heads/" + spec.Ref}), git.env)
		return err == nil
	}
	if !commitID.MatchString(spec.Ref) || isBranch() {
		// FETCH_HEAD stands for the first that is named.
		refs, wanted = slices.Insert(refs, 0, cmp.Or(spec.Ref, "HEAD")), "FETCH_HEAD"
	}
	fetch := []string{"-c", "gc.auto=0", "-c", "maintenance.auto=false", "fetch", "--quiet", "--prune", "--no-recurse-submodules", "--", "origin"}
	if _, err := output(ctx, slices.Concat(git.args, fetch, refs), git.env); err != nil {
		return false, err
	}
	answer, err := output(ctx, slices.Concat(git.args, []string{"rev-parse", "HEAD", wanted + "^{commit}"}), git.env)
	commits := strings.Fields(answer)
	return len(commits) == 2 && commits[0] == commits[1], err
}
