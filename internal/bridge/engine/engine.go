// Package engine is the bridge's core: the only writer of the journal, and the only one to talk to the
// launcher.
//
// One goroutine runs a cycle. It takes requests and Pi's output, reconciles the state with what should
// be, and commits all that it concluded as one. Only then does anything leave: answers to clients,
// records to readers, and commands, starts and confirmations to the launcher. So a check and its append
// are one step, and whatever was seen outside is on disk.
//
// What goes to the launcher is derived from the state after each commit, and the launcher ignores
// repeats. Recovery therefore needs no code of its own: it folds the journal and runs the same cycle.
package engine

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/bridge/keyslink"
	"github.com/pi-operator/pi-operator/internal/bridge/ledger"
	"github.com/pi-operator/pi-operator/internal/bridge/seal"
	"github.com/pi-operator/pi-operator/internal/bridge/spool"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
	"github.com/pi-operator/pi-operator/internal/jsonscan"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// JournalDir is the journal's folder within Config.Store.
const JournalDir = "journal"

// Config is what an Engine needs.
type Config struct {
	// Store is the bridge's own folder. The caller holds the lock on it.
	Store disk.FS
	// Usage measures the volume; nil means plenty of room.
	Usage func() volume.Usage
	// Reserve is what lets Pi work on a full volume.
	Reserve volume.Reserve
	// Launchers is where the launcher connects. Run closes it.
	Launchers net.Listener
	// LauncherGone reports that no launcher, and so no Pi, is alive on the volume.
	LauncherGone func() bool
	// Keys is nil unless the pod has a keys container.
	Keys *keyslink.Link

	// PodID tells a new pod, to which Settings apply, from a restart within one, which keeps the stored
	// settings. Empty always means new.
	PodID    string
	Settings protocol.Settings
	// Paths are as Pi sees them. The bridge finds Sessions and Launch at the same place.
	Paths protocol.Paths
	// Workspace is where the bridge itself finds Pi's workspace.
	Workspace string
	// WorkspaceMounts are where, relative to the workspace, Pi's container has other volumes.
	WorkspaceMounts []string
	// Local is set when Pi runs as the bridge's own user, and its session files may lie anywhere.
	Local bool
	// FirstArgs choose Pi's conversation while the bridge knows of none.
	FirstArgs []string
	// AwaitSeed keeps Pi stopped until the session has been given a fork's history.
	AwaitSeed bool

	// Grace is how long a turn may go on after the order to shut down.
	Grace time.Duration
	// StopGrace is how long Pi has to obey an abort before it gets SIGTERM, and to take up a prompt that it put off.
	StopGrace time.Duration
	// IdleExit, if set, shuts down after that long with no client and no work.
	IdleExit time.Duration
	Deadlines

	Version string
	Log     *slog.Logger
}

// Engine is one bridge. Its exported methods are safe in any goroutine, and wait for Run.
type Engine struct {
	config  Config
	journal *journal.Journal
	ledger  *ledger.Ledger

	requests  chan *request
	launchers chan *launcher
	wake      chan struct{}
	done      chan struct{}
	changed   atomic.Pointer[chan struct{}]
	revoked   atomic.Pointer[[]string]
	readFault atomic.Pointer[error]
	managers  atomic.Int32

	// The rest belongs to the goroutine of Run.
	state *state.State
	cycle
	intake
	departure
	lossWatch
	silence     silence
	history     historyKeeper
	launcher    *launcher
	unlinkedAt  time.Time
	suspectedAt time.Time
	attachments map[*Attachment]struct{}
	writer      *Attachment
	sealWritten bool
	volume      volumeWatch
	syncTimes   Histogram
	// countedAt is when keys was last asked for its count, and pricedProcess the last Pi asked for its prices.
	countedAt     time.Time
	pricedProcess uint64
	// wantedByOthers is set once work has been asked for since the writer left.
	wantedByOthers bool
}

// Open recovers the bridge's state and records the start of a new incarnation. The caller must call
// Run, and after it Close.
func Open(config Config) (_ *Engine, err error) {
	if config.Settings, err = completeSettings(config.Settings); err != nil {
		return nil, err
	}
	config.Deadlines = config.WithDefaults()
	e := &Engine{
		config:      config,
		requests:    make(chan *request),
		launchers:   make(chan *launcher),
		wake:        make(chan struct{}, 1),
		done:        make(chan struct{}),
		state:       state.New(),
		attachments: map[*Attachment]struct{}{},
		intake:      intake{lines: jsonscan.Series{MaxDepth: rpc.MaxDepth}},
	}
	e.changed.Store(new(make(chan struct{})))
	e.tick()
	e.activeAt, e.unlinkedAt = e.now, e.now
	if err := e.openStore(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	if !e.state.Sealed {
		e.boot()
	}
	e.revoked.Store(new(e.state.Writer.Revoked))
	if err := e.commit(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	// Pi's tools can write to the workspace, so nothing there may keep the bridge from starting.
	if err := e.settleStage(); err != nil {
		config.Log.Warn("a fork's files are left in a folder of the workspace", "error", err)
	}
	return e, nil
}

func (e *Engine) openStore() (err error) {
	store := e.config.Store
	if e.sealWritten, err = seal.Exists(store); err != nil {
		return err
	}
	options := journal.Options{
		SegmentSize: min(journal.DefaultSegmentSize, e.config.Settings.JournalMaxBytes/4),
		ReadOnly:    e.sealWritten,
	}
	if e.journal, err = journal.Open(store, JournalDir, options, e.state); err != nil {
		return fmt.Errorf("opening the journal: %w", err)
	}
	if e.sealWritten && !e.state.Sealed {
		return errors.New("the archive's journal ends before its seal; check it with: pi-bridge inspect --verify")
	}
	if e.ledger, err = ledger.Open(store, e.state.Sealed); err != nil {
		return err
	}
	if !e.state.Sealed {
		if e.spool, err = spool.Open(store); err != nil {
			return err
		}
	}
	return e.openHistory()
}

func (e *Engine) boot() {
	s := e.state
	id := cmp.Or(s.Bridge.ID, randomName(8))
	e.note(state.Booted{BridgeID: id, Epoch: randomName(5), Oldest: e.oldest(), FiledTurns: e.ledger.Highest()})
	e.emit(&protocol.BridgeStarted{Bridge: protocol.Bridge{ID: id, Incarnation: s.Bridge.Incarnation + 1, Version: e.config.Version}})
	if cut := e.journal.Repaired(); cut > 0 {
		e.emit(&protocol.JournalRepaired{Bytes: cut})
	}
	if s.Writer.Connected {
		e.emit(&protocol.WriterDetached{Generation: s.Writer.Generation})
	}
	if e.config.PodID == "" || e.config.PodID != s.PodID {
		e.otherPodsProcess = s.Pi.Number
		e.note(state.PodChanged{ID: e.config.PodID})
		e.configure(e.config.Settings)
	}
	e.rewind()
}

// Close closes the files, which ends all Records. Run must have returned.
func (e *Engine) Close() error {
	errs := []error{e.closeHistory()}
	if e.journal != nil {
		errs = append(errs, e.journal.Close())
	}
	if e.ledger != nil {
		errs = append(errs, e.ledger.Close())
	}
	if e.spool != nil {
		errs = append(errs, e.spool.Close())
	}
	return errors.Join(errs...)
}

// oldest is the lowest record that a reader can start after.
func (e *Engine) oldest() uint64 { return e.journal.First() - 1 }

func randomName(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // It never fails.
	return hex.EncodeToString(random)
}
