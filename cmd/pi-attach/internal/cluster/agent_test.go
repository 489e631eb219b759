package cluster

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	"github.com/pi-operator/pi-operator/test/attachtest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

func extension(name string) string {
	return fmt.Sprintf(`export default (pi) => pi.registerCommand(%q, { handler: async () => {} });`, name)
}

// extensionsOf lists the commands that a real Pi gets from the tests' extensions.
func extensionsOf(t *testing.T, agent, cwd string, args []string) (names []string) {
	cmd := exec.Command(testenv.Pi(t), append([]string{"--mode", "rpc", "--no-session"}, args...)...)
	cmd.Dir, cmd.Env = cwd, testenv.PiEnv(t, agent)
	for _, name := range attachtest.Start(t, cmd).Call("get_commands").Get("commands.#.name").Array() {
		if strings.HasPrefix(name.Str, "x-") {
			names = append(names, name.Str)
		}
	}
	slices.Sort(names)
	return names
}

func TestThePodsPiLoadsTheExtensionsThatTheUsersOwnDoes(t *testing.T) {
	t.Parallel()
	folder := project(t, map[string]string{
		"agent/extensions/gate.ts":         extension("x-gate"),
		"agent/extensions/also-named.ts":   extension("x-also-named"),
		"agent/extensions/off.ts":          extension("x-off"),
		"agent/extensions/folder/index.ts": `export { default } from "./inner.ts";`,
		"agent/extensions/folder/inner.ts": extension("x-folder"),
		"elsewhere/listed.ts":              extension("x-listed"),
		".pi/extensions/own.ts":            extension("x-project"),

		"agent/npm/node_modules/@a/gate/package.json":                  `{"version": "1.0.0", "dependencies": {"old": "1", "name": "2"}, "pi": {"extensions": ["./main.js"]}}`,
		"agent/npm/node_modules/@a/gate/main.js":                       `import old from "old"; import name from "name";` + strings.Replace(extension(""), `""`, `"x-npm-" + old + name`, 1),
		"agent/npm/node_modules/old/package.json":                      `{"dependencies": {"name": "1"}}`,
		"agent/npm/node_modules/old/index.js":                          `module.exports = require("name");`,
		"agent/npm/node_modules/old/node_modules/name/index.js":        `module.exports = "1";`,
		"agent/npm/node_modules/name/index.js":                         `module.exports = "2";`,
		"agent/npm/node_modules/unrelated/index.js":                    extension("x-unrelated"),
		"agent/npm/node_modules/disabled/extensions/a.ts":              extension("x-disabled"),
		"agent/npm/node_modules/disabled/package.json":                 `{"version": "1.0.0"}`,
		"agent/git/git.test/team/tools/extensions/on.ts":               extension("x-git"),
		"agent/git/git.test/team/tools/extensions/off.ts":              extension("x-git-off"),
		"agent/git/git.test/team/tools/node_modules/unrelated/main.js": "",
		"narrowed/package.json":                                        `{"pi": {"extensions": ["./src/*.ts"]}}`,
		"narrowed/src/guard-a.ts":                                      extension("x-matched"),
		"narrowed/src/forced.ts":                                       extension("x-forced"),
		"narrowed/src/other.ts":                                        extension("x-other"),
		"one-file.ts":                                                  extension("x-one-file"),

		"agent/settings.json": "\ufeff" + `{"extensions": ["../elsewhere", "missing.ts", "-extensions/off.ts"], "defaultProjectTrust": "always",
			"packages": ["npm:@a/gate@1.0.0", {"source": "npm:disabled", "extensions": []}, "../one-file.ts", "../missing",
				{"source": "git:git@git.test:team/tools.git@v1", "extensions": ["-extensions/off.ts"]},
				{"source": "../narrowed", "extensions": ["guard-*.ts", "+src/forced.ts"]}]}`,
	})
	args := []string{"-e", "agent/extensions/also-named.ts", "-e", "one-file.ts"}
	want := []string{"x-also-named", "x-folder", "x-forced", "x-gate", "x-git", "x-listed", "x-matched", "x-npm-12", "x-one-file", "x-project"}
	if got := extensionsOf(t, folder.Agent, folder.Cwd, args); !slices.Equal(got, want) {
		t.Fatalf("the user's Pi has %q, want %q", got, want)
	}

	l, err := newLaunch(&config.Config{Cluster: new(config.Cluster)}, folder, piargs.Parse(args), nil)
	must(t, err)
	dir := t.TempDir()
	message := l.message(dir)
	for _, file := range message.Files {
		if strings.Contains(file.Path, "unrelated") {
			t.Errorf("%s is uploaded, though no package needs it", file.Path)
		}
		must(t, handles.WriteFile(filepath.Join(dir, file.Path), file.Content))
	}
	if got := extensionsOf(t, t.TempDir(), folder.Cwd, message.Args); !slices.Equal(got, want) || len(l.warnings) > 0 {
		t.Errorf("the pod's Pi has %q, want %q; the warnings: %q", got, want, l.warnings)
	}
}

