// Package launchspec checks, stores and installs what a writer adds to Pi's start. It is kept out of
// the journal because its environment holds secrets, which observers must not see.
package launchspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

const (
	storeDir = "launches"
	format   = 1
	// Linux takes 128 KiB for one argument or variable, and macOS 1 MiB for all of them.
	maxStringBytes  = 128<<10 - 1
	maxStringsBytes = 512 << 10
	maxPathBytes    = 1024
	maxNameBytes    = 255
)

// Spec is a stored launch.
type Spec struct {
	Format int                   `json:"format"`
	Files  []protocol.LaunchFile `json:"files,omitempty"`
	Args   []string              `json:"args,omitempty"`
	Env    map[string]string     `json:"env,omitempty"`
}

// Encode checks a launch and returns it as it is stored, or nil if it adds nothing. Equal launches give
// equal bytes.
func Encode(launch *protocol.Launch) ([]byte, error) {
	spec := Spec{Format: format, Args: launch.Args, Env: launch.Env}
	spec.Files = slices.SortedFunc(slices.Values(launch.Files), func(a, b protocol.LaunchFile) int { return strings.Compare(a.Path, b.Path) })
	if len(spec.Files)+len(spec.Args)+len(spec.Env) == 0 {
		return nil, nil
	}
	if err := spec.checkSize(); err != nil {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "%v", err)
	}
	if err := errors.Join(spec.checkStrings(), spec.checkFiles()); err != nil {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "%v", err)
	}
	return json.Marshal(spec)
}

func (s Spec) checkSize() error {
	total := 0
	for _, text := range slices.Concat(s.Args, s.Environ()) {
		total += len(text) + 8
		if len(text) > maxStringBytes || total > maxStringsBytes {
			return fmt.Errorf("an argument or variable may have %d bytes, and all of them %d; put long text in a file", maxStringBytes, maxStringsBytes)
		}
	}
	for _, file := range s.Files {
		total += len(file.Content)
	}
	if total > protocol.MaxLaunchBytes || len(s.Files) > protocol.MaxLaunchFiles {
		return fmt.Errorf("the launch has %d files and %d bytes; the limits are %d and %d", len(s.Files), total, protocol.MaxLaunchFiles, protocol.MaxLaunchBytes)
	}
	return nil
}

func (s Spec) checkStrings() error {
	for name, value := range s.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return fmt.Errorf(`variable %.80q: a name can't be empty or hold "=", and neither it nor its value a NUL`, name)
		}
	}
	if slices.ContainsFunc(s.Args, func(arg string) bool { return strings.ContainsRune(arg, 0) }) {
		return errors.New("an argument can't hold a NUL")
	}
	_, first, err := rpc.SplitArgs(s.Args)
	if len(first) > 0 || piargs.Parse(s.Args).Has("--no-session", "--session-dir") {
		return errors.New("a launch can't choose the session or its folder; use revert, import or Pi's own session commands")
	}
	return err
}

func (s Spec) checkFiles() error {
	taken := map[string]bool{}
	for _, file := range s.Files {
		tooLong := len(file.Path) > maxPathBytes ||
			slices.ContainsFunc(strings.Split(file.Path, "/"), func(name string) bool { return len(name) > maxNameBytes })
		if !fs.ValidPath(file.Path) || file.Path == "." || tooLong || strings.ContainsRune(file.Path, 0) {
			return fmt.Errorf(`file %.80q: a path must be relative, with no "." or ".." in it, and at most %d bytes`, file.Path, maxPathBytes)
		}
		// The files are sorted, so one that a folder collides with has been seen.
		for name := file.Path; name != "."; name = path.Dir(name) {
			if taken[name] {
				return fmt.Errorf("file %.80q collides with file %.80q", file.Path, name)
			}
		}
		taken[file.Path] = true
	}
	return nil
}

// Save stores what Encode gave, under its digest.
func Save(store disk.FS, digest string, encoded []byte) error {
	err := store.MkdirAll(storeDir)
	if err != nil || encoded == nil {
		return err
	}
	return disk.WriteFile(store, path.Join(storeDir, digest), encoded)
}

// Prune removes every stored launch but those to keep. It must follow a Save.
func Prune(store disk.FS, keep ...string) error {
	entries, err := store.ReadDir(storeDir)
	for _, entry := range entries {
		if !slices.Contains(keep, entry.Name()) {
			err = errors.Join(err, store.Remove(path.Join(storeDir, entry.Name())))
		}
	}
	return err
}

// Load returns a stored launch; for no digest, an empty one.
func Load(store disk.FS, digest string) (spec Spec, err error) {
	if digest == "" {
		return spec, nil
	}
	data, err := disk.ReadFile(store, path.Join(storeDir, digest))
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	if err == nil && spec.Format != format {
		err = fmt.Errorf("the stored launch has format %d; this release reads format %d", spec.Format, format)
	}
	return spec, err
}

// Environ returns the variables as NAME=value.
func (s Spec) Environ() (environ []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		environ = append(environ, name+"="+s.Env[name])
	}
	return environ
}

// Install makes the launch's files all that dir holds.
func (s Spec) Install(dir string) error {
	if dir == "" {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	old, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range old {
		err = errors.Join(err, root.RemoveAll(entry.Name()))
	}
	for _, file := range s.Files {
		// Pi, or a later bridge, may run as another user of the volume's group.
		mode := fs.FileMode(0o660)
		if file.Executable {
			mode = 0o770
		}
		if err == nil {
			err = errors.Join(root.MkdirAll(filepath.Dir(file.Path), 0o770), root.WriteFile(file.Path, file.Content, mode))
		}
	}
	return err
}
