package prepare

import (
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

func TestAnotherRepositoryOrRefIsRefusedAndNothingIsTouched(t *testing.T) {
	v := withRepository(t)
	first := v.spec.Git.URL
	v.prepare(cloneStep)
	v.sh(`git clone -q origin other; cd workspace; git checkout -qb work; echo mine >which`)

	v.spec.Git.URL = "file://" + v.path("other")
	v.fail(link.StageWorkspaceMismatch, "holds "+first+", but spec.workspace.git asks for "+v.spec.Git.URL+".")
	v.spec.Git.URL, v.spec.Git.Ref = first, "feature/x"
	v.fail(link.StageWorkspaceMismatch, first+" at feature/x")
	v.want("workspace/which", "mine")

	v.spec.Git.URL, v.spec.Git.Ref = first+"/", "main"
	v.prepare()

	v.sh(`rm -rf workspace/.git`)
	v.prepare()
	v.spec.Git.URL = "file://" + v.path("other")
	v.fail(link.StageWorkspaceMismatch, first)
}

func TestACloneThatWasPointedAtTheNewSpecIsAdopted(t *testing.T) {
	v := withRepository(t)
	v.prepare(cloneStep)
	v.spec.Git.URL, v.spec.Git.Ref = "file:///moved", "v1"
	v.sh(`git -C workspace remote set-url origin file:///moved`)
	v.fail(link.StageWorkspaceMismatch, "file:///moved at v1")
	v.sh(`git -C workspace checkout -q v1`)
	v.prepare()
	v.sh(`git -C workspace checkout -qb work`)
	v.prepare()
}

func TestACloneWithNoRecordIsAdoptedOnlyIfItBeganAsTheSpecAsks(t *testing.T) {
	v := withRepository(t)
	url := v.spec.Git.URL
	for _, ref := range []string{"", "main", "feature/x", "v1", "refs/pull/1/head"} {
		v.sh(`rm -rf workspace`)
		v.spec.Git.URL, v.spec.Git.Ref = url, ref
		v.prepare(cloneStep)
		v.sh(`cd workspace; rm ` + originFile + `; git checkout -qb work; git commit -qm work --allow-empty; git remote set-url origin /fork`)
		v.spec.Git.URL = "file:///other"
		v.fail(link.StageWorkspaceMismatch, "holds /fork at work")
		v.spec.Git.URL, v.spec.Git.Ref = url, "another"
		v.fail(link.StageWorkspaceMismatch, "at another")
		v.spec.Git.Ref = ref
		v.prepare()

		v.sh(`cd workspace; rm ` + originFile + `; git remote set-url origin ` + url + `; git reflog expire --expire=now --all`)
		v.prepare()
	}
	v.sh(`rm -rf workspace; git init -q workspace`)
	v.fail(link.StageWorkspaceMismatch, "a repository with no remote")
}

func TestTheURLsOfOneRepositoryAreAlike(t *testing.T) {
	for _, url := range []string{
		"https://git.example.com/team/shop", "https://me@Git.example.com:443/team/shop.git/",
		"git@git.example.com:team/shop.git", "ssh://git@git.example.com:2222/team/shop", "git://git.example.com/team/shop",
	} {
		if !newOrigin(url, "").sameAs(newOrigin("https://git.example.com/team/shop", "")) {
			t.Errorf("%s is taken for another repository", url)
		}
	}
	if got := newOrigin("https://me:secret@git.example.com/shop", "").URL; got != "https://git.example.com/shop" {
		t.Errorf("a message would show %s", got)
	}
}
