// Package console runs a program on a pseudo-terminal of 80 columns, and plays the person at it.
package console

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// patience bounds each wait. It is far above the usual, as a busy machine must not fail a test.
const patience = 2 * time.Minute

// Keys for Type.
const (
	Enter = "\r"
	CtrlC = "\x03"
	CtrlD = "\x04"
)

// T is the part of testing.TB that GinkgoT() has too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Console is a running program. It is killed when the test ends.
type Console struct {
	t        T
	cmd      *exec.Cmd
	terminal *os.File
	// changed is signalled after each read, and closed after the last.
	changed chan struct{}
	exited  chan struct{}
	// seen is how much of Text earlier calls of Expect have passed.
	seen int

	mu     sync.Mutex
	output []byte
}

// Start starts cmd. Those of its standard streams that are unset are the terminal.
func Start(t T, cmd *exec.Cmd) *Console {
	t.Helper()
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	if err != nil {
		t.Fatalf("starting %s on a terminal: %v", cmd, err)
	}
	c := &Console{t: t, cmd: cmd, terminal: terminal, changed: make(chan struct{}, 1), exited: make(chan struct{})}
	go c.read()
	t.Cleanup(func() {
		select {
		case <-c.exited:
		default:
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			<-c.exited
		}
		_ = terminal.Close()
	})
	return c
}

func (c *Console) read() {
	defer close(c.exited)
	defer close(c.changed)
	for buffer := make([]byte, 32<<10); ; {
		n, err := c.terminal.Read(buffer)
		c.mu.Lock()
		c.output = append(c.output, buffer[:n]...)
		c.mu.Unlock()
		if err != nil {
			_ = c.cmd.Wait() // Wait gives the exit code.
			return
		}
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
}

// Raw returns each byte that the program has sent to the terminal.
func (c *Console) Raw() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.output)
}

// sequences also matches one that is still arriving, so that Text only ever grows.
var sequences = regexp.MustCompile(`\x1b(\[[0-?]*([@-~]|$)|$)|\r`)

// Text is Raw without cursor movements and colours, so a row that was redrawn is there several times.
func (c *Console) Text() string { return sequences.ReplaceAllString(c.Raw(), "") }

// Expect waits for text that follows whatever was expected before.
func (c *Console) Expect(text string) {
	c.t.Helper()
	c.ExpectMatch(regexp.MustCompile(regexp.QuoteMeta(text)))
}

// ExpectMatch is Expect for a pattern.
func (c *Console) ExpectMatch(pattern *regexp.Regexp) {
	c.t.Helper()
	deadline := time.After(patience)
	for running := true; ; {
		if at := pattern.FindStringIndex(c.Text()[c.seen:]); at != nil {
			c.seen += at[1]
			return
		}
		if !running {
			c.t.Fatalf("%s ended without showing %q:\n%s", c.cmd, pattern, c.tail())
		}
		select {
		case _, running = <-c.changed:
		case <-deadline:
			c.t.Fatalf("%s did not show %q:\n%s", c.cmd, pattern, c.tail())
		}
	}
}

func (c *Console) tail() string {
	text := c.Text()
	return strings.ToValidUTF8(text[max(len(text)-4096, 0):], "")
}

// Type sends keys.
func (c *Console) Type(keys string) {
	c.t.Helper()
	if _, err := c.terminal.WriteString(keys); err != nil {
		c.t.Fatalf("typing at %s: %v", c.cmd, err)
	}
}

// ExpectExit waits until the program ends, which must be with this code.
func (c *Console) ExpectExit(code int) {
	c.t.Helper()
	select {
	case <-c.exited:
	case <-time.After(patience):
		c.t.Fatalf("%s did not end:\n%s", c.cmd, c.tail())
	}
	if state := c.cmd.ProcessState; state.ExitCode() != code {
		c.t.Fatalf("%s: %s, want exit status %d:\n%s", c.cmd, state, code, c.tail())
	}
}
