// Package settings tells whether a running Pi was started the way that the caller would start it.
package settings

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/agentdir"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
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

// Take sums up the arguments, the files that they name, the user's extensions and trust, and the variables that
// bear on Pi. The rest of the environment changes with each start of a daemon, and is no reason to restart Pi.
func Take(c *config.Config, pi string, folder handles.Folder, args piargs.Args, environ []string) Fingerprint {
	all, policy := sha256.New(), sha256.New()
	fmt.Fprintf(all, "%q", pi)
	for _, option := range args.Settings() {
		content := contentDigest(config.ExpandPath(option.Value), loadedFiles[option.Name])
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
	describeAgent(io.MultiWriter(all, policy), folder, args)
	if c.Cluster != nil && len(c.Cluster.SkipPackages) > 0 {
		fmt.Fprintf(policy, "%q", c.Cluster.SkipPackages)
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

// describeAgent writes nothing for a user who has set nothing up.
func describeAgent(out io.Writer, folder handles.Folder, args piargs.Args) {
	if !args.Has("--approve", "--no-approve") {
		trust, _ := agentdir.FindTrust(folder.Agent, folder.Cwd) // Whoever starts Pi reports the error.
		fmt.Fprint(out, trust)
	}
	if args.Has("--no-extensions") {
		return
	}
	found := agentdir.FindExtensions(folder.Agent)
	for _, path := range found.Paths {
		fmt.Fprint(out, contentDigest(path, loadedFiles["--extension"]))
	}
	for _, entry := range found.Overrides {
		fmt.Fprintf(out, "%q", entry)
	}
	for _, p := range found.Packages {
		fmt.Fprintf(out, "%q%q%t%s", p.Source, p.Filters, p.OptIn, contentDigest(p.Path, loadedFiles["--extension"]))
	}
}

func sum(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)[:16]) }

// loadedFiles holds, for each flag that may name a folder, the endings of the files that Pi loads from it.
// The others, such as an extension's own data, may change while it runs.
var loadedFiles = map[string][]string{
	"--extension":       {".ts", ".mts", ".cts", ".js", ".mjs", ".cjs", "package.json"},
	"--skill":           {"SKILL.md"},
	"--prompt-template": {".md"},
}

// contentDigest is empty unless path is a file, or a folder that has files with one of the endings.
func contentDigest(path string, endings []string) string {
	if digest := fileDigest(path); digest != "" || endings == nil || path == "" {
		return digest
	}
	h, seen, loaded := sha256.New(), 0, false
	// As Pi does, it follows links.
	var walk func(dir string)
	walk = func(dir string) {
		entries, _ := os.ReadDir(filepath.Join(path, dir)) // It is a file, or Pi reports what it can't read.
		for _, entry := range entries {
			name := filepath.Join(dir, entry.Name())
			seen++
			switch {
			case seen > maxFolderEntries:
				return
			case entry.Name() == "node_modules" || entry.Name() == ".git":
				continue
			case slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) }):
				fmt.Fprintf(h, "%q%s", name, fileDigest(filepath.Join(path, name)))
				loaded = true
			}
			if !entry.Type().IsRegular() {
				walk(name)
			}
		}
	}
	walk(".")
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
