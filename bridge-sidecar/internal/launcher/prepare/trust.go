package prepare

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/link"
)

// projectResources are what Pi loads from its working folder only if it trusts that folder.
var projectResources = []string{
	".pi/settings.json", ".pi/mcp.json", ".pi/extensions", ".pi/skills", ".pi/prompts", ".pi/themes",
	".pi/SYSTEM.md", ".pi/APPEND_SYSTEM.md", ".agents/skills",
}

// settings is the part of Pi's settings.json that tells what it leaves out.
type settings struct {
	DefaultProjectTrust string          `json:"defaultProjectTrust"`
	Packages            []packageSource `json:"packages"`
}

// readPiFile leaves into alone if the file can't be read. Pi reports that itself.
func readPiFile(path string, into any) {
	if f, err := readFile(os.OpenFile, path); err == nil {
		_ = json.Unmarshal(bytes.TrimPrefix(f.content, []byte("\xef\xbb\xbf")), into)
	}
}

// trustDecision follows Pi: a flag, then the nearest saved decision, then the default.
func (p *preparation) trustDecision(user settings) (trusted, decided bool) {
	if flags := p.pi.Args.Only("--approve", "--no-approve"); len(flags) > 0 {
		return flags[len(flags)-1].Name == "--approve", true
	}
	var saved map[string]*bool
	readPiFile(filepath.Join(p.agent.root.Name(), "trust.json"), &saved)
	for dir, last := p.pi.Dir, ""; dir != last; dir, last = filepath.Dir(dir), dir {
		if decision := saved[dir]; decision != nil {
			return *decision, true
		}
	}
	always := user.DefaultProjectTrust == "always"
	return always, always || user.DefaultProjectTrust == "never"
}

// checkTrust names what Pi will skip where a terminal would have asked.
func (p *preparation) checkTrust(user settings) (trusted bool) {
	trusted, decided := p.trustDecision(user)
	if decided {
		return trusted
	}
	var skipped []string
	for _, name := range projectResources {
		if exists(filepath.Join(p.pi.Dir, name)) {
			skipped = append(skipped, name)
		}
	}
	p.omit(link.ReasonProjectNotTrusted, "The workspace is not trusted, so Pi skips these", skipped,
		"They can run code. To load them, set spec.workspace.trusted; to decline, add --no-approve to spec.pi.args")
	return false
}
