package bridgetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

var errDown = errors.New("the bridge is down")

// Process is one run of pi-bridge.
type Process struct {
	t       T
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Spawn starts pi-bridge with any arguments, in the session's workspace and environment.
func (b *Bridge) Spawn(args ...string) *Process {
	b.t.Helper()
	p := &Process{
		t: b.t, cmd: exec.Command(b.Build("./bridge-sidecar"), args...), exited: make(chan struct{}),
		logPath: filepath.Join(b.root, fmt.Sprintf("%d-%s.log", len(b.started)+1, args[0])),
	}
	// A file, since a pipe would be held open by a launcher that outlives its bridge.
	log, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Must(b.t, err)
	defer log.Close()
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = b.Workspace, b.Environ(), log, log
	Must(b.t, p.cmd.Start())
	b.started = append(b.started, p)
	b.family.adopt(p.PID())
	go func() {
		_ = p.cmd.Wait() // Wait reports the status.
		close(p.exited)
	}()
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit status, which is -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("pi-bridge %s does not exit", p.cmd.Args[1])
	}
	return p.cmd.ProcessState.ExitCode()
}

// Output returns what the process has written to stdout and stderr.
func (p *Process) Output() string {
	p.t.Helper()
	data, err := os.ReadFile(p.logPath)
	Must(p.t, err)
	return string(data)
}

// Start starts the bridge, and with Pod the launcher. It does not wait for Pi.
func (b *Bridge) Start() {
	b.t.Helper()
	b.StartBridge()
	if b.Pod {
		b.StartLauncher()
	}
}

// BridgeArgs returns the arguments with which StartBridge runs pi-bridge.
func (b *Bridge) BridgeArgs() []string {
	b.t.Helper()
	if !b.Pod {
		return slices.Concat([]string{"run", "--dir", b.Dir}, b.Flags, []string{"--"}, b.PiCommand())
	}
	return append([]string{
		"serve", "--dir", b.Dir, "--listen", "127.0.0.1:0", "--credentials", b.Credentials.Dir, "--socket", b.launcherSocket(),
		"--pod-id", b.PodID, "--workspace", b.Workspace, "--pi-workspace", b.Workspace,
	}, b.Flags...)
}

// StartBridge starts the bridge and waits until it answers.
func (b *Bridge) StartBridge() {
	b.t.Helper()
	b.address.Store(nil)
	b.bridge = b.Spawn(b.BridgeArgs()...)
	ctx := Context(b.t)
	Eventually(b.t, "the bridge to answer", func() bool {
		b.t.Helper()
		if b.bridge.Exited() {
			b.t.Fatalf("the bridge exited with status %d", b.bridge.Wait())
		}
		if b.Pod {
			b.address.Store(listeningAddress(b.bridge.Output()))
		}
		_, err := b.Observer.State(ctx)
		return err == nil
	})
}

func listeningAddress(log string) *string {
	for line := range bytes.Lines([]byte(log)) {
		var entry struct{ Msg, Address string }
		if json.Unmarshal(line, &entry) == nil && entry.Msg == "listening" {
			return &entry.Address
		}
	}
	return nil
}

// StartLauncher starts the launcher of a Pod.
func (b *Bridge) StartLauncher() {
	b.t.Helper()
	Must(b.t, os.MkdirAll(b.sessionsDir(), 0o700))
	args := []string{"launch", "--socket", b.launcherSocket(), "--lock", filepath.Join(b.sessionsDir(), ".launcher.lock"), "--"}
	b.launcher = b.Spawn(append(args, b.PiCommand()...)...)
}

// LinkDir is the folder of the socket at which a Pod's launcher connects.
func (b *Bridge) LinkDir() string { return b.root }

func (b *Bridge) launcherSocket() string { return filepath.Join(b.LinkDir(), "launcher.sock") }

// Process returns the newest process of the bridge.
func (b *Bridge) Process() *Process { return b.bridge }

