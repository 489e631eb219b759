// Package bridgetest runs the real pi-bridge binary for tests, with real Pi and the mock model or with
// the stand-in. When a test ends, the harness ends every process, checks the journal with
// [CheckJournal], and prints the logs and the journal if the test failed.
package bridgetest

import (
	"cmp"
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
	"github.com/pi-operator/pi-operator/test/mockmodel"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// Patience bounds every wait. It is far above what any should take, for the sake of busy machines.
const Patience = 90 * time.Second

// T is the part of testing.TB that GinkgoT() has too.
type T interface {
	testenv.T
	Errorf(format string, args ...any)
	Logf(format string, args ...any)
	Failed() bool
}

// Options says what to run. Its zero value is `pi-bridge run` with real Pi.
type Options struct {
	// Pod runs `pi-bridge serve` with TLS and tokens, beside `pi-bridge launch`.
	Pod bool
	// StandIn runs test/standin in place of Pi.
	StandIn bool
	// Command is run in place of either.
	Command string
	// Extensions are names in test/extensions.
	Extensions []string
	PiArgs     []string
	// Env is added to Pi's environment.
	Env []string
	// Flags are added to those of run or serve.
	Flags []string
	// Fast leaves the race detector out of pi-bridge and the stand-in, for a test that moves many megabytes.
	Fast bool
	// Damaged turns off the check of the journal, for a test that leaves it unreadable.
	Damaged bool
	// Huge leaves the journal unread at the end, as the check holds all of it in memory.
	Huge bool
}

// Bridge is one session. Use its methods from the test's goroutine only.
type Bridge struct {
	// Options may be changed; each process reads them when it starts.
	Options
	// PodID goes to the next `pi-bridge serve`.
	PodID string

	// Dir is the bridge's --dir, and Workspace is where Pi runs.
	Dir, Workspace, AgentDir string
	// Model is nil with the stand-in.
	Model *mockmodel.Model
	// Client has the writer's token. All three follow the bridge across restarts.
	Client, Observer *client.Client
	Manager          *managerclient.Client
	// Credentials is nil without Pod.
	Credentials *Credentials

	t        T
	root     string
	address  atomic.Pointer[string]
	bridge   *Process
	launcher *Process
	started  []*Process
	family   family
}

// Start is New, then Start, then a wait until Pi runs.
func Start(t T, options Options) *Bridge {
	t.Helper()
	b := New(t, options)
	b.Start()
	b.AwaitPi()
	return b
}

// New prepares a session's folders and its model, and starts no process.
func New(t T, options Options) *Bridge {
	t.Helper()
	// Not t.TempDir: its name may be too long for a socket.
	root, err := os.MkdirTemp("", "pi")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	b := &Bridge{
		Options: options, PodID: "pod-1", t: t, root: root, family: family{},
		Dir: filepath.Join(root, "data"), Workspace: filepath.Join(root, "workspace"), AgentDir: root,
	}
	Must(t, os.Mkdir(b.Dir, 0o700))
	Must(t, os.Mkdir(b.Workspace, 0o700))
	if !b.StandIn {
		var url string
		b.Model, url = testenv.StartModel(t)
		b.AgentDir = testenv.AgentDir(t, url)
	}
	if b.Pod {
		b.Credentials = NewCredentials(t, filepath.Join(root, "credentials"))
	}
	b.Client = b.ClientWith(WriterToken)
	b.Observer = b.ClientWith(ObserverToken)
	b.Manager = managerclient.Wrap(b.ClientWith(ManagerToken))
	t.Cleanup(b.finish)
	return b
}

// ClientWith returns a client that presents token. Without Pod, no token is needed or sent.
func (b *Bridge) ClientWith(token string) *client.Client {
	b.t.Helper()
	return b.clientVia(token, b.dial)
}

func (b *Bridge) clientVia(token string, dial client.DialFunc) *client.Client {
	b.t.Helper()
	c, err := client.FromRunDir(b.Dir, client.WithDialer(dial))
	if b.Pod {
		c, err = client.New("wss://localhost", token, b.Credentials.CA, client.WithDialer(dial))
	}
	Must(b.t, err)
	b.t.Cleanup(c.CloseIdleConnections)
	return c
}

func (b *Bridge) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	var dialer net.Dialer
	if b.Credentials == nil {
		return dialer.DialContext(ctx, "unix", filepath.Join(b.Dir, protocol.SocketName))
	}
	// The port of a bridge that is down may be another test's by now.
	address := b.address.Load()
	if address == nil {
		return nil, errDown
	}
	return dialer.DialContext(ctx, "tcp", *address)
}

