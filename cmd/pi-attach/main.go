// Command pi-attach stands in for the pi executable, so that a daemon's turns outlive it. See docs/pi-attach.md.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/cluster"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/local"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/relay"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

//go:embed launcher/pi-attach.mts
var launcher string

func main() {
	if status, ran := local.RunSubprocess(os.Args); ran {
		os.Exit(status)
	}
	// It only moves frames. On one processor they pass through without waking another thread.
	runtime.GOMAXPROCS(1)
	log.SetFlags(0)
	log.SetPrefix("pi-attach: ")
	log.SetOutput(plainText{os.Stderr})
	klog.SetLogger(logr.Discard())

	ctx, cancel := context.WithCancel(context.Background())
	signals, status := make(chan os.Signal, 1), make(chan int, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	// A write to a daemon that is gone must fail, and not end the process before it has left in order.
	// Ignoring the signal would do that too, but Pi would inherit it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		status <- 128 + int((<-signals).(syscall.Signal))
		cancel()
	}()
	err := run(ctx, os.Args[1:])
	switch {
	case ctx.Err() != nil:
		os.Exit(<-status)
	case err != nil:
		log.Fatal(err)
	}
}

func run(ctx context.Context, words []string) error {
	// Under Pi's name these words are prompts.
	own := filepath.Base(os.Args[0]) != "pi" && len(words) == 1
	if own && words[0] == "launcher" {
		return printLauncher()
	}
	c, err := config.Load()
	if err != nil {
		return err
	}
	args := piargs.Parse(words)
	switch {
	case own && words[0] == "doctor":
		return doctor(ctx, c)
	case c.Cluster != nil && args.Has("--version"):
		return printClusterVersion(c)
	// Nothing can come back to a conversation that is not kept, so a local bridge would add nothing to it.
	case !args.IsRPC() || args.Has("--no-session") && c.Cluster == nil:
		return execPi(c, words)
	}
	options, err := prepare(c, args)
	if err != nil {
		return err
	}
	options.In, options.Out = os.Stdin, os.Stdout
	if backend, ok := options.Backend.(*cluster.Backend); ok {
		defer backend.Close()
	}
	return relay.Run(ctx, options)
}

// prepare picks the back end and the conversation.
func prepare(c *config.Config, args piargs.Args) (options relay.Options, err error) {
	// As Pi does, it takes the folder's real path and not $PWD.
	cwd, err := syscall.Getwd()
	if err != nil {
		return options, fmt.Errorf("finding the working directory: %w", err)
	}
	folder := handles.FindFolder(cwd, args)
	options.Config, options.Log = c, log.Default()
	if c.Cluster == nil {
		pi, err := local.FindPi(c.Pi)
		if err != nil {
			return options, err
		}
		options.Index = handles.Index{Dir: filepath.Join(c.StateDir, "index"), Folder: folder}
		options.Backend = local.New(c, options.Index, pi, args)
	} else {
		backend, err := cluster.New(c, folder)
		if err == nil {
			err = backend.Prepare(args)
		}
		if err != nil {
			return options, err
		}
		options.Index, options.Backend = backend.Index(), backend
	}
	options.Target, err = options.Index.Resolve(args)
	return options, err
}

func printClusterVersion(c *config.Config) error {
	backend, err := cluster.New(c, handles.Folder{})
	if err != nil {
		return err
	}
	_, err = fmt.Println(backend.Version())
	return err
}

func execPi(c *config.Config, words []string) error {
	pi, err := local.FindPi(c.Pi)
	if err != nil {
		return err
	}
	return fmt.Errorf("starting %s: %w", pi, syscall.Exec(pi, append([]string{pi}, words...), os.Environ()))
}

func printLauncher() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	quoted, err := json.Marshal(self)
	if err != nil {
		return err
	}
	_, err = fmt.Print(strings.Replace(launcher, `"PI_ATTACH_PATH"`, string(quoted), 1))
	return err
}
