// Package attachtest drives pi-attach, or Pi itself, over stdio as a daemon does.
package attachtest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/test/testenv"
)

// Patience bounds each wait. It is far above the usual, as a busy machine must not fail a test.
const Patience = 2 * time.Minute

// Fields are a command's members.
type Fields map[string]any

// Frames is what a daemon has read.
type Frames []gjson.Result

// Daemon is the parent of one process that speaks JSON lines.
type Daemon struct {
	// Frames holds every line read so far.
	Frames Frames

	t        testenv.T
	cmd      *exec.Cmd
	stdin    io.WriteCloser
	stdout   *os.File
	stderr   string
	lines    chan string
	exited   chan struct{}
	requests int
}

// Start starts cmd in a process group of its own, which is killed when the test ends.
func Start(t testenv.T, cmd *exec.Cmd) *Daemon {
	t.Helper()
	d := &Daemon{t: t, cmd: cmd, stderr: filepath.Join(t.TempDir(), "stderr"), lines: make(chan string), exited: make(chan struct{})}
	stderr, err := os.Create(d.stderr)
	d.must(err)
	defer stderr.Close()
	stdout, childStdout, err := os.Pipe()
	d.must(err)
	defer childStdout.Close()
	d.stdout = stdout
	d.stdin, err = cmd.StdinPipe()
	d.must(err)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = childStdout, stderr, &syscall.SysProcAttr{Setpgid: true}
	d.must(cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait reports the status.
		close(d.exited)
	}()
	go func() {
		defer close(d.lines)
		for reader := bufio.NewReader(stdout); ; {
			line, err := reader.ReadString('\n')
			if err != nil {
				return
			}
			d.lines <- strings.TrimSuffix(line, "\n")
		}
	}()
	t.Cleanup(func() {
		d.Kill()
		_ = stdout.Close()
		for range d.lines {
		}
	})
	return d
}

func (d *Daemon) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatalf("%v\nstderr: %s", err, d.Stderr())
	}
}

// PID returns the process's id.
func (d *Daemon) PID() int { return d.cmd.Process.Pid }

// Stderr returns what the process has written there.
func (d *Daemon) Stderr() string {
	text, _ := os.ReadFile(d.stderr) // Start has failed the test if it is missing.
	return string(text)
}

// Write sends one line as it is.
func (d *Daemon) Write(line string) {
	d.t.Helper()
	_, err := io.WriteString(d.stdin, line+"\n")
	d.must(err)
}

// Send sends an object.
func (d *Daemon) Send(fields Fields) {
	d.t.Helper()
	line, err := json.Marshal(fields)
	d.must(err)
	d.Write(string(line))
}

// Request sends a command with the next id. Every Daemon counts from req_1, as real ones do.
func (d *Daemon) Request(kind string, pairs ...any) (id string) {
	d.t.Helper()
	d.requests++
	id = fmt.Sprint("req_", d.requests)
	fields := Fields{"id": id, "type": kind}
	for pair := range slices.Chunk(pairs, 2) {
		fields[pair[0].(string)] = pair[1]
	}
	d.Send(fields)
	return id
}

// Try sends a command and returns its response, whatever that says.
func (d *Daemon) Try(kind string, pairs ...any) gjson.Result {
	d.t.Helper()
	id := d.Request(kind, pairs...)
	return d.Await("the response to "+kind, func(f gjson.Result) bool { return f.Get("type").Str == "response" && f.Get("id").Str == id })
}

// Call is Try for a command that must succeed. It returns the response's data.
func (d *Daemon) Call(kind string, pairs ...any) gjson.Result {
	d.t.Helper()
	response := d.Try(kind, pairs...)
	if !response.Get("success").Bool() || response.Get("command").Str != kind {
		d.t.Fatalf("%s was answered with %s\nstderr: %s", kind, response.Raw, d.Stderr())
	}
	return response.Get("data")
}

// Run sends a prompt and returns the text that is streamed until the run settles.
func (d *Daemon) Run(prompt string) string {
	d.t.Helper()
	from := len(d.Frames)
	d.Call("prompt", "message", prompt)
	d.Until("agent_settled")
	return d.Frames[from:].Text()
}

// Await reads up to the next frame that matches.
func (d *Daemon) Await(what string, match func(gjson.Result) bool) gjson.Result {
	d.t.Helper()
	timeout := time.After(Patience)
	for {
		select {
		case line, open := <-d.lines:
			if !open || !gjson.Valid(line) {
				d.t.Fatalf("read %q while waiting for %s, after: %s\nstderr: %s", line, what, d.Frames.Outline(), d.Stderr())
			}
			frame := gjson.Parse(line)
			if d.Frames = append(d.Frames, frame); match(frame) {
				return frame
			}
		case <-timeout:
			d.t.Fatalf("still waiting for %s, after: %s\nstderr: %s", what, d.Frames.Outline(), d.Stderr())
		}
	}
}

// Until reads up to the next frame of a type.
func (d *Daemon) Until(kind string) gjson.Result {
	d.t.Helper()
	return d.Await(kind, func(f gjson.Result) bool { return f.Get("type").Str == kind })
}

// UntilText reads up to the next frame that holds some text.
func (d *Daemon) UntilText(text string) gjson.Result {
	d.t.Helper()
	return d.Await(text, func(f gjson.Result) bool { return strings.Contains(f.Raw, text) })
}

// Signal signals the process's group, unless the process has ended.
func (d *Daemon) Signal(signal syscall.Signal) {
	select {
	case <-d.exited:
	default:
		_ = syscall.Kill(-d.cmd.Process.Pid, signal) // It may just have ended.
	}
}

// Kill sends SIGKILL and waits.
func (d *Daemon) Kill() {
	d.Signal(syscall.SIGKILL)
	<-d.exited
}

// CloseOutput closes the pipe that the process writes to, as a daemon's death does.
func (d *Daemon) CloseOutput() {
	d.t.Helper()
	d.must(d.stdout.Close())
}

// Close ends the input and returns the exit status.
func (d *Daemon) Close() int {
	d.t.Helper()
	_ = d.stdin.Close() // The process may have ended already.
	return d.Wait()
}

// Wait returns the exit status, or -1 after death by a signal. It reads nothing.
func (d *Daemon) Wait() int {
	d.t.Helper()
	select {
	case <-d.exited:
	case <-time.After(Patience):
		d.t.Fatalf("the process has not exited\nstderr: %s", d.Stderr())
	}
	return d.cmd.ProcessState.ExitCode()
}

// Of returns the frames of a type.
func (f Frames) Of(kind string) Frames {
	return slices.DeleteFunc(slices.Clone(f), func(frame gjson.Result) bool { return frame.Get("type").Str != kind })
}

// Text joins the text deltas.
func (f Frames) Text() string {
	var text strings.Builder
	for _, frame := range f {
		if event := frame.Get("assistantMessageEvent"); event.Get("type").Str == "text_delta" {
			text.WriteString(event.Get("delta").Str)
		}
	}
	return text.String()
}

// Outline names each frame, and a run of updates once: "get_state! agent_start message_start:user".
func (f Frames) Outline() string {
	var names []string
	for _, frame := range f {
		name := frame.Get("type").Str
		switch name {
		case "response":
			name = frame.Get("command").Str + "!"
		case "message_start", "message_end":
			name += ":" + frame.Get("message.role").Str
		case "extension_ui_request":
			name = frame.Get("method").Str + "?"
		}
		if !strings.HasSuffix(name, "_update") || len(names) == 0 || names[len(names)-1] != name {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

// Words is the mock model's answer of n deltas.
func Words(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "w%d ", i)
	}
	return text.String()
}