func TestPiDoesNotStartWithoutAnExtensionThatCanNotBeUploaded(t *testing.T) {
	folder := project(t, map[string]string{"agent/extensions/gate.ts": ""})
	must(t, os.Truncate(filepath.Join(folder.Agent, "extensions", "gate.ts"), protocol.MaxLaunchBytes+1))
	c := &config.Config{Cluster: new(config.Cluster)}
	if _, err := newLaunch(c, folder, nil, nil); !strings.Contains(fmt.Sprint(err), "agent/extensions") {
		t.Errorf("got %v", err)
	}
	_, err := newLaunch(c, folder, piargs.Parse([]string{"-ne"}), nil)
	must(t, err)
}

func TestPiDoesNotStartWithoutAPackageUnlessItIsSkipped(t *testing.T) {
	folder := project(t, map[string]string{"agent/settings.json": `{"packages": ["npm:gate"]}`})
	c := &config.Config{Cluster: new(config.Cluster)}
	if _, err := newLaunch(c, folder, nil, nil); !strings.Contains(fmt.Sprint(err), "npm:gate") || !strings.Contains(err.Error(), "skipPackages") {
		t.Errorf("got %v", err)
	}
	c.Cluster.SkipPackages = []string{"npm:gate"}
	_, err := newLaunch(c, folder, nil, nil)
	must(t, err)
}

func TestTheUsersTrustGoesToThePodForTheProjectThatItWasGiven(t *testing.T) {
	for name, c := range map[string]struct{ saved, fallback, clone, extension, flag, want string }{
		"no decision":                   {},
		"trusted":                       {saved: `{"CWD": true}`, want: "--approve"},
		"trusted above":                 {saved: `{"/": true, "CWD": null}`, want: "--approve"},
		"refused below what is trusted": {saved: `{"/": true, "CWD": false}`, fallback: "always", want: "--no-approve"},
		"never":                         {fallback: "never", want: "--no-approve"},
		"always":                        {fallback: "always", clone: "https://git.test/other", want: "--approve"},
		"the daemon's own flag":         {saved: `{"CWD": true}`, flag: "-na", want: "-na"},
		"a clone of the project":        {saved: `{"CWD": true}`, clone: "https://git.test/team/app", want: "--approve"},
		"a clone of another":            {saved: `{"CWD": true}`, clone: "https://git.test/team/other"},
		"an extension that decides":     {fallback: "always", extension: `pi.on("project_trust", decide)`},
	} {
		folder := project(t, map[string]string{"agent/settings.json": fmt.Sprintf(`{"defaultProjectTrust": %q}`, c.fallback), "agent/extensions/a.ts": c.extension})
		must(t, handles.WriteFile(filepath.Join(folder.Agent, "trust.json"), []byte("\ufeff"+strings.ReplaceAll(cmp.Or(c.saved, "{}"), "CWD", folder.Cwd))))
		cluster := new(config.Cluster)
		if c.clone != "" {
			cluster.Template.Spec.Workspace.Git = &v1alpha1.GitSource{URL: c.clone}
			must(t, exec.Command("git", "init", "-q", folder.Cwd).Run())
			must(t, exec.Command("git", "-C", folder.Cwd, "remote", "add", "origin", "git@git.test:team/app.git").Run())
		}
		l, err := newLaunch(&config.Config{Cluster: cluster}, folder, piargs.Parse(strings.Fields(c.flag)), nil)
		must(t, err)
		if got := strings.Join(l.args.Only("--approve", "--no-approve").Words(), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
