package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/mockmodel"
)

const leftOut = `This ran without Kubernetes, on the same bridge and launcher as a pod has. It left out the manager, the PiSession with
its pod and volume, and the Service with its TLS and tokens. With Docker running, make demo shows those too.`

// machine runs the session under `pi-bridge run`, in a scratch folder that is also Pi's home.
type machine struct {
	dir    string
	model  *mockmodel.Model
	server *httptest.Server
	bridge *client.Client

	process *os.Process
	exited  chan struct{}
}

func (m *machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m *machine) start(ctx context.Context) (err error) {
	m.model = mockmodel.New()
	m.server = httptest.NewServer(m.model)
	if err := os.WriteFile(m.path("models.json"), []byte(mockmodel.ModelsJSON(m.server.URL)), 0o600); err != nil {
		return err
	}
	if m.bridge, err = client.FromRunDir(m.path("session")); err != nil {
		return err
	}
	if err := m.startBridge(); err != nil {
		return err
	}
	if err := m.awaitPi(ctx); err != nil {
		log, _ := os.ReadFile(m.path("bridge.log")) // startBridge has made it.
		return fmt.Errorf("%w\n%s", err, log)
	}
	return m.showStatus(ctx)
}

func (m *machine) startBridge() error {
	program, err := filepath.Abs(*bridgePath)
	if err != nil {
		return err
	}
	log, err := os.Create(m.path("bridge.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	fmt.Println("    $ pi-bridge run --dir session -- pi --model", mockmodel.Name)
	cmd := exec.Command(program, "run", "--dir", "session", "--grace", "1s", "--", "pi", "--model", mockmodel.Name)
	// None of the user's keys or Pi settings may reach this Pi.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.dir, "PI_CODING_AGENT_DIR=" + m.dir, "PI_OFFLINE=1"}
	// A group of its own keeps Ctrl-C from it, so that stop ends it in order.
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = m.dir, log, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	m.process, m.exited = cmd.Process, make(chan struct{})
	go func() {
		defer close(m.exited)
		_ = cmd.Wait() // Its log says why it ended.
	}()
	return nil
}

func (m *machine) awaitPi(ctx context.Context) error {
	for {
		state, err := m.bridge.State(ctx)
		switch {
		case err != nil: // It does not listen yet.
		case state.Pi.Phase == protocol.PiRunning:
			return nil
		case state.Pi.LastExit != nil:
			return fmt.Errorf("starting Pi: %s", state.Pi.LastExit.Message)
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-m.exited:
			return errors.New("pi-bridge has ended")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (m *machine) stop(context.Context) error {
	defer m.server.Close()
	if m.process == nil {
		return nil
	}
	_ = m.process.Signal(syscall.SIGTERM) // It may have ended already.
	<-m.exited
	return nil
}

func (m *machine) openWay(context.Context) ([]string, func(), error) {
	return []string{"-dir", m.path("session")}, func() {}, nil
}

func (m *machine) showStatus(ctx context.Context) error {
	state, err := m.bridge.State(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("    Pi: %s, as process %d. Daemon attached: %t. Turn active: %t. Records on disk: %d\n",
		state.Pi.Phase, state.Pi.PID, state.Writer.Connected, state.ActiveTurn != nil, state.Journal.LastSeq)
	return nil
}

func (m *machine) modelCalls(_ context.Context, text string) (calls int, _ error) {
	for _, request := range m.model.Requests() {
		if request.Contains(text) {
			calls++
		}
	}
	return calls, nil
}
