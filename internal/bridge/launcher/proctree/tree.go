// Package proctree starts, reaps and ends the launcher's children and whatever they leave behind.
//
// Ancestry alone does not tell what is the launcher's. As PID 1 it also adopts the orphans of `kubectl exec`
// sessions, and when it is killed outside a container, its descendants pass to someone else. So everything
// that it starts inherits a mark, which is the same for every launcher of one volume.
package proctree

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	pollInterval = 5 * time.Millisecond
	// killTimeout bounds the wait for a killed process, which may be stuck in the kernel on a dead mount.
	killTimeout = 10 * time.Second
)

// Mark tells one volume's processes from all others on the machine.
type Mark uint32

// Tree owns every child of the calling process: nothing else in that process may start or wait for one.
type Tree struct {
	sigchld chan os.Signal
	reaped  chan struct{}

	mu       sync.Mutex
	children map[int]*Child

	scanning sync.Mutex
	marks    marks
	groups   groups
	ownGroup int
}

// Child is a started process. It leads a session and a process group of its own.
type Child struct {
	PID    int
	done   chan struct{}
	status syscall.WaitStatus
}

// Done is closed once the child has exited, whoever still holds its pipes.
func (c *Child) Done() <-chan struct{} { return c.done }

// Status waits for the child and tells how it ended.
func (c *Child) Status() syscall.WaitStatus {
	<-c.done
	return c.status
}

// SignalGroup signals the child's process group, and tells whether anything was left in it.
func (c *Child) SignalGroup(sig syscall.Signal) bool { return syscall.Kill(-c.PID, sig) == nil }

// Open makes the calling process answerable for its descendants. The caller must call Close.
func Open(mark Mark) (*Tree, error) {
	if err := adoptDescendants(mark); err != nil {
		return nil, err
	}
	t := &Tree{
		sigchld: make(chan os.Signal, 1), reaped: make(chan struct{}), children: map[int]*Child{},
		marks: marks{mark: mark}, groups: groups{}, ownGroup: syscall.Getpgrp(),
	}
	signal.Notify(t.sigchld, syscall.SIGCHLD)
	go func() {
		defer close(t.reaped)
		for range t.sigchld {
			t.reap()
		}
	}()
	return t, nil
}

// Close stops reaping.
func (t *Tree) Close() {
	signal.Stop(t.sigchld)
	close(t.sigchld)
	<-t.reaped
}

// Spawn starts args with the given environment, stdin, stdout and stderr.
func (t *Tree) Spawn(args, env []string, stdio [3]*os.File) (*Child, error) {
	path, err := exec.LookPath(args[0])
	if err != nil {
		return nil, err
	}
	attr := &syscall.ProcAttr{
		Env:   markEnv(env, t.marks.mark),
		Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd()},
		Sys:   childAttributes(),
	}
	// The lock keeps the reaper from collecting the child before it is in the map.
	t.mu.Lock()
	defer t.mu.Unlock()
	pid, err := syscall.ForkExec(path, args, attr)
	if errors.Is(err, syscall.ENOENT) {
		return nil, fmt.Errorf("execute %s: its interpreter or loader is missing: %w", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("execute %s: %w", path, err)
	}
	child := &Child{PID: pid, done: make(chan struct{})}
	t.children[pid] = child
	return child, nil
}

func (t *Tree) reap() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return
		}
		if child := t.children[pid]; child != nil {
			delete(t.children, pid)
			child.status = status
			close(child.done)
		}
	}
}

// Terminate sends SIGTERM to the child's group first, and then to the rest of the tree. Nothing gets it
// twice, because Pi takes a second one as the order to exit without saving.
func (t *Tree) Terminate(child *Child) {
	// The scan comes first, while ancestry still shows. Without a process table the group is all that can be
	// reached, and Kill reports that.
	members, _ := t.scan(false)
	child.SignalGroup(syscall.SIGTERM)
	for _, p := range members {
		if p.Group != child.PID {
			_ = syscall.Kill(p.PID, syscall.SIGTERM)
		}
	}
}

// AskToEnd sends SIGTERM to the members that have a name, and waits until they are gone or timeout has passed.
func (t *Tree) AskToEnd(name string, timeout time.Duration) {
	asked := map[ID]bool{}
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		members, _ := t.Members()
		members = slices.DeleteFunc(members, func(p Process) bool { return p.Name != name })
		if len(members) == 0 {
			return
		}
		for _, p := range members {
			if !asked[p.ID] {
				asked[p.ID] = true
				_ = syscall.Kill(p.PID, syscall.SIGTERM)
			}
		}
	}
}

// Kill ends the whole tree, and returns once it is dead. That includes what an earlier launcher left behind.
func (t *Tree) Kill() error {
	deadline := time.Now().Add(killTimeout)
	// A process that forks and exits during a scan can hide from it, so one empty scan is not yet proof.
	for empty := 0; empty < 2; {
		members, err := t.scan(false)
		if err != nil {
			return fmt.Errorf("list processes: %w", err)
		}
		var dying []int
		for _, p := range members {
			// What may not be signalled, such as a command under sudo, is not worth waiting for.
			if err := syscall.Kill(p.PID, syscall.SIGKILL); !errors.Is(err, syscall.EPERM) {
				dying = append(dying, p.PID)
			}
		}
		if len(dying) == 0 {
			empty++
			continue
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("processes %v are still there %s after SIGKILL", dying, killTimeout)
		}
		empty = 0
		time.Sleep(pollInterval)
	}
	t.reap()
	return nil
}
