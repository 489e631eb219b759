// Package settings tells whether a running Pi was started the way that the caller would start it.
package settings

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/internal/piargs"
)

// maxFolderEntries bounds the search of a folder for changes.
const maxFolderEntries = 16 << 10

// Drift is how a running Pi differs from what the caller asked for.
type Drift int

// The kinds of drift.
const (
	Same Drift = iota
	// Changed: Pi must start again, but may work on until it can.
	Changed
	// PolicyChanged: the change may restrict what Pi is allowed to do, so it gets no new work before it.
	PolicyChanged
)

// Fingerprint sums up a start of Pi. It holds no secret.
type Fingerprint struct {
	all, policy string
}

// Take sums up the arguments, the files that they name, and the variables that bear on Pi. The rest of
// the environment changes with each start of a daemon, and is no reason to restart Pi.
func Take(c *config.Config, pi string, args piargs.Args, environ []string) Fingerprint {
	all, policy := sha256.New(), sha256.New()
	fmt.Fprintf(all, "%q", pi)
	for _, option := range args.Settings() {
		content := contentDigest(option)
		fmt.Fprintf(all, "%q%s", option.Words, content)
		switch {
		case option.Is(piargs.Harmless):
		case content == "":
			fmt.Fprintf(policy, "%q%q", option.Name, option.Value)
		default:
			// Daemons write the same extension to a new temporary folder each time.
			fmt.Fprintf(policy, "%q%s", option.Name, content)
		}
	}
	for _, variable := range slices.Sorted(slices.Values(environ)) {
		name, _, _ := strings.Cut(variable, "=")
		ofPi := strings.HasPrefix(name, "PI_") && !strings.HasPrefix(name, "PI_ATTACH_")
		if ofPi || strings.HasSuffix(name, "_API_KEY") || slices.Contains(c.ForwardEnv, name) {
			fmt.Fprintf(all, "%q", variable)
		}
		if slices.Contains(c.ApprovalEnv, name) {
			fmt.Fprintf(policy, "%q", variable)
		}
	}
	return Fingerprint{sum(all), sum(policy)}
}

func sum(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)[:16]) }

// loadedFiles holds, for each flag that may name a folder, the endings of the files that Pi loads from it.
// The others, such as an extension's own data, may change while it runs.
var loadedFiles = map[string][]string{
	"--extension":       {".ts", ".mts", ".cts", ".js", ".mjs", ".cjs", "package.json"},
	"--skill":           {"SKILL.md"},
	"--prompt-template": {".md"},
}

// contentDigest is empty unless the option names a file, or a folder that Pi loads files from.
func contentDigest(option piargs.Option) string {
	path, err := filepath.EvalSymlinks(config.ExpandPath(option.Value))
	if err != nil {
		return ""
	}
	if digest := fileDigest(path); digest != "" || loadedFiles[option.Name] == nil {
		return digest
	}
	return folderDigest(path, loadedFiles[option.Name])
}

func folderDigest(dir string, endings []string) string {
	h, seen, loaded := sha256.New(), 0, false
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch seen++; {
		case seen > maxFolderEntries:
			return fs.SkipAll
		case err != nil: // Pi reports what it can't read.
		case entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == ".git"):
			return fs.SkipDir
		case slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) }):
			fmt.Fprintf(h, "%q%s", name, fileDigest(filepath.Join(dir, name)))
			loaded = true
		}
		return nil
	})
	if !loaded {
		return ""
	}
	return sum(h)
}

// fileDigest is empty for anything but a regular file.
func fileDigest(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	h := sha256.New()
	if _, err := io.Copy(h, file); err != nil {
		return ""
	}
	return sum(h)
}

// PolicyOnly is for a back end that learns of other changes in another way.
func (f Fingerprint) PolicyOnly() Fingerprint { return Fingerprint{all: "-", policy: f.policy} }

// String returns the form that is stored.
func (f Fingerprint) String() string { return "v1 " + f.all + " " + f.policy }

// Against compares with a stored fingerprint. One that is missing or unreadable counts as another policy.
func (f Fingerprint) Against(stored string) Drift {
	switch fields := strings.Fields(stored); {
	case len(fields) != 3 || fields[0] != "v1" || fields[2] != f.policy:
		return PolicyChanged
	case fields[1] != f.all:
		return Changed
	}
	return Same
}
