package prepare

import (
	"fmt"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

func TestWhatPiSkipsForLackOfTrustIsNamedUntilSomeoneDecides(t *testing.T) {
	v := newVolume(t)
	v.write(".pi/notes", "")
	v.prepare()
	v.lacks(link.ReasonProjectNotTrusted)

	v.write(".pi/mcp.json", "{}")
	v.write(".agents/skills/x/SKILL.md", "")
	v.args = []string{"--append-system-prompt", "--approve"}
	v.prepare()
	v.lacks(link.ReasonProjectNotTrusted, `".pi/mcp.json", ".agents/skills"`, "spec.workspace.trusted")

	for _, flag := range []string{"--approve", "-na"} {
		v.args = []string{flag}
		v.prepare()
		v.lacks(link.ReasonProjectNotTrusted)
	}
	v.args = nil
	for name, text := range map[string]string{
		"trust.json": fmt.Sprintf(`{%q: null, "/": true}`, v.dir), "settings.json": `{"defaultProjectTrust": "always"}`,
	} {
		v.sh(`rm -f agent/*.json`)
		v.write("agent/"+name, "\ufeff"+text)
		v.prepare()
		v.lacks(link.ReasonProjectNotTrusted)
	}
}

func TestPackagesThatAnOfflinePiSkipsAreNamed(t *testing.T) {
	v := newVolume(t)
	v.write("agent/settings.json", `{"packages": ["npm:here", {"source": "npm:old@2.0.0", "skills": []}, "./local", "https://me:key@127.0.0.1/a/b"]}`)
	v.write(".pi/settings.json", `{"packages": ["npm:@project/tools"]}`)
	v.write("agent/npm/node_modules/here/package.json", `{"version": "1.0.0"}`)
	v.write("agent/npm/node_modules/old/package.json", `{"version": "1.0.0"}`)
	v.prepare(packagesStep)
	v.lacks(link.ReasonPackagesMissing, `: "npm:old@2.0.0", "./local", "https://127.0.0.1/a/b". Pi is offline`)

	v.write("agent/npm/node_modules/old/package.json", `{"version": "2.0.0"}`)
	v.sh(`mkdir -p agent/local agent/git/127.0.0.1/a/b`)
	v.args = []string{"--approve"}
	v.prepare(packagesStep)
	v.lacks(link.ReasonPackagesMissing, `: "npm:@project/tools". `)

	v.write(".pi/npm/node_modules/@project/tools/package.json", `{"version": "1.0.0"}`)
	v.prepare(packagesStep)
	v.lacks(link.ReasonPackagesMissing)
	v.prepare()
}

func TestPackagesAreInstalledAndThoseThatFailAreNamed(t *testing.T) {
	v := newVolume(t)
	v.sh(repositoryScript + `mkdir team; new team/skills; git config --global url.file://$PWD/.insteadOf http://127.0.0.1/`)
	v.write("agent/settings.json", `{"packages": ["http://127.0.0.1/team/gone", "http://127.0.0.1/team/skills"]}`)
	// The preparation takes Pi for online. Pi itself stays offline, which its install command does not mind.
	v.write("pi", "#!/bin/sh\nPI_OFFLINE=1 exec '"+v.program+"' \"$@\"\n")
	v.program, v.env = v.path("run-pi"), append(v.env, "PI_OFFLINE=")
	v.sh(`cp pi run-pi; chmod +x run-pi`)
	v.prepare(packagesStep)
	v.want("agent/git/127.0.0.1/team/skills/which", "team/skills")
	v.lacks(link.ReasonPackagesMissing, `: "http://127.0.0.1/team/gone". Pi's log`)
}
