package gitremote

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachFormOfURLIsRead(t *testing.T) {
	for text, want := range map[string]string{
		"https://Git.Test/team/shop.git":     "https  git.test:443 /team/shop.git",
		"http://ada@git.test:3000/a%20b/":    "http ada git.test:3000 /a b/",
		"ssh://git@git.test:2222/~ada/shop":  "ssh git git.test:2222 ~ada/shop",
		"git+ssh://[fd00::1]/srv/shop":       "ssh  [fd00::1]:22 /srv/shop",
		"git@git.test:team/shop.git":         "ssh git git.test:22 team/shop.git",
		"ada@corp@[fd00::1]:/srv/shop":       "ssh ada@corp [fd00::1]:22 /srv/shop",
		"git://git.test/shop":                "",
		"file:///srv/shop":                   "",
		"/srv/a:b":                           "",
		"codecommit::eu-west-1://repository": "",
		"ext::command":                       "",
	} {
		got := ""
		if r, ok := Parse(text); ok {
			got = fmt.Sprint(r.Scheme, " ", r.User, " ", r.Address(), " ", r.Path)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

// Git replaces the longest prefix that fits, and the proxy must then know the repository by what is left.
func TestAURLOfTheSameServerLosesAPrefixAndKeepsItsName(t *testing.T) {
	for spec, others := range map[string][]string{
		"https://ada@git.test/team/shop": {"../lib.git", "https://git.test/team/lib/"},
		"git@git.test:team/shop.git":     {"../lib", "ssh://git@git.test/team/lib", "git@git.test:/team/lib.git"},
		"ssh://git@git.test/team/shop":   {"git@git.test:team/lib"},
		"ssh://git.test:2222/team/shop":  {"ssh://git.test:2222/team/lib"},
	} {
		remote, _ := Parse(spec)
		rewritten := func(url string) string {
			rest := url
			for _, prefix := range remote.Prefixes() {
				if after, ok := strings.CutPrefix(url, prefix); ok && len(after) < len(rest) {
					rest = after
				}
			}
			return Name(rest)
		}
		if rewritten(spec) != "team/shop" || Name(remote.Path) != "team/shop" {
			t.Errorf("%s became %s", spec, rewritten(spec))
		}
		for _, other := range others {
			module, ok := remote.Submodule(other)
			isRelative := strings.HasPrefix(other, ".")
			if !ok || !module.SameServer(remote) || Name(module.Path) != "team/lib" || !isRelative && rewritten(other) != "team/lib" {
				t.Errorf("beside %s, %s is %+v and became %s", spec, other, module, rewritten(other))
			}
		}
		for _, stranger := range []string{"https://git.test.example/team/lib", "http://git.test/team/lib", "git@git.test.example:team/lib"} {
			if module, _ := remote.Submodule(stranger); module.SameServer(remote) || rewritten(stranger) != stranger {
				t.Errorf("%s is taken for the server of %s", stranger, spec)
			}
		}
	}
}
