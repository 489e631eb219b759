package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/unixsocket"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	launcherCheckEvery = 200 * time.Millisecond
	launcherExitWait   = 5 * time.Second
)

// run is a whole session on one machine. The launcher is a process of its own, in a session of its own,
// so Pi outlives a killed bridge here too, and the next run on the folder finds it.
func run(args []string) error {
	c := newCommand("run", "--dir DIR [flags] -- pi [args]")
	b := newBridge(c)
	c.DurationVar(&b.engine.IdleExit, "idle-exit", 0, "exit after this long with no client and no work; 0 is never")
	orphanTimeout := c.Duration("orphan-timeout", time.Hour, "how long Pi waits for another bridge after this one is killed; 0 is for ever")
	if err := c.parse(args, true); err != nil {
		return err
	}
	if c.NArg() == 0 {
		return usagef("run needs Pi's command, as in: pi-bridge run --dir %s -- pi", c.dir)
	}
	always, first, err := rpc.SplitArgs(c.Args()[1:])
	if err != nil {
		return usageError{err}
	}
	if _, err := exec.LookPath(c.Arg(0)); err != nil {
		return fmt.Errorf("finding Pi: %w", err)
	}
	dir, dirErr := filepath.Abs(c.dir)
	workspace, workspaceErr := os.Getwd()
	if err := errors.Join(dirErr, workspaceErr); err != nil {
		return err
	}
	b.engine.Local, b.engine.FirstArgs = true, first
	b.engine.Workspace, b.engine.Paths.Workspace = workspace, workspace
	if b.engine.Snapshots.Enabled {
		if b.engine.WorkspaceMounts, err = ownFolderIn(workspace, dir); err != nil {
			return err
		}
	}
	v := volume.Volume(dir)
	b.engine.Paths.Sessions = v.Sessions()
	b.engine.Store, b.engine.LauncherGone = disk.OS(v.Store()), v.LauncherGone
	return b.runLocally(v, slices.Concat([]string{
		ProgramName, "launch", "--socket", v.Path(podspec.LinkSocketFile), "--lock", v.LauncherLock(), "--orphan-timeout", orphanTimeout.String(),
		"--grace", (b.engine.Grace + b.engine.StopGrace + launcherExitWait).String(), "--", c.Arg(0),
	}, always))
}

// ownFolderIn lists the session's folder if it lies in the workspace, where a restore would take the journal back in time.
func ownFolderIn(workspace, dir string) ([]string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	workspace, workspaceErr := filepath.EvalSymlinks(workspace)
	dir, dirErr := filepath.EvalSymlinks(dir)
	within, err := filepath.Rel(workspace, dir)
	if err := errors.Join(workspaceErr, dirErr, err); err != nil || !filepath.IsLocal(within) {
		return nil, err
	}
	if within == "." {
		return nil, usagef("with --snapshots, --dir must not be the working folder itself")
	}
	return []string{within}, nil
}

func (b *bridge) runLocally(v volume.Volume, launcherArgs []string) error {
	lock, err := v.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := errors.Join(os.MkdirAll(v.Sessions(), 0o700), os.MkdirAll(v.Launch(), 0o700)); err != nil {
		return err
	}
	launchers, err := unixsocket.Listen(v.Path(podspec.LinkSocketFile), 0o600)
	if err != nil {
		return err
	}
	defer launchers.Close()
	b.catchSignals()
	if err := b.open(v, launchers); err != nil {
		return err
	}
	clients, err := unixsocket.Listen(v.Path(protocol.SocketName), 0o600)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(context.Background())
	kept := make(chan *os.Process)
	go func() { kept <- keepLauncher(ctx, v, launcherArgs, b.engine.Log) }()
	err = b.run(clients, true)
	stop()
	if child := <-kept; err == nil {
		awaitLauncherExit(v, child)
	}
	return err
}

// keepLauncher starts a launcher whenever none is alive, and returns the last that it started, or nil.
func keepLauncher(ctx context.Context, v volume.Volume, args []string, log *slog.Logger) *os.Process {
	for pause := launcherCheckEvery; ; {
		if v.LauncherGone() {
			exited, started, err := startLauncher(args)
			if err != nil {
				log.Error("the launcher could not be started", "error", err)
				pause = launcherExitWait
			} else {
				log.Info("started the launcher", "pid", started.Pid)
				select {
				case <-exited:
				case <-ctx.Done():
					return started
				}
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

func startLauncher(args []string) (exited <-chan struct{}, process *os.Process, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	cmd := &exec.Cmd{Path: self, Args: args, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = cmd.Wait() // The launcher has logged why it ended.
	}()
	return done, cmd.Process, nil
}

// awaitLauncherExit leaves no process behind. The engine has told the launcher to quit, unless it is a
// child so new that it never connected.
func awaitLauncherExit(v volume.Volume, child *os.Process) {
	for end := time.Now().Add(launcherExitWait); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		childGone := child == nil || child.Signal(syscall.SIGTERM) != nil
		if childGone && v.LauncherGone() {
			return
		}
	}
}
