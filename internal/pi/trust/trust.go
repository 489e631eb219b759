// Package trust tells what Pi decides about loading a project's own settings and code, where it can ask nobody.
package trust

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

// Decision is the user's word on a project.
type Decision string

// The decisions. Their texts are part of the fingerprints that pi-attach stores.
const (
	Undecided  Decision = ""
	Refused    Decision = "refused"
	ThisFolder Decision = "this folder"
	AnyProject Decision = "any project"
)

// Trusts tells whether Pi loads the project's resources.
func (d Decision) Trusts() bool { return d == ThisFolder || d == AnyProject }

// FromFlags returns what the command line says, which goes before anything that Saved finds.
func FromFlags(args piargs.Args) Decision {
	flags := args.Only("--approve", "--no-approve")
	switch {
	case len(flags) == 0:
		return Undecided
	case flags[len(flags)-1].Name == "--approve":
		return AnyProject
	default:
		return Refused
	}
}

// Saved returns the decision for the project or the nearest folder above it, or else the default of the settings.
// readText reads the files of the agent folder, as Pi decodes them.
func Saved(readText func(path string) ([]byte, error), agentDir, project string) (Decision, error) {
	path := filepath.Join(agentDir, "trust.json")
	var saved map[string]*bool
	text, err := readText(path)
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Undecided, fmt.Errorf("reading which projects you trust from %s: %w; mend or delete that file", path, err)
	}
	var nearest *bool
	for _, dir := range upwards(project) {
		nearest = cmp.Or(nearest, saved[dir])
	}
	var settings struct {
		Default string `json:"defaultProjectTrust"`
	}
	// Pi too goes on without settings that it can't read.
	text, _ = readText(filepath.Join(agentDir, "settings.json"))
	_ = json.Unmarshal(text, &settings)
	switch {
	case nearest != nil && !*nearest, nearest == nil && settings.Default == "never":
		return Refused, nil
	case settings.Default == "always":
		return AnyProject, nil
	case nearest != nil:
		return ThisFolder, nil
	default:
		return Undecided, nil
	}
}

// Resources lists what Pi loads only if it trusts the project, by paths relative to that. The skills in home are the
// user's own.
func Resources(project, home string) []string {
	var found []string
	add := func(path string) {
		if _, err := os.Stat(filepath.Join(withoutLinks(project), path)); err == nil {
			found = append(found, path)
		}
	}
	for _, name := range []string{"settings.json", "mcp.json", "extensions", "skills", "prompts", "themes", "SYSTEM.md", "APPEND_SYSTEM.md"} {
		add(".pi/" + name)
	}
	up := ""
	for _, dir := range upwards(project) {
		if dir != withoutLinks(home) {
			add(up + ".agents/skills")
		}
		up += "../"
	}
	return found
}

// upwards lists a folder and those above it, by the paths under which Pi saves decisions.
func upwards(dir string) []string {
	dir = withoutLinks(dir)
	dirs := []string{dir}
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
