package prepare

import (
	"os"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// withRepository returns a volume that clones a repository in which each commit's file "which" names it.
func withRepository(t *testing.T) *volume {
	v := newVolume(t)
	v.sh(`git init -q -b main origin; cd origin; mkdir src; echo code >src/code
		commit() { echo $1 >which; git add .; git -c user.name=test -c user.email=test@example.com commit -qm $1; }
		commit commit; git rev-parse HEAD >../commit
		commit tag; git tag v1
		commit main
		git checkout -qb feature/x; commit branch
		git checkout -q --detach; commit pull; git update-ref refs/pull/1/head HEAD
		git checkout -q main; git update-server-info`)
	v.spec.Git = &podspec.Git{URL: "file://" + v.path("origin"), Dir: v.path("workspace")}
	return v
}

func TestRefIsABranchATagOrACommit(t *testing.T) {
	v := withRepository(t)
	commit, err := os.ReadFile(v.path("commit"))
	v.check(err)
	for ref, want := range map[string]string{
		"": "main", "main": "main", "feature/x": "branch", "v1": "tag", string(commit[:40]): "commit", "refs/pull/1/head": "pull",
	} {
		v.sh(`rm -rf workspace; mkdir -p workspace/lost+found`)
		v.spec.Git.Ref = ref
		v.prepare(cloneStep)
		v.want("workspace/which", want)
		v.sh(`cd workspace; test -z "$(git status --porcelain)"`)
	}
}

func TestCloneHappensOnceAndKeepsTheUsersFiles(t *testing.T) {
	v := withRepository(t)
	v.write("workspace/which", "mine")
	v.write("workspace/src/other", "mine")
	v.prepare(cloneStep)
	v.want("workspace/which", "mine")
	v.want("workspace/src/other", "mine")
	v.want("workspace/src/code", "code")
	v.sh(`rm -rf workspace/.git workspace/src/code`)
	v.prepare()
	v.want("workspace/src/code", absent)
}

func TestAnInterruptedCloneIsFinishedAtTheNextStart(t *testing.T) {
	v := withRepository(t)
	v.write("workspace/"+partialDir+"/.git/half", "")
	v.prepare(cloneStep)
	v.want("workspace/"+partialDir, absent)
	v.want("workspace/.git/half", absent)

	v.sh(`rm -r agent; cd workspace; mkdir ` + wholeDir + `; mv which ` + wholeDir)
	v.prepare()
	v.want("workspace/which", "main")
	v.want("workspace/"+wholeDir, absent)
}

func TestABadURLOrRefIsNamedAndLeavesNothing(t *testing.T) {
	v := withRepository(t)
	good := v.spec.Git.URL
	for _, c := range []struct{ url, ref, want string }{
		{good, "missing", `find "missing"`},
		{good, "--orphan=x", "not the name of a branch"},
		{good, "main:other", "not the name of a branch"},
		{"--bare", "", "'--bare' does not exist"},
		{"http://user:password@127.0.0.1:1/repo", "", "put it in a Secret"},
	} {
		v.spec.Git.URL, v.spec.Git.Ref = c.url, c.ref
		v.fail(link.StageWorkspace, c.want)
		v.sh(`test -z "$(ls -A workspace)"`)
	}
}
