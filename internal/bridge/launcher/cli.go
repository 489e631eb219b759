package launcher

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	ossignal "os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// The exit statuses of Main, besides 0.
const (
	ExitFailure = 1
	ExitUsage   = 2
	// ExitLocked means that another launcher holds the volume.
	ExitLocked = 3
)

// defaultGrace leaves time to stop Pi within a pod's default 30 seconds.
const defaultGrace = 25 * time.Second

const usage = `Usage: pi-bridge launch --socket PATH [flags] -- pi [args...]

Runs Pi for the bridge that listens on the socket, and keeps it running while that bridge is away.

`

// Main runs `pi-bridge launch` with the arguments after that word, and returns its exit status.
func Main(args []string) int {
	config, err := parseArgs(args)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return ExitUsage
	}
	// The launcher only moves bytes. On one processor they pass from pipe to socket without waking another
	// thread, and a tight collector keeps the heap near the size of the window.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(25)
	// Go would die of a write to a closed stderr. Ignoring the signal instead would be inherited by Pi.
	ossignal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := ossignal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()

	config.preparation, err = podspec.Decode(os.Getenv(podspec.EnvPrepare))
	if err == nil {
		err = launch(ctx, config)
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "pi-bridge launch:", err)
	if errors.Is(err, disk.ErrLocked) {
		return ExitLocked
	}
	return ExitFailure
}

// parseArgs prints what is wrong, along with the usage.
func parseArgs(args []string) (config, error) {
	var config config
	flags := flag.NewFlagSet("pi-bridge launch", flag.ContinueOnError)
	flags.StringVar(&config.socket, "socket", "", "`path` of the unix socket on which the bridge listens")
	flags.StringVar(&config.lock, "lock", "", "`path` of a file to hold locked, so that one Pi at a time runs on the volume")
	flags.StringVar(&config.keys, "keys", "", "`address` of the proxy for keys, which must listen before Pi gets a command")
	flags.DurationVar(&config.orphanTimeout, "orphan-timeout", 0, "stop Pi and exit after this long without a bridge (0: never)")
	flags.DurationVar(&config.grace, "grace", defaultGrace, "after SIGTERM, how long the bridge has to stop Pi in order")
	flags.DurationVar(&config.unlinkedGrace, "unlinked-grace", time.Minute, "after SIGTERM, how long to go on without a bridge")
	flags.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); err != nil {
		return config, err
	}
	config.command = flags.Args()
	var err error
	switch {
	case config.socket == "":
		err = errors.New("--socket is required")
	case len(config.command) == 0:
		err = errors.New("the command that starts Pi is missing after --")
	case config.grace < 0 || config.unlinkedGrace < 0 || config.orphanTimeout < 0:
		err = errors.New("--grace, --unlinked-grace and --orphan-timeout can't be negative")
	default:
		return config, nil
	}
	fmt.Fprintln(os.Stderr, err)
	flags.Usage()
	return config, err
}
