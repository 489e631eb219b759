// Package launcher is the parent of Pi, and PID 1 in its container.
//
// It holds Pi's stdin and stdout, so that the bridge can die without Pi noticing. It keeps Pi's output until
// the bridge confirms it, writes each command to Pi whole and once, starts and stops Pi on the bridge's word,
// reports the work that Pi's tools leave behind, and ends it with Pi. It parses no frame. Package link has the
// protocol.
package launcher

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/launcher/compilecache"
	"github.com/pi-operator/pi-operator/internal/bridge/launcher/gitlock"
	"github.com/pi-operator/pi-operator/internal/bridge/launcher/prepare"
	"github.com/pi-operator/pi-operator/internal/bridge/launcher/proctree"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	// stopGrace is the time between SIGTERM and SIGKILL when the stop is the launcher's own decision.
	stopGrace = 2 * time.Second
	// flushTimeout bounds the wait, on the way out, for the bridge to take the last messages.
	flushTimeout = time.Second
	// The bridge holds the lock for a moment whenever it checks that a launcher is alive.
	lockAttempts, lockRetry = 25, 10 * time.Millisecond
)

// config is what the flags and podspec.EnvPrepare say.
type config struct {
	socket, lock, keys   string
	command              []string
	preparation          podspec.Prepare
	orphanTimeout, grace time.Duration
	// unlinkedGrace ends the grace early. Kubelet restarts no bridge in a pod that is terminating.
	unlinkedGrace time.Duration
}

func (c config) inPod() bool { return c.preparation.AgentDir != "" }

// host is what all of a launcher's processes share. They never overlap, so they need no lock for it.
type host struct {
	config
	env   []string
	tree  *proctree.Tree
	locks *gitlock.Cleaner
	log   *slog.Logger
	asked cachedVersion
	// compiled is nil until Pi has been started in a pod.
	compiled *compilecache.Cache
}

type launcher struct {
	*host
	id   string
	ring []byte

	moreToSend, quit, flushed signal
	processes                 sync.WaitGroup

	mu          sync.Mutex
	current     *process
	orphaned    *time.Timer
	linked      bool
	terminating bool // asked to shut down
	closing     bool // shutting down
}

// launch serves the bridge until it says Quit. The end of ctx is the request to shut down. If another
// launcher holds the lock, the error is disk.ErrLocked.
//
// It needs an operating system process to itself: it reaps and kills all of that process's children.
func launch(ctx context.Context, config config) error {
	if err := setEnvironment(&config); err != nil {
		return fmt.Errorf("set Pi's environment: %w", err)
	}
	if config.inPod() {
		release := lockFolderShared(filepath.Dir(config.socket))
		defer release()
	}
	id := rand.Text()
	owner := id
	if config.lock != "" {
		lock, err := takeLock(config.lock)
		if err != nil {
			return fmt.Errorf("only one Pi may run on a volume: %w", err)
		}
		defer func() { _ = lock.Close() }()
		if owner, err = lockIdentity(config.lock); err != nil {
			return err
		}
	}
	tree, err := proctree.Open(markFor(owner))
	if err != nil {
		return err
	}
	defer tree.Close()
	// The lock dies with a launcher that is killed. Its Pi and that Pi's tools may not have.
	// Git removes its locks when it is asked to end.
	tree.AskToEnd("git", stopGrace)
	if err := tree.Kill(); err != nil {
		return fmt.Errorf("end what an earlier launcher left behind: %w", err)
	}
	l := newLauncher(config, id, tree)
	defer l.locks.Close()
	l.watchGit()
	l.run(ctx)
	if err := prepare.Undo(l.preparation); err != nil {
		l.log.Warn("models.json still points at this pod's proxy for keys", "error", err)
	}
	l.saveCompiled()
	return nil
}

// watchGit has the locks of a killed git removed, unless the user traces git.
func (l *launcher) watchGit() {
	if l.preparation.OwnWorkspace {
		// The last container may have been killed whole.
		dir, _ := syscall.Getwd()
		l.locks.SweepAll(dir)
	}
	if os.Getenv(gitlock.EnvTrace) != "" {
		return
	}
	beside, _ := filepath.Abs(l.socket + ".git")
	target, err := l.locks.Listen(beside)
	if err != nil {
		// That folder is read-only in a pod, and its path may be too long for a socket.
		target, err = l.locks.Listen(filepath.Join(os.TempDir(), ".pi-git-"+l.id))
	}
	if err != nil {
		l.log.Warn("The locks of a git that is killed will stay", "error", err)
		return
	}
	l.env = mergeEnv(l.env, []string{gitlock.EnvTrace + "=" + target})
}

