package prepare

import (
	"slices"
	"strings"
	"testing"
)

func TestACommitWorksAndTheUsersOwnIdentityWins(t *testing.T) {
	v := newVolume(t)
	v.prepare()
	const commit = `git commit -qm work --allow-empty; git log -1 --format='%an <%ae>' >author`
	v.sh(`git init -q; ` + commit)
	v.want("author", "Pi <pi@localhost>")

	v.write("home/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com")
	v.prepare()
	v.sh(commit)
	v.want("author", "Ada <ada@example.com>")
}

func TestNpmInstallsToolsInTheHomeFolderUnlessItWasToldWhere(t *testing.T) {
	v := newVolume(t)
	v.write("tool/package.json", `{"name": "greet", "version": "1.0.0", "bin": "greet"}`)
	v.write("tool/greet", "#!/bin/sh\necho hello\n")
	v.sh(`npm install --global --offline --install-links --no-audit ./tool; rm -r tool; greet >said; test -e home/.local/bin/greet`)
	v.want("said", "hello")

	setsPrefix := func(env ...string) bool {
		added := Environment(Pi{Env: append(env, "HOME="+v.path("home"))}.getenv)
		return slices.ContainsFunc(added, func(variable string) bool { return strings.HasPrefix(variable, "NPM_CONFIG_PREFIX=") })
	}
	if setsPrefix("npm_config_prefix=/opt") {
		t.Error("the image's prefix is overridden")
	}
	for _, npmrc := range []string{"fund=false\nprefix = /opt\n", "\ufeffprefix=/opt\r\n"} {
		v.write("home/.npmrc", npmrc)
		if setsPrefix() {
			t.Errorf("the prefix in %q is overridden", npmrc)
		}
	}
}
