package prepare

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

// maxConfigDepth also ends a loop of links.
const maxConfigDepth = 32

// configure brings the agent directory up to date with the files in dirs.
func (a *agentDir) configure(dirs []string) error {
	if err := a.clearLocks(); err != nil {
		return fmt.Errorf("clear Pi's stale locks: %w", err)
	}
	a.clearTemporaryFiles()
	if err := a.restoreModels(); err != nil {
		return err
	}
	sources := map[string]file{}
	for _, dir := range dirs {
		// Kubelet swaps this link when the object changes, so reading behind it gives one version of all files.
		if snapshot, err := filepath.EvalSymlinks(filepath.Join(dir, "..data")); err == nil {
			dir = snapshot
		}
		if err := collect(sources, dir, "."); err != nil {
			return fmt.Errorf("read the configuration: %w", err)
		}
	}
	// Removals come first, since a file may give way to a directory of the same name.
	for name := range a.notes.Files {
		if _, wanted := sources[name]; !wanted {
			if err := a.removeCopy(name); err != nil {
				return fmt.Errorf("remove %s from Pi's agent directory: %w", name, err)
			}
		}
	}
	// Each copy is noted before it is made, so that no crash leaves one that would never be withdrawn.
	for name := range sources {
		if _, noted := a.notes.Files[name]; !noted {
			a.notes.Files[name] = ""
		}
	}
	if err := a.saveNotes(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if err := a.install(name, sources[name]); err != nil {
			return errors.Join(fmt.Errorf("copy %s into Pi's agent directory: %w", name, err), a.saveNotes())
		}
	}
	return a.saveNotes()
}

// clearLocks removes the directories with which Pi locks auth.json, settings.json and their like. No Pi is
// running, and a new one would give up on a lock that a killed one left only seconds ago.
func (a *agentDir) clearLocks() error {
	locks, err := fs.Glob(a.root.FS(), "*.json.lock")
	for _, lock := range locks {
		err = errors.Join(err, a.root.RemoveAll(lock))
	}
	return err
}

// clearTemporaryFiles removes a copy that a crash cut short, and a cache of Pi's that another user made: Pi fails
// when it can't set that folder's mode.
func (a *agentDir) clearTemporaryFiles() {
	const cache = "tmp/extensions"
	_ = a.root.Remove(scratchFile)
	if err := a.root.Chmod(cache, 0o700); errors.Is(err, fs.ErrPermission) {
		_ = a.root.RemoveAll(cache)
	}
}

// collect adds the files under sub, a directory in dir, to sources. It follows links, as mounts are made of them.
func collect(sources map[string]file, dir, sub string) error {
	if strings.Count(sub, "/") >= maxConfigDepth {
		return fmt.Errorf("%s has directories nested more than %d deep", dir, maxConfigDepth)
	}
	entries, err := os.ReadDir(filepath.Join(dir, sub))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(sub, entry.Name())
		if name == ownDir {
			return fmt.Errorf("the name %s in %s is reserved; choose another", ownDir, dir)
		}
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		if info.IsDir() {
			err = collect(sources, dir, name)
		} else {
			sources[name], err = readFile(os.OpenFile, filepath.Join(dir, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// install copies a source that is new or has changed. Otherwise it leaves the copy alone, since Pi may have
// put something newer in it, such as a rotated token.
func (a *agentDir) install(name string, source file) error {
	fingerprint := source.fingerprint()
	_, err := a.root.Lstat(name)
	if err == nil && a.notes.Files[name] == fingerprint {
		return nil
	}
	if name == providers.AuthFile {
		old, _ := readFile(a.root.OpenFile, name) // A copy that can't be read has no login to keep.
		source.content = providers.KeepLogins(source.content, old.content)
	}
	if err := a.write(name, source); err != nil {
		return err
	}
	a.notes.Files[name] = fingerprint
	return nil
}

// removeCopy removes a copy whose source is gone. One that Pi has changed goes too, as it may still hold a key.
func (a *agentDir) removeCopy(name string) error {
	if _, err := a.root.Lstat(name); err == nil {
		if err := a.root.RemoveAll(name); err != nil {
			return err
		}
		a.removeEmptyParents(name)
	}
	delete(a.notes.Files, name)
	return nil
}

func (a *agentDir) removeEmptyParents(name string) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		info, err := a.root.Lstat(dir)
		if err != nil || !info.IsDir() || a.root.Remove(dir) != nil {
			return
		}
	}
}
