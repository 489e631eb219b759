package settings

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

func TestAChangeInANamedFolderCountsOnlyIfPiLoadsTheFile(t *testing.T) {
	for changed, want := range map[string]Drift{
		"guard/lib/rules.ts":                   PolicyChanged,
		"by url.ts":                            PolicyChanged,
		"skills/review/SKILL.md":               Changed,
		"agent/extensions/gate.ts":             PolicyChanged,
		"linked/index.ts":                      PolicyChanged,
		"agent/npm/node_modules/gate/index.ts": PolicyChanged,
		"agent/extensions/cache.json":          Same,
		"guard/state.json":                     Same,
		"guard/node_modules/a/b.js":            Same,
	} {
		dir := t.TempDir()
		args := piargs.Parse([]string{"-e", dir + "/guard", "-e", "file://" + dir + "/by%20url.ts", "--skill", dir + "/skills"})
		files := map[string]string{"guard/index.ts": "", "guard/lib/rules.ts": "allow", "by url.ts": "allow", "skills/review/SKILL.md": "Review."}
		take := func(changes map[string]string) Fingerprint {
			maps.Copy(files, changes)
			for name, content := range files {
				if err := handles.WriteFile(filepath.Join(dir, name), []byte(content)); err != nil {
					t.Fatal(err)
				}
			}
			return Take(new(config.Config), "pi", handles.Folder{Cwd: dir, Agent: dir + "/agent"}, args, nil)
		}
		take(map[string]string{"agent/extensions/other.ts": "", "linked/index.ts": "allow", "agent/settings.json": `{"packages": ["npm:gate"]}`})
		if err := os.Symlink(dir+"/linked", dir+"/agent/extensions/linked"); err != nil {
			t.Fatal(err)
		}
		before := take(nil).String()
		if got := take(map[string]string{changed: "ask"}).Against(before); got != want {
			t.Errorf("after a change of %s: got the drift %d, want %d", changed, got, want)
		}
	}
}
