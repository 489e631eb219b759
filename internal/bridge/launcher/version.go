package launcher

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

const (
	// piPackage is the name of Pi's npm package, under whichever scope.
	piPackage = "pi-coding-agent"
	// The executable is dist/bundle/cli.js in that package, or dist/cli.js in older ones.
	packageDepth   = 4
	maxPackageJSON = 1 << 20
	versionTimeout = 30 * time.Second
)

// cachedVersion remembers the answer to --version for as long as the executable stays the same.
type cachedVersion struct {
	executable os.FileInfo
	version    string
}

// checkVersion returns Pi's version, or "" if it can't be read, and refuses one that is too old.
func (p *process) checkVersion(ctx context.Context) (string, error) {
	program := programWords(p.command)
	version := packagedVersion(program)
	oldest := p.start.MinVersion
	if version == "" && oldest != "" {
		version = p.askVersion(ctx, program)
	}
	if version != "" && semver.Compare("v"+version, "v"+oldest) < 0 {
		return "", fmt.Errorf("this is Pi %s, and the oldest supported is %s; install a newer Pi or use an image that has one",
			version, oldest)
	}
	return version, nil
}

// programWords returns the words before the first option: `pi`, or `node cli.js`.
func programWords(command []string) []string {
	if i := slices.IndexFunc(command, func(word string) bool { return strings.HasPrefix(word, "-") }); i > 0 {
		command = command[:i]
	}
	return slices.Clip(command)
}

func packagedVersion(program []string) string {
	for _, word := range program {
		if found, err := exec.LookPath(word); err == nil {
			word = found
		}
		file, err := filepath.EvalSymlinks(word)
		if err != nil {
			continue
		}
		for range packageDepth {
			file = filepath.Dir(file)
			if version := readPackageVersion(filepath.Join(file, "package.json")); version != "" {
				return version
			}
		}
	}
	return ""
}

func readPackageVersion(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxPackageJSON {
		return ""
	}
	var manifest struct{ Name, Version string }
	text, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(text, &manifest) != nil || path.Base(manifest.Name) != piPackage {
		return ""
	}
	return validVersion(manifest.Version)
}

func validVersion(text string) string {
	text = strings.TrimSpace(text)
	if len(text) >= link.MaxName || strings.Count(text, ".") < 2 || !semver.IsValid("v"+text) {
		return ""
	}
	return text
}

func (p *process) askVersion(ctx context.Context, program []string) string {
	file, err := exec.LookPath(program[0])
	if err != nil {
		return ""
	}
	info, err := os.Stat(file)
	if err != nil {
		return ""
	}
	if old := p.asked.executable; old != nil && os.SameFile(old, info) && old.ModTime().Equal(info.ModTime()) {
		return p.asked.version
	}
	limited, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	var version string
	if text, err := p.Output(limited, append(program, "--version"), p.start.Env); err == nil {
		version = validVersion(text)
	}
	if ctx.Err() == nil {
		p.asked = cachedVersion{info, version}
	}
	return version
}
