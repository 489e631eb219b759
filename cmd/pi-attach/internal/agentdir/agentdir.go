// Package agentdir reads what the user has set up in Pi's agent folder.
package agentdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
)

func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return unicode.UTF8BOM.NewDecoder().Bytes(data)
}

// Setting returns a field of the settings.json in dir.
func Setting(dir, name string) gjson.Result {
	settings, _ := readText(filepath.Join(dir, "settings.json")) // Pi too goes on without a file that it can't read.
	return gjson.GetBytes(settings, name)
}

// Extensions is what Pi loads without being asked.
type Extensions struct {
	// Paths are the files and folders that exist.
	Paths []string
	// Overrides turn some of them off or on. Each is a sign and a pattern, relative to the agent folder.
	Overrides []string
	Packages  []Package
}

// FindExtensions looks in the agent folder's extensions/ and in its settings.
func FindExtensions(dir string) (found Extensions) {
	if entries, err := os.ReadDir(filepath.Join(dir, "extensions")); len(entries) > 0 || errors.Is(err, fs.ErrPermission) {
		found.Paths = []string{filepath.Join(dir, "extensions")}
	}
	for _, entry := range Setting(dir, "extensions").Array() {
		if strings.IndexAny(entry.Str, "!+-") == 0 {
			pattern := strings.TrimPrefix(config.ExpandPath(entry.Str[1:]), dir+"/")
			found.Overrides = append(found.Overrides, entry.Str[:1]+pattern)
			continue
		}
		if path := localPath(dir, entry.Str); path != "" {
			found.Paths = append(found.Paths, path)
		}
	}
	found.Packages = findPackages(dir)
	return found
}

// Trust is the user's word on whether Pi may load a project's own settings and code.
type Trust string

// The decisions.
const (
	Undecided  Trust = ""
	Refused    Trust = "refused"
	ThisFolder Trust = "this folder"
	AnyProject Trust = "any project"
)

// FindTrust returns the decision that was saved for the project or the nearest folder above it, or else the default.
func FindTrust(dir, project string) (Trust, error) {
	path := filepath.Join(dir, "trust.json")
	var saved map[string]*bool
	text, err := readText(path)
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Undecided, fmt.Errorf("reading which projects you trust from %s: %w; mend or delete that file", path, err)
	}
	for saved[project] == nil && project != filepath.Dir(project) {
		project = filepath.Dir(project)
	}
	decision, fallback := saved[project], Setting(dir, "defaultProjectTrust").Str
	switch {
	case decision != nil && !*decision, decision == nil && fallback == "never":
		return Refused, nil
	case fallback == "always":
		return AnyProject, nil
	case decision != nil:
		return ThisFolder, nil
	}
	return Undecided, nil
}
