package prepare

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const repositoryScript = `
	git config --global user.name test; git config --global user.email test@example.com; git config --global protocol.file.allow always
	new() { git init -q -b main $1; echo $1 >$1/which; save $1; }
	save() { git -C $1 add .; git -C $1 commit -qm save; git -C $1 update-server-info; }
	nest() { git -C $1 submodule -q add ../$2 "$3"; save $1; }
`

func TestSubmodulesAreClonedAndThoseThatFailAreNamed(t *testing.T) {
	v := newVolume(t)
	v.sh(repositoryScript + `new inner; new lib; new gone; new origin
		nest lib inner inner; nest origin gone "a gone"; nest origin lib deps/lib; mv gone away`)
	v.spec.Git = &podspec.Git{URL: "file://" + v.path("origin"), Dir: v.path("workspace")}
	v.prepare(cloneStep)
	v.want("workspace/deps/lib/inner/which", "inner")
	v.lacks(link.ReasonSubmodulesMissing, `empty: "a gone". `, "git submodule update")
	v.sh(`cd workspace; test -z "$(git status --porcelain)"; git -C deps/lib/inner log`)

	v.sh(`mv away gone; git -C workspace submodule update --init --recursive`)
	v.prepare()
	v.lacks(link.ReasonSubmodulesMissing)
}

func TestLFSFilesAreFetchedAndPointersAreNamed(t *testing.T) {
	v := newVolume(t)
	v.sh(repositoryScript + `new origin; cd origin; git lfs install --local; git lfs track '*.bin'; echo large >a.bin; save .`)
	v.spec.Git = &podspec.Git{URL: "file://" + v.path("origin"), Dir: v.path("workspace")}
	v.prepare(cloneStep)
	v.want("workspace/a.bin", "large")
	v.lacks(link.ReasonLFSFilesMissing)
	v.sh(`cd workspace; test -z "$(git status --porcelain)"`)

	v.sh(`rm -rf workspace origin/.git/lfs/objects`)
	v.prepare(cloneStep)
	v.want("workspace/which", "origin")
	v.lacks(link.ReasonLFSFilesMissing, `"a.bin"`, "git lfs pull")
}

func TestARefAndSubmodulesAreClonedOnAVolumeThatMapsOwners(t *testing.T) {
	v := newVolume(t)
	v.sh(repositoryScript + `new lib; new origin; nest origin lib lib; git -C origin tag v1; git -C origin update-server-info`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, file, _ := strings.Cut(r.URL.Path[1:], "/")
		http.ServeFile(w, r, v.path(name+"/.git/"+file))
	}))
	defer server.Close()
	// With this variable git takes every folder for another user's.
	v.env = append(v.env, "GIT_TEST_ASSUME_DIFFERENT_OWNER=1")
	v.spec.Git = &podspec.Git{URL: server.URL + "/origin", Ref: "v1", Dir: v.path("workspace")}
	v.prepare(cloneStep)
	v.want("workspace/lib/which", "lib")
	v.sh(`git -C workspace status; git -C workspace/lib status`)
}

func TestAnOmissionFitsItsLimitWhateverItNames(t *testing.T) {
	var p preparation
	p.omit("Reason", "Missing", strings.Fields(strings.Repeat("\x1b[2J"+strings.Repeat("é", 200)+" ", 1000)), "the way out")
	message := p.omissions[0].Message
	if len(message) > link.MaxOmission || strings.Contains(message, "\x1b") || !strings.HasSuffix(message, ", 998 more. the way out") {
		t.Fatalf("the message is %q", message)
	}
}
