// Package local is the back end that runs each conversation's bridge, and the real Pi, on this machine.
package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/relay"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/settings"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/systemd"
	"github.com/pi-operator/pi-operator/internal/bridge/endpoint"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

const bridgesDir = "bridges"

// Backend starts bridges with the caller's folder, environment and arguments.
type Backend struct {
	config      *config.Config
	index       handles.Index
	command     []string
	fingerprint settings.Fingerprint
}

// New returns the back end for the Pi at the path pi.
func New(c *config.Config, index handles.Index, pi string, args piargs.Args) *Backend {
	return &Backend{
		config: c, index: index,
		command:     append([]string{pi}, args.Settings().Words()...),
		fingerprint: settings.Take(c, pi, index.Folder, args, os.Environ()),
	}
}

func (b *Backend) dir(bridge string) string {
	return filepath.Join(b.config.StateDir, bridgesDir, filepath.Base(bridge))
}

// Open implements relay.Backend.
func (b *Backend) Open(ctx context.Context, target handles.Target, _ func(string)) (relay.Link, error) {
	for rejected := ""; ; {
		l, err := b.assign(target, rejected)
		if err != nil {
			return nil, err
		}
		state, err := l.client.State(ctx)
		if err == nil && state.ShuttingDown {
			err = l.start(ctx)
		}
		if err != nil && target.Handle == (handles.Handle{}) && ctx.Err() != nil {
			// Nobody has been told of the new conversation, so nobody can come back to it.
			l.Leave(ctx, true)
		}
		if failure, ok := errors.AsType[*startError](err); ok {
			return nil, failure
		}
		if err != nil {
			return nil, fmt.Errorf("reaching the bridge in %s: %w", l.dir, err)
		}
		// An extension can take Pi to another conversation while nobody is attached.
		if on := state.Conversation; on != nil && l.handle.File != "" && !handles.SameFile(on.File, l.handle.File) && rejected == "" {
			rejected = l.handle.Bridge
			if err := b.index.Put(handles.Handle{ID: on.ID, File: on.File, Bridge: rejected}); err != nil {
				return nil, err
			}
			continue
		}
		return l, nil
	}
}

// assign gives the target a new bridge unless it has one, other than rejected.
func (b *Backend) assign(target handles.Target, rejected string) (*link, error) {
	unlock, err := b.index.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	stored, _, err := b.index.Refresh(target.Handle)
	if err != nil {
		return nil, err
	}
	l := &link{Backend: b, handle: target.Handle, forkOf: target.ForkOf}
	l.handle.Bridge = stored.Bridge
	if stored.Bridge == rejected || !b.usable(stored.Bridge) {
		l.handle.Bridge = strings.ToLower(rand.Text()[:12])
		b.removeOldJournals(time.Now())
		if err := errors.Join(os.MkdirAll(b.dir(l.handle.Bridge), 0o700), b.index.Put(l.handle)); err != nil {
			return nil, err
		}
	}
	l.dir = b.dir(l.handle.Bridge)
	l.client, err = client.FromRunDir(l.dir, client.WithDialer(l.dial))
	return l, err
}

func (b *Backend) usable(bridge string) bool {
	_, err := os.Stat(b.dir(bridge))
	return bridge != "" && err == nil && !discarded(b.dir(bridge))
}

// removeOldJournals removes the journals of bridges that last ran long ago. Pi's session files are elsewhere, and stay.
func (b *Backend) removeOldJournals(now time.Time) {
	before := now.Add(-b.config.JournalRetention.Duration)
	entries, _ := os.ReadDir(filepath.Join(b.config.StateDir, bridgesDir)) // The next new session tries again, after any failure.
	for _, entry := range entries {
		dir := b.dir(entry.Name())
		if info, err := entry.Info(); err == nil && info.ModTime().Before(before) && runningPID(dir) == 0 {
			_ = os.RemoveAll(dir)
		}
	}
	b.index.Prune(before, func(bridge string) bool {
		_, err := os.Stat(b.dir(bridge))
		return errors.Is(err, fs.ErrNotExist)
	})
}