// setEnvironment changes the launcher's own, since its PATH is where the commands of setup steps are found.
func setEnvironment(config *config) error {
	err := os.Unsetenv(podspec.EnvPrepare)
	if !config.inPod() {
		return err
	}
	// The image's Pi is not displaced by one that a tool has installed in the home folder.
	if path, err := exec.LookPath(config.command[0]); err == nil {
		config.command = slices.Concat([]string{path}, config.command[1:])
	}
	added := slices.Concat(prepare.Environment(os.Getenv), prepare.GitEnvironment(config.preparation.Git, os.Getenv))
	for _, variable := range append(added, piargs.EnvAgentDir+"="+config.preparation.AgentDir) {
		name, value, _ := strings.Cut(variable, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// lockFolderShared tells the pod's other containers that the launcher lives. Under gVisor they share the locks of the
// socket's folder, but not those of the volume.
func lockFolderShared(dir string) (release func()) {
	folder, err := os.Open(dir)
	if err != nil {
		return func() {}
	}
	_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_SH)
	return func() { _ = folder.Close() }
}

func takeLock(path string) (*os.File, error) {
	for attempt := 1; ; attempt++ {
		lock, err := disk.Lock(path)
		if !errors.Is(err, disk.ErrLocked) || attempt == lockAttempts {
			return lock, err
		}
		time.Sleep(lockRetry)
	}
}

// lockIdentity names a lock file in a way that holds across launchers and differs between volumes.
func lockIdentity(lock string) (string, error) {
	var stat syscall.Stat_t
	path, err := filepath.Abs(lock)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err == nil {
		err = syscall.Stat(path, &stat)
	}
	return fmt.Sprint(path, stat.Dev, stat.Ino), err
}

func markFor(owner string) proctree.Mark {
	hash := fnv.New32a()
	_, _ = io.WriteString(hash, owner)
	return proctree.Mark(hash.Sum32())
}

func newLauncher(config config, id string, tree *proctree.Tree) *launcher {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil)).With("component", "launcher")
	l := &launcher{
		host: &host{config: config, env: os.Environ(), tree: tree, locks: gitlock.New(log), log: log},
		id:   id, ring: make([]byte, link.Window),
		moreToSend: newSignal(), quit: newSignal(), flushed: newSignal(), orphaned: time.NewTimer(config.orphanTimeout),
	}
	l.setLinked(false)
	return l
}

func (l *launcher) run(ctx context.Context) {
	linkCtx, unlink := context.WithCancel(context.WithoutCancel(ctx))
	var linker sync.WaitGroup
	linker.Go(func() { l.stayConnected(linkCtx) })

	l.log.Info("Shutting down", "cause", l.awaitEnd(ctx))
	l.shutDown()

	unlink()
	linker.Wait()
	l.processes.Wait()
}

// awaitEnd returns when the launcher must exit, with the reason.
func (l *launcher) awaitEnd(ctx context.Context) string {
	var deadline <-chan time.Time
	for asked := ctx.Done(); ; {
		select {
		case <-l.quit:
			return "the bridge said so"
		case <-l.orphaned.C:
			return "no bridge for too long"
		case <-deadline:
			return "the grace period is over"
		case <-asked:
			if busy := l.beginTerminating(); !busy {
				return "asked to, and Pi is not running"
			}
			l.log.Info("Asked to shut down; waiting for the bridge to stop Pi", "grace", l.grace)
			asked, deadline = nil, time.After(l.grace)
		}
	}
}

func (l *launcher) beginTerminating() (busy bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terminating = true
	l.setOrphanTimer()
	l.moreToSend.raise()
	return l.current != nil && l.current.busy()
}

// shutDown stops whatever runs, and gives a linked bridge a moment to hear how it ended.
func (l *launcher) shutDown() {
	l.mu.Lock()
	l.closing = true
	last, linked := l.current, l.linked
	l.mu.Unlock()
	l.moreToSend.raise()
	if last != nil {
		last.stop(errStopped, stopGrace)
		<-last.dead
	}
	if linked {
		select {
		case <-l.flushed:
		case <-time.After(flushTimeout):
		}
	}
}

func (l *launcher) setLinked(linked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.linked = linked
	l.setOrphanTimer()
	if !linked && l.closing {
		l.flushed.raise()
	}
}

// process returns the current process if it has that number.
func (l *launcher) process(number uint64) *process {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil || l.current.start.Process != number {
		return nil
	}
	return l.current
}

func (l *launcher) startProcess(start link.Start) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing || start.Process == 0 {
		return
	}
	if old := l.current; old != nil {
		if start.Process <= old.start.Process || !old.out.finished() {
			return
		}
		if old.out.held() > 0 {
			// The sender may still be reading from the old ring.
			l.ring = make([]byte, link.Window)
		}
	}
	l.current = newProcess(l.host, start, newOutbox(start.Process, l.ring, l.moreToSend))
	l.processes.Go(l.current.run)
}

// setOrphanTimer starts anew the time for which the launcher goes on with no bridge. The caller holds mu.
func (l *launcher) setOrphanTimer() {
	l.orphaned.Stop()
	switch {
	case l.linked:
	case l.terminating:
		l.orphaned.Reset(l.unlinkedGrace)
	case l.orphanTimeout > 0:
		l.orphaned.Reset(l.orphanTimeout)
	}
}
