package engine_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/engine"
	"github.com/pi-operator/pi-operator/internal/bridge/records"
	"github.com/pi-operator/pi-operator/internal/bridge/unixsocket"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/faultfs"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// rig runs an engine in the test's process on a simulated disk, with a real launcher and the stand-in Pi.
type rig struct {
	t         *testing.T
	disk      *faultfs.FS
	volume    volume.Volume
	limit     int64
	awaitSeed bool
	// stopGrace is long unless a test waits for it.
	stopGrace time.Duration
	// configure, if set, changes the Config of each boot.
	configure func(*engine.Config)
	// link is the launcher's newest connection.
	link atomic.Pointer[lossyLink]
	// beforeOpen, if set, sees the name of each file that the engine opens.
	beforeOpen atomic.Pointer[func(name string)]

	launcher *exec.Cmd
	engine   *engine.Engine
	stop     func()
	writer   *engine.Attachment
	// seen is every record that the writer has read, over all its connections.
	seen []*protocol.Record
}

type watchedDisk struct {
	*faultfs.FS
	rig *rig
}

func (d watchedDisk) OpenFile(name string, flag int) (disk.File, error) {
	if watch := d.rig.beforeOpen.Load(); watch != nil {
		(*watch)(name)
	}
	return d.FS.OpenFile(name, flag)
}

type lossyListener struct {
	net.Listener
	rig *rig
}

func (l lossyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	link := &lossyLink{Conn: conn}
	l.rig.link.Store(link)
	return link, nil
}

// lossyLink can lose what is written, as a socket does whose other end closes before it has read all.
type lossyLink struct {
	net.Conn
	losing atomic.Bool
	// lastWord, if set, is in the last write that gets through.
	lastWord atomic.Pointer[string]
}

func (l *lossyLink) Write(data []byte) (int, error) {
	if l.losing.Load() {
		return len(data), nil
	}
	if word := l.lastWord.Load(); word != nil && bytes.Contains(data, []byte(*word)) {
		l.losing.Store(true)
	}
	return l.Conn.Write(data)
}

func newRig(t *testing.T, seed uint64, limit int64) *rig {
	r := &rig{t: t, disk: faultfs.New(seed), volume: volume.Volume(t.TempDir()), limit: limit, stopGrace: time.Minute, stop: func() {}}
	bt.Must(t, r.volume.MakeShared())
	r.startLauncher()
	t.Cleanup(func() {
		r.stop()
		r.killLauncher()
	})
	return r
}

func (r *rig) startLauncher() {
	r.launcher = exec.Command(bt.Binary(r.t), "launch", "--socket", r.volume.Path("link"), "--lock", r.volume.LauncherLock(),
		"--", testenv.Build(r.t, "./test/standin"), "--session-dir", r.volume.Sessions())
	r.launcher.Dir, r.launcher.Env = r.volume.Workspace(), []string{"STANDIN_LOG=" + r.volume.Path("input")}
	r.launcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	bt.Must(r.t, r.launcher.Start())
}

func (r *rig) killLauncher() {
	_ = syscall.Kill(-r.launcher.Process.Pid, syscall.SIGKILL)
	_ = r.launcher.Wait()
}

func (r *rig) piInput() string {
	input, err := os.ReadFile(filepath.Join(string(r.volume), "input"))
	bt.Must(r.t, err)
	return string(input)
}

// boot starts an engine and attaches the writer after the last record that it saw.
func (r *rig) boot() error {
	launchers, err := unixsocket.Listen(r.volume.Path("link"), 0o777)
	bt.Must(r.t, err)
	if err := r.runEngine(r.config(watchedDisk{r.disk, r}, lossyListener{launchers, r})); err != nil {
		return err
	}
	return r.attachWriter()
}

func (r *rig) config(store disk.FS, launchers net.Listener) engine.Config {
	return engine.Config{
		Store: store, Launchers: launchers, LauncherGone: r.volume.LauncherGone, PodID: "pod", AwaitSeed: r.awaitSeed,
		Settings:  protocol.Settings{JournalMaxBytes: r.limit},
		Paths:     protocol.Paths{Sessions: r.volume.Sessions(), Launch: r.volume.Launch(), Workspace: r.volume.Workspace()},
		Workspace: r.volume.Workspace(), Grace: time.Minute, StopGrace: r.stopGrace, Log: slog.New(slog.DiscardHandler),
	}
}

func (r *rig) runEngine(config engine.Config) error {
	if r.configure != nil {
		r.configure(&config)
	}
	e, err := engine.Open(config)
	if err != nil {
		return errors.Join(err, config.Launchers.Close())
	}
	e.DelayJobs(time.Microsecond)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = e.Run(ctx) })
	r.engine, r.writer = e, nil
	r.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		_ = e.Close()
	})
	return nil
}

func (r *rig) attachWriter() (err error) {
	hello := &protocol.Hello{Role: protocol.RoleWriter, Instance: "the writer", After: protocol.AfterFirst}
	if len(r.seen) > 0 {
		hello.After = r.seen[len(r.seen)-1].Cursor
	}
	r.writer, err = r.engine.Attach(r.t.Context(), hello)
	return err
}

func decodeNext(records *records.Reader) (*protocol.Record, error) {
	entry, err := records.Next()
	data := append([]byte(nil), entry.Data...)
	if err == nil && entry.Body != nil {
		data, err = io.ReadAll(entry.Body)
	}
	if err != nil {
		return nil, err
	}
	message, err := protocol.Unmarshal(data)
	record, _ := message.(*protocol.Record)
	return record, err
}

func (r *rig) read() error {
	for {
		record, err := decodeNext(r.writer.Records)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		r.seen = append(r.seen, record)
	}
}

// await reads records, and calls check with each new state until it reports true.
func (r *rig) await(check func(protocol.State) (bool, error)) error {
	ctx := bt.Context(r.t)
	for {
		transition, commit := r.engine.Changed(), r.writer.Records.Changed()
		state, err := r.engine.State(ctx)
		if err = errors.Join(err, r.read()); err != nil {
			return err
		}
		if done, err := check(state); done || err != nil {
			return err
		}
		select {
		case <-transition:
		case <-commit:
		case <-r.engine.Done():
		case <-ctx.Done():
			r.t.Fatalf("stuck in state %+v", state)
		}
	}
}

func (r *rig) ack() error { return r.writer.Ack(r.t.Context(), r.seen[len(r.seen)-1].Cursor) }

func (r *rig) send(key, frame string) (*protocol.Accepted, error) {
	return r.writer.Perform(r.t.Context(), &protocol.Command{Key: protocol.Key(key), Frame: []byte(frame)})
}

func prompt(message string) string { return `{"type":"prompt","message":"` + message + `"}` }

func atRest(state protocol.State) bool {
	return !state.IdleSince.IsZero() && len(state.Commands) == 0 && state.Pi.Phase == protocol.PiRunning
}
