// Package agentdir reads what the user has set up in Pi's agent folder.
package agentdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/internal/pi/trust"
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

// FindTrust returns the decision that the user has saved for the project.
func FindTrust(dir, project string) (trust.Decision, error) {
	return trust.Saved(readText, dir, project)
}
