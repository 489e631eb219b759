package launcher_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/launcher"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

// patience bounds every wait. Only a failing test waits that long.
const patience = 30 * time.Second

// TestMain lets the test binary serve as the launcher.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "launch" {
		os.Exit(launcher.Main(os.Args[2:]))
	}
	// Each case starts a launcher, so rapid's 100 are too many. The command line can still ask for more.
	if err := errors.Join(flag.Set("rapid.checks", "6"), flag.Set("rapid.seed", "1")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// tester is what testing.T, testing.B and rapid.T have in common.
type tester interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(string, ...any)
	Fatalf(string, ...any)
}

func must[T any](t tester) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %+v, want %+v", what, got, want)
	}
}

func contains(t tester, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("%s is %q, want %q in it", what, got, want)
	}
}

func eventually(t tester, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func shell(script string) []string { return []string{"sh", "-c", script, "pi"} }

// alive tells whether a process exists, if only as a zombie.
func alive(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

// bridge is a test's own end of the link.
type bridge struct {
	t        tester
	dir      string
	listener *net.UnixListener
	socket   *net.UnixConn
	conn     *link.Conn
	// output is what the current process has sent.
	output []byte
}

func newBridge(t tester) *bridge {
	t.Helper()
	// A test's own temporary directory can have too long a path for a socket.
	b := &bridge{t: t, dir: must[string](t)(os.MkdirTemp("", "launcher"))}
	b.listener = must[*net.UnixListener](t)(net.ListenUnix("unix", &net.UnixAddr{Name: b.path("link")}))
	t.Cleanup(func() {
		b.vanish()
		check(t, os.RemoveAll(b.dir))
	})
	return b
}

// running returns a bridge whose launcher has started command as process 1.
func running(t tester, command []string, flags ...string) (*bridge, *launched) {
	t.Helper()
	b := newBridge(t)
	l := b.launch(command, flags...)
	b.connect()
	b.start(link.Start{Process: 1})
	l.pi = expect[link.Started](b).PID
	return b, l
}

func (b *bridge) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bridge) read(name string) string {
	text, _ := os.ReadFile(b.path(name))
	return string(text)
}

// write leaves the writing to a shell. A script written from here could still be open in a child that a
// parallel test has just forked, and executing it would fail.
func (b *bridge) write(name, text string) {
	b.t.Helper()
	script := `mkdir -p "$(dirname "$1")" && printf %s "$2" >"$1" && chmod +x "$1"`
	check(b.t, exec.Command("sh", "-c", script, "sh", b.path(name), text).Run())
}

// pidIn waits for a file to hold a process id.
func (b *bridge) pidIn(name string) int {
	b.t.Helper()
	eventually(b.t, name+" is written", func() bool { return strings.HasSuffix(b.read(name), "\n") })
	return must[int](b.t)(strconv.Atoi(strings.TrimSpace(b.read(name))))
}

// accept takes the launcher's next connection.
func (b *bridge) accept() link.Hello {
	b.t.Helper()
	b.cut()
	check(b.t, b.listener.SetDeadline(time.Now().Add(patience)))
	b.socket = must[*net.UnixConn](b.t)(b.listener.AcceptUnix())
	b.conn = link.NewConn(b.socket)
	return expect[link.Hello](b)
}

// connect accepts, and resumes after the output that it has.
func (b *bridge) connect() link.Hello {
	b.t.Helper()
	hello := b.accept()
	b.send(link.Resume{Process: hello.Process, Offset: int64(len(b.output))})
	return hello
}

func (b *bridge) cut() {
	if b.conn != nil {
		_ = b.conn.Close()
	}
}

func (b *bridge) vanish() {
	_ = b.listener.Close()
	b.cut()
}

func (b *bridge) send(m link.Message) {
	b.t.Helper()
	check(b.t, b.socket.SetWriteDeadline(time.Now().Add(patience)))
	check(b.t, b.conn.Send(m))
}

func (b *bridge) start(m link.Start) {
	b.t.Helper()
	b.output = nil
	b.send(m)
}

func command(number uint64, line string) link.Command {
	return link.Command{Process: 1, Number: number, Size: int64(len(line)), Body: strings.NewReader(line)}
}

// receive returns the next message, and fails on output with a gap or a repeat.
func (b *bridge) receive() link.Message {
	b.t.Helper()
	check(b.t, b.socket.SetReadDeadline(time.Now().Add(patience)))
	m := must[link.Message](b.t)(b.conn.Receive())
	if output, ok := m.(link.Output); ok {
		equal(b.t, "the output's offset", output.Offset, int64(len(b.output)))
		b.output = append(b.output, output.Data...)
	}
	return m
}

func expect[M link.Message](b *bridge) M {
	b.t.Helper()
	m := b.receive()
	typed, ok := m.(M)
	if !ok {
		b.t.Fatalf("got %.200s, want a %T", fmt.Sprintf("%T%+v", m, m), typed)
	}
	return typed
}

func (b *bridge) awaitOutput(text string) {
	b.t.Helper()
	for !bytes.Contains(b.output, []byte(text)) {
		expect[link.Output](b)
	}
}

// awaitExit confirms output until the process has exited.
func (b *bridge) awaitExit() link.Exited {
	b.t.Helper()
	for {
		switch m := b.receive().(type) {
		case link.Output:
			// A launcher on its way out may have hung up, with the exit still to be read.
			_ = b.conn.Send(link.Confirm{Process: m.Process, Offset: int64(len(b.output))})
		case link.Exited:
			equal(b.t, "the exit's offset", m.Offset, int64(len(b.output)))
			return m
		}
	}
}

// launched is a launcher's process.
type launched struct {
	t    tester
	cmd  *exec.Cmd
	done chan struct{}
	log  string
	pi   int
}

func (b *bridge) launch(command []string, flags ...string) *launched {
	b.t.Helper()
	return b.run(b.launcherCommand(command, flags...))
}

func (b *bridge) launcherCommand(command []string, flags ...string) *exec.Cmd {
	base := []string{"launch", "--socket", b.path("link"), "--lock", b.path("lock")}
	cmd := exec.Command(must[string](b.t)(os.Executable()), slices.Concat(base, flags, []string{"--"}, command)...)
	cmd.Dir = b.dir
	// The race detector would otherwise sleep for a second at each exit.
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

func (b *bridge) run(cmd *exec.Cmd) *launched {
	b.t.Helper()
	log := must[*os.File](b.t)(os.CreateTemp(b.dir, "log"))
	l := &launched{t: b.t, cmd: cmd, done: make(chan struct{}), log: log.Name()}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	check(b.t, errors.Join(cmd.Start(), log.Close()))
	go func() {
		defer close(l.done)
		_ = cmd.Wait()
	}()
	b.t.Cleanup(func() {
		l.quit(b)
		if text := l.logText(); strings.Contains(text, "DATA RACE") {
			b.t.Fatalf("%s", text)
		} else if b.t.Failed() {
			b.t.Logf("the launcher's log:\n%.4000s", text)
		}
	})
	return l
}

// quit ends the launcher in order, so that nothing that it started stays behind.
func (l *launched) quit(b *bridge) {
	select {
	case <-l.done:
		return // The connection may be another launcher's.
	default:
	}
	if b.conn != nil && b.conn.Send(link.Quit{}) == nil {
		_ = b.socket.CloseWrite()
	}
	_ = l.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-l.done:
	case <-time.After(patience):
		_ = l.cmd.Process.Kill()
		l.t.Fatalf("the launcher did not exit")
	}
}

func (l *launched) signal(sig syscall.Signal) {
	l.t.Helper()
	check(l.t, l.cmd.Process.Signal(sig))
}

func (l *launched) exitCode() int {
	l.t.Helper()
	select {
	case <-l.done:
	case <-time.After(patience):
		l.t.Fatalf("the launcher did not exit")
	}
	return l.cmd.ProcessState.ExitCode()
}

func (l *launched) logText() string {
	text, _ := os.ReadFile(l.log)
	return string(text)
}
