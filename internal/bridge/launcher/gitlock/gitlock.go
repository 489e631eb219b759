// Package gitlock removes the lock files that a killed git leaves behind. Pi ends a tool with SIGKILL, on an abort
// or a timeout, and every later `git add` would fail.
//
// Git's lock files do not name their holders, and one may be in another pod. So each git that Pi starts reports
// to a socket of the launcher's, by git's own tracing (GIT_TRACE2_EVENT). A report that breaks off tells which
// repository a git was killed in, and when it had started. Only locks from that time are touched, and only once no
// process that might hold them is left.
package gitlock

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"
)

const (
	// EnvTrace is the variable that tells git where to report.
	EnvTrace = "GIT_TRACE2_EVENT"

	// maxReports bounds the reports that are read at once. Further ones wait in the kernel.
	maxReports = 256
	// maxEvent is more than any event that matters. Longer ones are passed over.
	maxEvent = 8 << 10
	// holdersTimeout is how long Settle and Close wait for a lock's possible holders to go.
	holdersTimeout = 2 * time.Second
)

// Cleaner removes stale locks until it is closed.
type Cleaner struct {
	log      *slog.Logger
	listener net.Listener
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	// sweeping is read-locked during the first moments of each sweep.
	sweeping sync.RWMutex
}

// New returns a Cleaner, which the caller must close.
func New(log *slog.Logger) *Cleaner {
	c := &Cleaner{log: log}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Listen takes reports on a new socket at an absolute path, and returns the value for EnvTrace.
func (c *Cleaner) Listen(path string) (string, error) {
	_ = os.Remove(path) // A launcher that was killed may have left it.
	listener, err := net.Listen("unix", path)
	if err != nil {
		return "", err
	}
	c.listener = listener
	c.running.Go(c.accept)
	return "af_unix:stream:" + path, nil
}

// Close gives the sweeps that are due a moment to finish.
func (c *Cleaner) Close() {
	if c.listener != nil {
		_ = c.listener.Close()
	}
	limit := time.AfterFunc(holdersTimeout, c.cancel)
	c.running.Wait()
	limit.Stop()
	c.cancel()
}

// Settle waits for the sweeps that have just begun.
func (c *Cleaner) Settle() {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
}

// SweepAll removes every lock of the repository at dir that no visible process holds, whatever its age. It is only
// for a folder that no other machine or pod writes.
func (c *Cleaner) SweepAll(dir string) {
	if repo, ok := findRepository(dir); ok {
		locks := findLocks(time.Time{}, repo.common, true)
		c.running.Go(func() { c.sweep(repo, locks) })
	}
}

func (c *Cleaner) accept() {
	slots := make(chan struct{}, maxReports)
	for {
		conn, err := c.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(firstPause) // It has run out of descriptors.
			continue
		}
		slots <- struct{}{}
		c.running.Go(func() {
			defer func() { <-slots }()
			c.follow(conn)
		})
	}
}

func (c *Cleaner) follow(conn net.Conn) {
	defer context.AfterFunc(c.ctx, func() { _ = conn.Close() })()
	r := readReport(conn)
	_ = conn.Close()
	if !r.killed || r.worktree == "" || onlyReads(r.command) {
		return
	}
	if repo, ok := findRepository(r.worktree); ok {
		c.sweep(repo, repo.locksSince(r.started))
	}
}

// report is what one git told of itself.
type report struct {
	started           time.Time
	worktree, command string
	killed            bool
}

func readReport(from io.Reader) report {
	r := report{started: time.Now(), killed: true}
	events := bufio.NewReaderSize(from, maxEvent)
	for {
		line, err := events.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			r.killed = r.killed && errors.Is(err, io.EOF)
			return r
		}
		r.take(line)
	}
}

func (r *report) take(line []byte) {
	var event struct {
		Event, Worktree, Name string
		Time                  time.Time
	}
	if json.Unmarshal(line, &event) != nil {
		return
	}
	switch {
	case event.Event == "version" && !event.Time.IsZero():
		r.started = event.Time
	case event.Event == "def_repo" && r.worktree == "":
		r.worktree = event.Worktree
	case event.Event == "cmd_name":
		r.command = event.Name
	}
	// A git that has made itself a daemon goes on after its first process's last event.
	r.killed = event.Event != "atexit"
}
