package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/internal/bridge/cli"
)

// pi-attach starts itself under two more names. The starter starts the bridge and exits, so that the bridge
// is no descendant of a daemon that ends its child's whole tree.
const (
	starterName = "pi-attach-start"
	// argvOnStdin, as the only argument, has the process read its name and its arguments from stdin.
	argvOnStdin = "--pi-attach-argv-on-stdin"
	// settingsVariable carries the fingerprint to the bridge's process, which keeps it from Pi.
	settingsVariable = "PI_ATTACH_SETTINGS"
)

// pi-attach's files in a bridge's folder.
const (
	// pidFile is locked for as long as the process that it names runs.
	pidFile = "attach.pid"
	// settingsFile holds the fingerprint that the launcher was started with. Only a clean exit ends the
	// launcher, and so only that removes it.
	settingsFile = "attach.settings"
	// discardFile asks for the folder to be removed when the bridge has exited.
	discardFile = "attach.discard"
	logFile     = "bridge.log"
)

const (
	pollInterval = 10 * time.Millisecond
	// startTime covers the recovery of a large journal, and the exit of a bridge that is shutting down.
	startTime   = 2 * time.Minute
	maxLogBytes = 1 << 20
	logTail     = 2 << 10
)

// selfCommand starts this program as argv. A wrapper such as systemd-run can't give it a name, and may expand
// variables in its arguments.
func selfCommand(ctx context.Context, wrapper []string, self string, argv []string) *exec.Cmd {
	if len(wrapper) == 0 {
		cmd := exec.CommandContext(ctx, self)
		cmd.Args = argv
		return cmd
	}
	cmd := exec.CommandContext(ctx, wrapper[0], slices.Concat(wrapper[1:], []string{self, argvOnStdin})...)
	cmd.Stdin = strings.NewReader(strings.Join(argv, "\x00") + "\x00\x00")
	return cmd
}

// RunSubprocess runs one of the processes that the back end starts, if argv names one.
func RunSubprocess(argv []string) (status int, ran bool) {
	switch name := filepath.Base(argv[0]); {
	case len(argv) == 2 && argv[1] == argvOnStdin:
		input, err := io.ReadAll(os.Stdin)
		words, whole := strings.CutSuffix(string(input), "\x00\x00")
		if err != nil || !whole {
			return 1, true
		}
		return RunSubprocess(strings.Split(words, "\x00"))
	case name == starterName && len(argv) > 1:
		if err := startBridge(argv[1], argv[2:]); err != nil {
			fmt.Fprint(os.Stderr, err)
			return 1, true
		}
		return 0, true
	case name == cli.ProgramName:
		if fingerprint := os.Getenv(settingsVariable); fingerprint != "" && len(argv) > 3 {
			return runBridge(argv[3], fingerprint, argv[1:]), true
		}
		return cli.Main(argv[1:]), true
	}
	return 0, false
}

// startBridge returns once a bridge answers in dir, whoever started it.
func startBridge(dir string, args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	bridge, err := client.FromRunDir(dir)
	if err != nil {
		return err
	}
	closeInheritedOnExec()
	ctx, cancel := context.WithTimeout(context.Background(), startTime)
	defer cancel()
	var exited chan int
	for ctx.Err() == nil {
		if state, err := bridge.State(ctx); err == nil && !state.ShuttingDown {
			return nil
		}
		if exited == nil && runningPID(dir) == 0 {
			if exited, err = spawn(self, dir, args); err != nil {
				return err
			}
		}
		select {
		case status := <-exited:
			exited = nil
			if status != cli.ExitLocked {
				log, _ := os.ReadFile(filepath.Join(dir, logFile)) // The status is still worth telling.
				return fmt.Errorf("the bridge in %s exited with status %d: %s", dir, status, bytes.TrimSpace(log[max(0, len(log)-logTail):]))
			}
		default:
		}
		time.Sleep(pollInterval)
	}
	return fmt.Errorf("the bridge did not answer within %s; see %s", startTime, filepath.Join(dir, logFile))
}

// closeInheritedOnExec passes on none of the files that the daemon left open. The bridge outlives the daemon, and
// would hold its pipes open and its locks locked.
func closeInheritedOnExec() {
	open, _ := os.ReadDir("/dev/fd") // Without the list the bridge still works.
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

func spawn(self, dir string, args []string) (chan int, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path, flags := filepath.Join(dir, logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogBytes {
		flags |= os.O_TRUNC
	}
	log, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := &exec.Cmd{
		Path: self, Args: append([]string{cli.ProgramName, "run", "--dir", dir}, args...),
		Stderr: log, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan int, 1)
	go func() {
		_ = cmd.Wait() // The status says it all.
		exited <- cmd.ProcessState.ExitCode()
	}()
	return exited, nil
}

func runBridge(dir, fingerprint string, args []string) int {
	lock, err := lockPIDFile(dir, fingerprint)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return cli.ExitLocked
	}
	if err == nil {
		defer lock.Close()
		// A probe may have left while this process started.
		if !discarded(dir) {
			if status := cli.Main(args); status != 0 {
				return status
			}
		}
		err = os.Remove(filepath.Join(dir, settingsFile))
		if discarded(dir) {
			err = os.RemoveAll(dir)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "pi-attach:", err)
		return 1
	}
	return 0
}

func lockPIDFile(dir, fingerprint string) (*os.File, error) {
	lock, err := os.OpenFile(filepath.Join(dir, pidFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		// One write of a fixed width, so that a reader never sees a mixture of two ids.
		_, err = fmt.Fprintf(lock, "%10d\n", os.Getpid())
		err = errors.Join(err, os.Unsetenv(settingsVariable))
	}
	if _, statErr := os.Stat(filepath.Join(dir, settingsFile)); err == nil && errors.Is(statErr, fs.ErrNotExist) {
		err = os.WriteFile(filepath.Join(dir, settingsFile), []byte(fingerprint), 0o600)
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return lock, nil
}

// runningPID returns the id of the bridge's process, -1 if it has yet to say, or 0 if there is none.
func runningPID(dir string) int {
	lock, err := os.Open(filepath.Join(dir, pidFile))
	if err != nil {
		return 0
	}
	defer lock.Close()
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		return 0
	}
	text, _ := os.ReadFile(lock.Name()) // Atoi fails too.
	if pid, err := strconv.Atoi(string(bytes.TrimSpace(text))); err == nil && pid > 1 {
		return pid
	}
	return -1
}

func discarded(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, discardFile))
	return err == nil
}
