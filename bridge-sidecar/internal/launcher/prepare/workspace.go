package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/podspec"
)

const (
	cloneStep = "clone"
	// A clone grows in partialDir, is renamed to wholeDir once it is durable, and is then moved into place.
	// Both are in the workspace, so that every move is a rename.
	partialDir = ".pi-operator-cloning"
	wholeDir   = ".pi-operator-cloned"

	lockPollInterval = 100 * time.Millisecond
)

func (p *preparation) clone(ctx context.Context, git podspec.Git) error {
	dir, err := filepath.Abs(cmp.Or(git.Dir, "."))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	workspace, err := lockWorkspace(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { _ = workspace.Close() }()
	names, err := workspace.Readdirnames(0)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" || name == partialDir })
	switch {
	case slices.Contains(names, wholeDir):
		err = p.moveIn(dir)
	case slices.Contains(names, ".git"), p.agent.notes.Cloned && len(names) > 0:
	default:
		if err = p.download(ctx, git, dir); err == nil {
			err = p.moveIn(dir)
		}
	}
	if err != nil {
		return err
	}
	p.agent.notes.Cloned = true
	return p.agent.saveNotes()
}

// lockWorkspace keeps two sessions that share a claim from cloning at once. Where the file system can't lock
// a directory, it goes without.
func lockWorkspace(ctx context.Context, dir string) (*os.File, error) {
	workspace, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for errors.Is(syscall.Flock(int(workspace.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		select {
		case <-time.After(lockPollInterval):
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), workspace.Close())
		}
	}
	return workspace, nil
}

func (p *preparation) download(ctx context.Context, git podspec.Git, dir string) error {
	p.runner.Begin(cloneStep)
	partial := filepath.Join(dir, partialDir)
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := gitClone(ctx, p.runner, git, partial); err != nil {
		return errors.Join(err, os.RemoveAll(partial))
	}
	if err := p.flush(dir); err != nil {
		return err
	}
	return os.Rename(partial, filepath.Join(dir, wholeDir))
}

func (p *preparation) moveIn(dir string) error {
	whole := filepath.Join(dir, wholeDir)
	if err := merge(whole, dir); err != nil {
		return fmt.Errorf("move the clone into the workspace: %w", err)
	}
	if err := os.RemoveAll(whole); err != nil {
		return err
	}
	return p.flush(dir)
}

// merge moves what is in from into to. Where both have a file, the one in to stays, and git shows it as changed.
func merge(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		existing, err := os.Lstat(target)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = os.Rename(source, target)
		case err == nil && existing.IsDir() && entry.IsDir() && entry.Name() != ".git":
			err = merge(source, target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
