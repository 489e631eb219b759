package agentdir

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
)

var (
	npmSource = regexp.MustCompile(`^npm:\s*(@?[^@\s]+)`)
	gitPrefix = regexp.MustCompile(`^(git:|(https?|ssh)://)`)
	// gitSource finds the host and the path, without a user, a port, .git or a ref.
	gitSource = regexp.MustCompile(`^(?:git:\s*)?(?:[a-z]+://)?(?:[^/@]*@)?([^/:]+)(?::\d+/|[:/])([^@#]+?)(?:\.git)?/*(?:[@#].*)?$`)
)

// Package is an entry of the packages in the user's settings.
type Package struct {
	Source string
	// Path is where Pi installs it, which it may not have done yet.
	Path string
	// Filters holds the patterns that narrow each kind of resource. It is nil for an entry that is only a source.
	Filters map[string][]string
	// OptIn is set if only what the filters name is loaded.
	OptIn bool
}

// ResourceKinds are the fields of a package's manifest, and of a filter.
var ResourceKinds = []string{"extensions", "skills", "prompts", "themes"}

// findPackages leaves out a local package that does not exist, as Pi does.
func findPackages(dir string) (packages []Package) {
	for _, entry := range Setting(dir, "packages").Array() {
		p := Package{Source: entry.Str}
		if entry.IsObject() {
			p = Package{Source: entry.Get("source").Str, Filters: map[string][]string{}, OptIn: entry.Get("autoload").Raw == "false"}
		}
		for _, kind := range ResourceKinds {
			var patterns []string
			if json.Unmarshal([]byte(entry.Get(kind).Raw), &patterns) == nil && entry.IsObject() {
				p.Filters[kind] = patterns
			}
		}
		p.Path = installPath(dir, strings.TrimSpace(p.Source))
		if p.Path != "" {
			packages = append(packages, p)
		}
	}
	return packages
}

func installPath(dir, source string) string {
	if match := npmSource.FindStringSubmatch(source); match != nil {
		return filepath.Join(dir, "npm", "node_modules", match[1])
	}
	if match := gitSource.FindStringSubmatch(source); match != nil && gitPrefix.MatchString(source) {
		return filepath.Join(dir, "git", match[1], match[2])
	}
	return localPath(dir, source)
}

// localPath returns the file or folder that a setting names, or "" if there is none.
func localPath(dir, name string) string {
	path := config.ExpandPath(name)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if _, err := os.Stat(path); err != nil || name == "" {
		return ""
	}
	return filepath.Clean(path)
}
