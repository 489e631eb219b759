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

	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	cloneStep = "clone"
	// A clone grows in partialDir, is renamed to wholeDir once it is durable, and is then moved into place.
	// Both are in the workspace, so that every move is a rename.
	partialDir = ".pi-operator-cloning"
	wholeDir   = ".pi-operator-cloned"

	lockPollInterval = 100 * time.Millisecond
)

func (p *preparation) cloneDir(git podspec.Git) string { return cmp.Or(git.Dir, p.pi.Dir) }

// clone fills the workspace the first time, and later checks that it still is what git asks for.
func (p *preparation) clone(ctx context.Context, git podspec.Git) error {
	if err := checkSource(git); err != nil {
		return err
	}
	dir := p.cloneDir(git)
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
	hasRepository := slices.Contains(names, wholeDir) || slices.Contains(names, ".git")
	notes := &p.agent.notes
	want := newOrigin(git.URL, git.Ref)
	if !hasRepository && notes.Cloned && len(names) > 0 {
		// The files were cloned, and .git has been removed since.
		if notes.Origin != nil && !notes.Origin.sameAs(want) {
			return &mismatchError{have: *notes.Origin, want: want}
		}
		return nil
	}
	if !hasRepository {
		if err := p.download(ctx, git, dir); err != nil {
			return err
		}
	}
	if err := p.moveIn(dir); err != nil {
		return err
	}
	if err := p.checkOrigin(ctx, dir, want); err != nil {
		return err
	}
	notes.Cloned, notes.Origin = true, &want
	return p.agent.saveNotes()
}

// lockWorkspace keeps two sessions that share a claim from cloning at once. Where the file system can't lock
// a directory, it goes without.
func lockWorkspace(ctx context.Context, dir string) (*os.File, error) {
	workspace, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(workspace.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return workspace, nil
		}
		select {
		case <-time.After(lockPollInterval):
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), workspace.Close())
		}
	}
}

func (p *preparation) download(ctx context.Context, git podspec.Git, dir string) error {
	p.runner.Begin(cloneStep)
	partial := filepath.Join(dir, partialDir)
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := p.gitClone(ctx, git, partial); err != nil {
		return errors.Join(err, os.RemoveAll(partial))
	}
	if err := p.flush(dir); err != nil {
		return err
	}
	return os.Rename(partial, filepath.Join(dir, wholeDir))
}

func (p *preparation) moveIn(dir string) error {
	whole := filepath.Join(dir, wholeDir)
	if !exists(whole) {
		return nil
	}
	err := merge(whole, dir)
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("move the clone into the workspace: %w; let Pi's user write that folder, or start on a new volume", err)
	}
	if err != nil {
		return fmt.Errorf("move the clone into the workspace: %w", err)
	}
	if err := os.RemoveAll(whole); err != nil {
		return err
	}
	return p.flush(dir)
}

// merge moves what is in from into to. Where both have a file, the one in to stays, and git shows it as changed.
// What is mounted in to stays as it is.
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
		// No rename crosses into a mount, even one of the same file system.
		if err != nil && !errors.Is(err, syscall.EXDEV) {
			return err
		}
	}
	return nil
}