// Launcher returns the newest launcher of a Pod.
func (b *Bridge) Launcher() *Process { return b.launcher }

// SignalBridge signals the bridge. It waits only for SIGSTOP to take effect.
func (b *Bridge) SignalBridge(signal syscall.Signal) {
	b.t.Helper()
	b.family.gather(b.t)
	Must(b.t, b.bridge.cmd.Process.Signal(signal))
	Eventually(b.t, "the bridge to be stopped", func() bool { return signal != syscall.SIGSTOP || isStill(b.bridge.PID()) })
}

// KillBridge ends the bridge alone, with SIGKILL.
func (b *Bridge) KillBridge() {
	b.t.Helper()
	b.address.Store(nil)
	// Stopped first, so that it can't start a launcher that the harness never learns of.
	b.SignalBridge(syscall.SIGSTOP)
	b.SignalBridge(syscall.SIGKILL)
	b.bridge.Wait()
}

// Stop ends the session's processes in order, with SIGTERM, and fails the test unless they exit with
// status 0. It stops a Pod's launcher first.
func (b *Bridge) Stop() {
	b.t.Helper()
	b.family.gather(b.t)
	for _, p := range []*Process{b.launcher, b.bridge} {
		if p == nil || p.Exited() {
			continue
		}
		Must(b.t, p.cmd.Process.Signal(syscall.SIGTERM))
		if status := p.Wait(); status != 0 {
			b.t.Fatalf("pi-bridge %s exited with status %d after SIGTERM", p.cmd.Args[1], status)
		}
	}
	b.address.Store(nil)
}

// KillPi ends Pi alone, with SIGKILL, and returns its ids.
func (b *Bridge) KillPi() *PiProcess {
	b.t.Helper()
	pi := b.Pi()
	b.Signal(pi.PID, syscall.SIGKILL)
	return pi
}

// PiProcess identifies a Pi that has started.
type PiProcess struct {
	// Process is State.Pi.Process.
	Process     uint64
	PID         int
	LauncherPID int
}

// Pi returns the ids of Pi and of its launcher. It needs the bridge, so call it before KillBridge.
func (b *Bridge) Pi() *PiProcess {
	b.t.Helper()
	pi := b.State().Pi
	entry, found := b.family.gather(b.t)[pi.PID]
	if !found {
		b.t.Fatalf("Pi has no process: %s", toJSON(pi))
	}
	return &PiProcess{Process: pi.Process, PID: pi.PID, LauncherPID: entry.parent}
}

// Signal signals one of the session's processes, and refuses any other.
func (b *Bridge) Signal(pid int, signal syscall.Signal) {
	b.t.Helper()
	if _, ours := b.family.gather(b.t)[pid]; !ours {
		b.t.Fatalf("process %d is not this session's, or has ended", pid)
	}
	Must(b.t, syscall.Kill(pid, signal))
}

// KillLauncher ends the launcher of a running Pi with SIGKILL. With Pod, all below it ends too, as in a container.
func (b *Bridge) KillLauncher() {
	b.t.Helper()
	if !b.Pod {
		b.Signal(b.Pi().LauncherPID, syscall.SIGKILL)
		return
	}
	container := family{}
	container.adopt(b.launcher.PID())
	container.kill(b.t)
	b.launcher.Wait()
}

// KillAll ends every process at once, as the loss of a node does, and gives the next pod a new id.
func (b *Bridge) KillAll() {
	b.t.Helper()
	b.address.Store(nil)
	b.family.kill(b.t)
	for _, p := range b.started {
		p.Wait()
	}
	b.PodID = fmt.Sprintf("pod-%d", len(b.started)+1)
}

// Living returns the ids of the session's processes that still run, or wait to be reaped. It knows
// those that were below one of pi-bridge's at any call of it, of Pi or of a method that signals.
func (b *Bridge) Living() []int {
	b.t.Helper()
	var pids []int
	for pid := range b.family.gather(b.t) {
		pids = append(pids, pid)
	}
	slices.Sort(pids)
	return pids
}