type link struct {
	*Backend
	dir    string
	client *client.Client

	mu     sync.Mutex
	handle handles.Handle
	forkOf *handles.Handle
}

type startError struct{ message string }

func (e *startError) Error() string { return e.message }

func (l *link) Client() *client.Client { return l.client }

// dial starts the bridge whenever it is not there, as after its idle exit or its death.
func (l *link) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	conn, err := endpoint.DialRunDir(ctx, l.dir)
	if err == nil || ctx.Err() != nil {
		return conn, err
	}
	if err := l.start(ctx); err != nil {
		return nil, err
	}
	return endpoint.DialRunDir(ctx, l.dir)
}

func (l *link) start(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := checkFolder(l.File()); err != nil {
		return err
	}
	argv := slices.Concat([]string{starterName, l.dir, "--idle-exit", l.config.IdleTimeout.Duration.String(), "--"}, l.command, l.conversationFlags())
	cmd := selfCommand(ctx, systemd.Here(l.config.StateDir).Escape(ctx), self, argv)
	cmd.Env = append(os.Environ(), settingsVariable+"="+l.fingerprint.String())
	output, err := cmd.CombinedOutput()
	if err != nil && len(output) > 0 {
		return &startError{string(output)}
	}
	return err
}

// checkFolder refuses a conversation that Pi would, in time for the answer to a switch_session.
func checkFolder(file string) error {
	header, _ := handles.ReadHeader(file)
	if _, err := os.Stat(header.Cwd); header.Cwd != "" && errors.Is(err, fs.ErrNotExist) {
		return &startError{fmt.Sprintf("the working folder of %s is gone; create %s again, or go on from a copy with --fork", file, header.Cwd)}
	}
	return nil
}

// conversationFlags matters only until the bridge has a conversation of its own.
func (l *link) conversationFlags() (args []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.handle.File != "" {
		return rpc.ResumeArgs(l.handle.File)
	}
	if l.forkOf != nil {
		args = append(args, "--fork", l.forkOf.File)
	}
	if l.handle.ID != "" {
		args = append(args, "--session-id", l.handle.ID)
	}
	return args
}

func (l *link) Drift(context.Context, *client.Session) (settings.Drift, error) {
	stored, _ := os.ReadFile(filepath.Join(l.dir, settingsFile)) // Without it Pi is started again.
	return l.fingerprint.Against(string(stored)), nil
}

// Renew replaces the bridge and its launcher too, since they hold the environment that Pi inherits.
func (l *link) Renew(ctx context.Context) error {
	pid := l.stop()
	for pid > 0 && runningPID(l.dir) == pid {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return l.start(ctx)
}

func (l *link) stop() (pid int) {
	pid = runningPID(l.dir)
	if pid > 0 {
		_ = syscall.Kill(pid, syscall.SIGTERM) // It may just have exited.
	}
	return pid
}

func (l *link) Track(_ context.Context, conversation protocol.Conversation) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	left := l.handle
	l.handle.ID, l.handle.File = conversation.ID, conversation.File
	if left == l.handle {
		return nil
	}
	var err error
	if left.File != "" && !handles.SameFile(left.File, l.handle.File) {
		left.Bridge = ""
		err = l.index.Put(left)
	}
	return errors.Join(err, l.index.Put(l.handle))
}

func (l *link) File() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.handle.File
}

// Sync has nothing to do: Pi writes the daemon's file itself.
func (*link) Sync(context.Context) error { return nil }

func (*link) Localize(_ rpc.CommandType, response []byte) []byte { return response }

// Leave ends a probe's Pi at once. Daemons probe before each session, and each Pi takes 100 MiB.
func (l *link) Leave(_ context.Context, unused bool) {
	if unused && os.WriteFile(filepath.Join(l.dir, discardFile), nil, 0o600) == nil {
		l.stop()
	}
}
