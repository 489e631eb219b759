package gitlock

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/launcher/proctree"
)

const (
	// A file's time comes from a coarser clock than git's.
	clockSlack            = 20 * time.Millisecond
	firstPause, lastPause = 2 * time.Millisecond, time.Second
	maxPathFile           = 4096
)

// onlyReads is true of git's commands that take no lock and may run for long, such as those that an editor keeps.
func onlyReads(command string) bool {
	return slices.Contains([]string{
		"blame", "cat-file", "check-attr", "check-ignore", "credential-cache--daemon", "daemon", "fsmonitor--daemon",
		"grep", "log", "rev-list", "show", "upload-pack",
	}, command)
}

// commandOf returns the first word after git's own options.
func commandOf(args []string) string {
	for i := 1; i < len(args); i++ {
		if slices.Contains([]string{"-c", "-C", "--git-dir", "--work-tree", "--namespace"}, args[i]) {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return args[i]
		}
	}
	return ""
}

// repository has the folder of one worktree's files, such as its index, and that of the files that all share.
type repository struct{ own, common string }

func findRepository(worktree string) (repository, bool) {
	own, err := filepath.EvalSymlinks(follow(worktree, ".git", "gitdir: ", filepath.Join(worktree, ".git")))
	if err != nil {
		return repository{}, false
	}
	common, err := filepath.EvalSymlinks(follow(own, "commondir", "", own))
	return repository{own, common}, err == nil
}

// follow returns the path that a file in dir holds after prefix, or otherwise if there is no such file.
func follow(dir, name, prefix, otherwise string) string {
	file := filepath.Join(dir, name)
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxPathFile {
		return otherwise
	}
	text, _ := os.ReadFile(file)
	path := strings.TrimPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

type locks map[string]fs.FileInfo

// findLocks lists the locks under root that were written since a time. nested takes in other worktrees and submodules.
func findLocks(since time.Time, root string, nested bool) locks {
	found := locks{}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if entry.IsDir() && !strings.Contains(path[len(root):], "/refs/") {
			name := entry.Name()
			// A hook's folder may hold a package manager's lock file.
			if name == "objects" || name == "lfs" || name == "hooks" || !nested && path != root && (name == "modules" || name == "worktrees") {
				return fs.SkipDir
			}
		}
		if entry.Type().IsRegular() && strings.HasSuffix(path, ".lock") {
			if info, err := entry.Info(); err == nil && info.ModTime().Add(clockSlack).After(since) {
				found[path] = info
			}
		}
		return nil
	})
	return found
}

func (r repository) locksSince(since time.Time) locks {
	found := findLocks(since, r.own, false)
	if r.common != r.own {
		for _, shared := range []string{"refs", "reftable", "packed-refs.lock", "config.lock", "shallow.lock"} {
			maps.Copy(found, findLocks(since, filepath.Join(r.common, shared), false))
		}
	}
	return found
}

// dropChanged forgets the locks that have been released or written since they were found.
func (l locks) dropChanged() {
	maps.DeleteFunc(l, func(path string, was fs.FileInfo) bool {
		is, err := os.Lstat(path)
		return err != nil || !os.SameFile(was, is) || !was.ModTime().Equal(is.ModTime())
	})
}

// mayHold can't go by open files alone, since git closes a lock's file while it runs a hook or an editor.
func (r repository) mayHold(p proctree.Process, paths []string) bool {
	if p.Name != "git" && !strings.HasPrefix(p.Name, "git-") {
		return p.HasOpen(paths)
	}
	args := p.Args()
	if onlyReads(commandOf(args)) {
		return false
	}
	dir := p.Dir()
	if dir == "" || within(dir, r.common) || slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--git-dir") }) {
		return true
	}
	// Git moves to the top of its worktree.
	other, ok := findRepository(dir)
	return ok && within(other.common, r.common) || p.HasOpen(paths)
}

func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

// sweep waits until those who may hold the locks have gone, and removes the locks that they have left.
func (c *Cleaner) sweep(repo repository, found locks) {
	if len(found) == 0 {
		return
	}
	c.sweeping.RLock()
	settle := sync.OnceFunc(c.sweeping.RUnlock)
	defer settle()
	defer time.AfterFunc(holdersTimeout, settle).Stop()

	holders, err := proctree.All()
	if err != nil {
		return
	}
	paths := slices.Collect(maps.Keys(found))
	// A process that starts later can't have taken these locks.
	holders = slices.DeleteFunc(holders, func(p proctree.Process) bool { return !repo.mayHold(p, paths) })
	for pause := firstPause; len(holders) > 0 && len(found) > 0; pause = min(2*pause, lastPause) {
		select {
		case <-time.After(pause):
		case <-c.ctx.Done():
			return
		}
		living, err := proctree.All()
		if err != nil {
			return
		}
		holders = slices.DeleteFunc(holders, func(holder proctree.Process) bool {
			return !slices.ContainsFunc(living, func(p proctree.Process) bool { return p.ID == holder.ID })
		})
		found.dropChanged()
	}
	found.dropChanged()
	for path := range found {
		if os.Remove(path) == nil {
			c.log.Info("Removed the lock of a git that was killed", "path", path)
		}
	}
}
