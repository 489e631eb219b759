package prepare

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	ownDir       = ".pi-operator"
	notesFile    = ownDir + "/prepared.json"
	scratchFile  = ownDir + "/scratch"
	notesVersion = 1
	// The pod's group can use what is written here, since a later pod may run as another user.
	fileMode, executableMode, dirMode fs.FileMode = 0o660, 0o770, 0o770
	// maxFileSize is well above the 1 MiB that a ConfigMap or a Secret can hold.
	maxFileSize = 16 << 20
)

// CompiledArchive returns where the code that Pi has compiled is kept between pods.
func CompiledArchive(spec podspec.Prepare) string {
	return path.Join(spec.AgentDir, ownDir, "compiled.zip")
}

// notes is the stored record of what earlier preparations have done.
type notes struct {
	Version int `json:"version"`
	// Files maps each copied file's path to the fingerprint that its source had.
	Files map[string]string `json:"files"`
	// Cloned tells that the workspace has had its repository.
	Cloned bool `json:"cloned"`
	// Origin is that repository, for the case that .git is removed.
	Origin *origin `json:"origin,omitempty"`
	// Packages maps each of Pi's packages to the path where Pi last said that it is.
	Packages map[string]string `json:"packages,omitempty"`
	// Steps maps each OnChange step that has succeeded to the fingerprint of its command.
	Steps map[string]string `json:"steps"`
	// Redirect is set while Files has the fingerprint of a models.json that points at the proxy.
	Redirect *redirectNote `json:"redirect,omitempty"`
}

// agentDir is Pi's agent directory. Pi can put anything in it, so no link is followed out of it.
type agentDir struct {
	root  *os.Root
	notes notes
	saved []byte
}

func openAgentDir(dir string) (*agentDir, error) {
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	a := &agentDir{root: root}
	if err := a.loadNotes(); err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

func (a *agentDir) close() { _ = a.root.Close() }

// loadNotes takes damaged notes for none. At worst that repeats work, where refusing would strand the session.
func (a *agentDir) loadNotes() error {
	stored, err := readFile(a.root.OpenFile, notesFile)
	if err != nil || json.Unmarshal(stored.content, &a.notes) != nil {
		a.notes = notes{}
	}
	if a.notes.Version > notesVersion {
		return fmt.Errorf("%s has version %d, from a newer pi-bridge; use that one, or delete the file to prepare afresh",
			notesFile, a.notes.Version)
	}
	a.notes.Version = notesVersion
	if a.notes.Files == nil {
		a.notes.Files = map[string]string{}
	}
	if a.notes.Steps == nil {
		a.notes.Steps = map[string]string{}
	}
	a.saved, err = json.Marshal(a.notes)
	return err
}

func (a *agentDir) saveNotes() error {
	content, err := json.Marshal(a.notes)
	if err != nil || bytes.Equal(content, a.saved) {
		return err
	}
	if err := a.write(notesFile, file{content: content}); err != nil {
		return fmt.Errorf("note what has been prepared: %w", err)
	}
	a.saved = content
	return nil
}

func (a *agentDir) mkdirAll(dir string) error {
	_, err := a.root.Stat(dir)
	if dir == "." || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := a.mkdirAll(path.Dir(dir)); err != nil {
		return err
	}
	if err := a.root.Mkdir(dir, dirMode); err != nil {
		return err
	}
	// This undoes the umask, and has files inherit the folder's group. Volumes that have no modes refuse it.
	if made, err := a.root.Open(dir); err == nil {
		_ = made.Chmod(dirMode | fs.ModeSetgid)
		_ = made.Close()
	}
	return nil
}

// write replaces a file durably and in one step.
func (a *agentDir) write(name string, f file) error {
	dir := path.Dir(name)
	if err := errors.Join(a.mkdirAll(ownDir), a.mkdirAll(dir), a.root.RemoveAll(scratchFile)); err != nil {
		return err
	}
	mode := fileMode
	if f.executable {
		mode = executableMode
	}
	scratch, err := a.root.OpenFile(scratchFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_ = scratch.Chmod(mode) // This undoes the umask. Volumes that have no modes refuse it.
	_, err = scratch.Write(f.content)
	if err := errors.Join(err, scratch.Sync(), scratch.Close()); err != nil {
		return err
	}
	if err := a.root.Rename(scratchFile, name); err != nil {
		return err
	}
	parent, err := a.root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// symlink replaces a file with a link in one step.
func (a *agentDir) symlink(target, name string) error {
	if err := errors.Join(a.root.RemoveAll(scratchFile), a.root.Symlink(target, scratchFile)); err != nil {
		return err
	}
	return a.root.Rename(scratchFile, name)
}
