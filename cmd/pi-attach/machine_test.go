package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/attachtest"
	"github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/mockmodel"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// machine is a user's home folder, with a project and a Pi that talks to a mock model.
type machine struct {
	t                      testing.TB
	model                  *mockmodel.Model
	home, project, program string
	env                    []string
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	t.Parallel()
	return setUp(t, testenv.Pi(t))
}

func setUp(t testing.TB, pi string) *machine {
	t.Helper()
	model, url := testenv.StartModel(t)
	m := &machine{t: t, model: model, home: testenv.AgentDir(t, url), program: testenv.Build(t, "./cmd/pi-attach")}
	var err error
	m.project, err = filepath.EvalSymlinks(t.TempDir())
	bridgetest.Must(t, err)
	// The race detector sleeps for a second at each exit unless told not to.
	m.env = append(testenv.PiEnv(t, m.home), "PI_ATTACH_PI="+pi, "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	// Where the tests themselves run in a service, they leave the machine's systemd alone.
	bin := filepath.Dir(m.write(filepath.Join(m.home, "stand-ins", "systemctl"), "#!/bin/sh\necho KillMode=process\n"))
	m.env[0] = strings.Replace(m.env[0], "PATH=", "PATH="+bin+":", 1)
	t.Cleanup(m.stopBridges)
	return m
}

func (m *machine) write(path, content string) string {
	m.t.Helper()
	bridgetest.Must(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
	bridgetest.Must(m.t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func (m *machine) configure(yaml string) {
	m.write(filepath.Join(m.home, ".config", "pi-attach", "config.yaml"), yaml)
}

func (m *machine) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = m.project, m.env
	return cmd
}

func rpc(args ...string) []string {
	return append([]string{"--mode", "rpc", "--model", mockmodel.Name}, args...)
}

func (m *machine) start(args ...string) *attachtest.Daemon {
	m.t.Helper()
	return attachtest.Start(m.t, m.command(m.program, rpc(args...)...))
}

// midStream has a daemon prompt, and read the six words that come before the model's gate "g".
func midStream(d *attachtest.Daemon) (sessionFile string) {
	sessionFile = d.Call("get_state").Get("sessionFile").Str
	d.Call("prompt", "message", "gate g 6")
	d.UntilText("w5 ")
	return sessionFile
}

func (m *machine) bridgeDirs() []string {
	dirs, _ := filepath.Glob(filepath.Join(m.home, ".local", "state", "pi-attach", "bridges", "*"))
	return dirs
}

// bridgePID is 0 unless the bridge runs. It holds the file's lock for that long.
func bridgePID(dir string) int {
	file, err := os.Open(filepath.Join(dir, "attach.pid"))
	if err != nil {
		return 0
	}
	defer file.Close()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		return 0
	}
	text, _ := os.ReadFile(file.Name())
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

func (m *machine) onlyBridge() string {
	m.t.Helper()
	dirs := m.bridgeDirs()
	if len(dirs) != 1 {
		m.t.Fatalf("want one bridge, found %q", dirs)
	}
	return dirs[0]
}

func (m *machine) client(dir string) *client.Client {
	c, err := client.FromRunDir(dir)
	bridgetest.Must(m.t, err)
	return c
}

func (m *machine) state() *protocol.State {
	m.t.Helper()
	state, err := m.client(m.onlyBridge()).State(m.t.Context())
	bridgetest.Must(m.t, err)
	return state
}

func (m *machine) awaitTurn(number protocol.TurnNumber) (turn *protocol.Turn) {
	m.t.Helper()
	bridge := m.client(m.onlyBridge())
	bridgetest.Eventually(m.t, "the turn's end", func() bool {
		turn, _ = bridge.Turn(m.t.Context(), number)
		return turn != nil && turn.Outcome != ""
	})
	return turn
}

func (m *machine) kill(pid int) {
	m.t.Helper()
	if pid <= 1 {
		m.t.Fatalf("no process to kill: %d", pid)
	}
	bridgetest.Must(m.t, syscall.Kill(pid, syscall.SIGKILL))
}

func (m *machine) stopBridges() {
	m.model.Release("g")
	for _, dir := range m.bridgeDirs() {
		if pid := bridgePID(dir); pid > 0 {
			_, _ = m.client(dir).Abort(context.Background(), protocol.AbortRequest{})
			_ = syscall.Kill(pid, syscall.SIGTERM)
			bridgetest.Eventually(m.t, "the bridge to exit", func() bool { return !bridgetest.Runs(pid) })
		}
		if log, _ := os.ReadFile(filepath.Join(dir, "bridge.log")); m.t.Failed() || strings.Contains(string(log), "DATA RACE") {
			m.t.Errorf("the end of the bridge's log:\n%s", log[max(0, len(log)-4<<10):])
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func contains(t testing.TB, what string, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Fatalf("%s: want %q in:\n%v", what, want, got)
	}
}
