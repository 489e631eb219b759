package prepare

import (
	"os"
	"testing"
)

func TestAFetchBringsOtherBranchesAndTellsWhetherTheClonesOwnRefHasMoved(t *testing.T) {
	for ref, moves := range map[string]bool{"": true, "main": true, "v1": true, "20250101": true, "feature/x": false, "refs/pull/1/head": false, "COMMIT": false} {
		t.Run(ref, func(t *testing.T) {
			v := withRepository(t)
			v.spec.Git.Ref = ref
			if ref == "COMMIT" {
				commit, err := os.ReadFile(v.path("commit"))
				v.check(err)
				v.spec.Git.Ref = string(commit[:10])
			}
			v.sh(`git -C origin branch old; git -C origin branch 20250101`)
			v.prepare(cloneStep)
			want := func(current bool) {
				t.Helper()
				if got, err := Fetch(t.Context(), v.spec.Git, v.Output); got != current || err != nil {
					t.Errorf("current is %t: %v", got, err)
				}
			}
			v.sh(`cd origin; git branch -m old new`)
			want(true)
			v.sh(`cd workspace; git rev-parse origin/new origin/HEAD; test -z "$(git branch -r --list origin/old)"`)
			v.sh(`cd origin; git tag -f v1; git branch -f 20250101 HEAD~; git reset -q --hard HEAD~`)
			want(!moves)
			v.sh(`cd workspace; test -z "$(git status --porcelain)"; rm -rf ../origin`)
			if _, err := Fetch(t.Context(), v.spec.Git, v.Output); err == nil {
				t.Error("a repository that is gone gives no error")
			}
		})
	}
}