// Binary returns the path of pi-bridge.
func Binary(t T) string {
	t.Helper()
	return testenv.Build(t, "./bridge-sidecar")
}

// Build returns the path of one of our commands, built as Fast says.
func (b *Bridge) Build(pkg string) string {
	b.t.Helper()
	if b.Fast {
		return testenv.BuildFast(b.t, pkg)
	}
	return testenv.Build(b.t, pkg)
}

// PiCommand returns Pi's command line, as it follows the "--".
func (b *Bridge) PiCommand() []string {
	b.t.Helper()
	program := b.Command
	if program == "" && b.StandIn {
		program = b.Build("./test/standin")
	} else if program == "" {
		program = testenv.Pi(b.t)
	}
	command := []string{program, "--model", mockmodel.Name}
	if b.Pod {
		command = append(command, "--session-dir", b.sessionsDir())
	}
	for _, name := range b.Extensions {
		command = append(command, "--extension", testenv.Extension(b.t, name))
	}
	return append(command, b.PiArgs...)
}

// Environ returns the environment of the bridge, the launcher and Pi.
func (b *Bridge) Environ() []string {
	b.t.Helper()
	own := []string{"STANDIN_LOG=" + b.standInLog(), "GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(b.root, "race")}
	return slices.Concat(testenv.PiEnv(b.t, b.AgentDir), own, b.Env)
}

// StandInInput returns all that the stand-in has read from its stdin.
func (b *Bridge) StandInInput() string {
	data, _ := os.ReadFile(b.standInLog()) // It is absent until the stand-in has started.
	return string(data)
}

// JournalDir returns the folder of the journal's segments.
func (b *Bridge) JournalDir() string { return filepath.Join(b.Dir, "bridge", "journal") }

// Segments returns the paths of the journal's segments, oldest first.
func (b *Bridge) Segments() []string {
	paths, _ := filepath.Glob(filepath.Join(b.JournalDir(), "*.seg")) // The pattern is valid.
	return paths
}

func (b *Bridge) sessionsDir() string { return filepath.Join(b.Dir, "sessions") }

func (b *Bridge) standInLog() string { return filepath.Join(b.root, "standin-input") }

// State returns the bridge's state.
func (b *Bridge) State() *protocol.State {
	b.t.Helper()
	state, err := b.Observer.State(Context(b.t))
	Must(b.t, err)
	return state
}

// AwaitState returns the first state that is as wanted. It outlasts restarts of the bridge.
func (b *Bridge) AwaitState(what string, wanted func(*protocol.State) bool) *protocol.State {
	b.t.Helper()
	ctx := Context(b.t)
	var last *protocol.State
	var lastErr error
	for ; ctx.Err() == nil; time.Sleep(pollInterval) {
		for state, err := range b.Observer.WatchState(ctx) {
			if err == nil && wanted(state) {
				return state
			}
			last, lastErr = cmp.Or(state, last), err
		}
	}
	b.t.Fatalf("waiting for %s: %v; the last state: %s", what, lastErr, toJSON(last))
	return nil
}

// AwaitPi waits until Pi answers commands.
func (b *Bridge) AwaitPi() *protocol.State {
	b.t.Helper()
	return b.AwaitPiAfter(0)
}

// AwaitPiAfter waits until a Pi that was started after the given one answers commands.
func (b *Bridge) AwaitPiAfter(process uint64) *protocol.State {
	b.t.Helper()
	return b.AwaitState("Pi to run", func(s *protocol.State) bool {
		return s.Pi.Phase == protocol.PiRunning && s.Pi.Process > process
	})
}

// AwaitGate waits until a request has come to the mock model's gate.
func (b *Bridge) AwaitGate(name string) {
	b.t.Helper()
	select {
	case <-b.Model.Reached(name):
	case <-time.After(Patience):
		b.t.Fatalf("no request came to the model's gate %q", name)
	}
}

const pollInterval = 20 * time.Millisecond

// Eventually waits until done reports true, for a condition that nothing announces.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	// Early polls come sooner, so that a benchmark can time a short wait.
	for began := time.Now(); !done(); time.Sleep(min(time.Millisecond+time.Since(began)/8, pollInterval)) {
		if time.Since(began) > Patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Context returns a context that ends after Patience, or with the test.
func Context(t T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}
