package cli

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/engine"
	"github.com/pi-operator/pi-operator/internal/bridge/server"
	"github.com/pi-operator/pi-operator/internal/bridge/tunnel"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
	"github.com/pi-operator/pi-operator/internal/version"
)

const budgetExample = `{"perTurn":{"tokens":500000},"total":{"costMicros":5000000}}`

// bridge is what run and serve have in common.
type bridge struct {
	engine        engine.Config
	server        server.Config
	turnTimeout   time.Duration
	tunnelAddress string
	install       string
	outlast       string
	signals       chan os.Signal
}

func newBridge(c *command) *bridge {
	b := &bridge{signals: make(chan os.Signal, 2)}
	settings := &b.engine.Settings
	c.StringVar((*string)(&settings.State), "state", string(protocol.LifecycleOpen), "Open, Closed or Archived")
	c.Int64Var((*int64)(&settings.GenerationFloor), "generation-floor", 0, "the highest writer generation ever seen")
	c.Func("journal-max-size", "the journal's size limit, in `bytes` or with Ki, Mi or Gi (default 1Gi)", func(text string) (err error) {
		settings.JournalMaxBytes, err = parseSize(text)
		return err
	})
	c.StringVar((*string)(&settings.JournalWhenFull), "journal-when-full", string(protocol.WhenFullPause), "Pause or DropOldest")
	c.BoolVar(&b.engine.Snapshots.Enabled, "snapshots", false, "take a snapshot of the workspace before and after each turn")
	c.Func("snapshots-max-size", "the snapshots' size limit, in `bytes` or with Ki, Mi or Gi (default a quarter of the volume, up to 20Gi)", func(text string) (err error) {
		b.engine.Snapshots.MaxBytes, err = parseSize(text)
		return err
	})
	c.DurationVar(&b.turnTimeout, "turn-timeout", 0, "abort a turn after this long; 0 is never")
	c.Func("budget", "limits on spend, in `JSON` such as "+budgetExample, func(text string) error {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		return decoder.Decode(&settings.Budget)
	})
	c.DurationVar(&b.engine.Grace, "grace", 20*time.Second, "how long a turn may go on after SIGTERM")
	c.DurationVar(&b.engine.StopGrace, "stop-grace", 5*time.Second, "how long Pi has to obey an abort before it is ended")
	c.DurationVar(&b.server.PingInterval, "ping-interval", protocol.PingInterval, "how often clients are pinged")
	c.StringVar(&b.tunnelAddress, "tunnel-listen", "", "the loopback `address` at which Pi calls the URLs that a writer offers")
	addDeadlineFlags(c, &b.engine.Deadlines)
	return b
}

// addDeadlineFlags lets a test reach the engine's deadlines without waiting them out.
func addDeadlineFlags(c *command, deadlines *engine.Deadlines) {
	*deadlines = deadlines.WithDefaults()
	add := func(value *time.Duration, name, usage string) {
		c.Func(name, "for tests: the `duration` "+usage+" (default "+value.String()+")", func(text string) (err error) {
			*value, err = time.ParseDuration(text)
			if err != nil || *value <= 0 {
				return errors.New("not a duration above 0, such as 30s")
			}
			return nil
		})
	}
	add(&deadlines.ModelSilenceTimeout, "model-silence-timeout", "for which a model call may make no progress")
	add(&deadlines.DialogTimeout, "dialog-timeout", "for which a dialog outside any turn stays open")
	add(&deadlines.BackgroundTimeout, "background-timeout", "for which background jobs keep the session from being idle")
	add(&deadlines.ContainerExitWait, "container-exit-wait", "in which the manager can say how Pi's container ended")
}

func parseSize(text string) (int64, error) {
	shift := 0
	for i, unit := range []string{"Ki", "Mi", "Gi", "Ti"} {
		if digits, found := strings.CutSuffix(text, unit); found {
			text, shift = digits, 10*(i+1)
			break
		}
	}
	n, err := strconv.ParseUint(text, 10, 63-shift)
	if err != nil || n == 0 {
		return 0, errors.New("not a size such as 512Mi")
	}
	return int64(n) << shift, nil
}

// catchSignals leaves SIGTERM to run. Until then it ends the process.
func (b *bridge) catchSignals() { signal.Notify(b.signals, syscall.SIGTERM, os.Interrupt) }

// open opens the engine on a volume whose lock the caller holds.
func (b *bridge) open(v volume.Volume, launchers net.Listener) error {
	if b.engine.Grace < 0 || b.engine.StopGrace <= 0 || b.server.PingInterval <= 0 {
		return usagef("--stop-grace and --ping-interval must be above 0, and --grace not below it")
	}
	tuneRuntime()
	// The bridge must outlive whoever was reading its log.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	b.engine.Settings.TurnTimeoutMillis = b.turnTimeout.Milliseconds()
	b.engine.Usage, b.engine.Launchers = v.Usage, launchers
	b.engine.Paths.Launch = v.Launch()
	b.engine.Version, b.engine.Log = version.Version, newLog()
	e, err := engine.Open(b.engine)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Code == protocol.CodeBadRequest {
		return usagef("%s", refusal.Message)
	}
	b.server.Engine, b.server.Log = e, b.engine.Log
	return err
}

// run serves until a signal or a fault ends the engine. stopPi says whether a signal ends Pi as well.
func (b *bridge) run(clients net.Listener, stopPi bool) error {
	e := b.server.Engine
	if b.tunnelAddress != "" {
		var err error
		b.server.Tunnel, err = tunnel.Listen(b.tunnelAddress)
		if err != nil {
			// A tool may have taken the port while the bridge was down, and must not keep it from starting.
			b.engine.Log.Warn("running without the tunnel", "error", err)
		} else {
			defer b.server.Tunnel.Close()
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var running sync.WaitGroup
	var serveErr error
	running.Go(func() {
		defer cancel()
		serveErr = server.Serve(clients, b.server)
	})
	running.Go(func() {
		for signals := 1; ; signals++ {
			select {
			case <-b.signals:
			case <-e.Done():
				return
			}
			patience, release := context.WithTimeout(ctx, launcherSignalTime)
			awaitLauncherEnd(b.outlast, patience.Done())
			release()
			// Both fail only when there is nothing left to end.
			_ = e.Finish(ctx, stopPi)
			if stopPi && signals > 1 {
				_, _ = e.Abort(ctx, protocol.AbortRequest{})
			}
		}
	})
	b.engine.Log.Info("listening", "address", clients.Addr().String())
	err := e.Run(ctx)
	running.Wait()
	return errors.Join(err, serveErr, e.Close())
}

// tuneRuntime keeps a bridge small, unless the environment says otherwise.
func tuneRuntime() {
	// Frames make little garbage, so a heap that stays near what is live costs little time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	// One goroutine takes in and one sends on. On a large node, further processors would only add caches.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 2))
	}
}
