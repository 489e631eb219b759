// Package cli is the pi-bridge command, for its own main and for programs that include it.
package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/bridge/launcher"
	"github.com/pi-operator/pi-operator/internal/podspec"
	"github.com/pi-operator/pi-operator/internal/version"
)

// ProgramName is the first argument with which `run` starts its own executable as the launcher. A program
// that includes pi-bridge must call Main when it is started under that name.
const ProgramName = podspec.Program

// ExitLocked is the exit status when another bridge is using the folder.
const ExitLocked = launcher.ExitLocked

const usage = `pi-bridge keeps a Pi coding agent's turn alive while its daemon is gone.

Usage:
  pi-bridge run --dir DIR [flags] -- pi [args]   run a session on this machine
  pi-bridge inspect --dir DIR [flags]            print, verify or salvage a journal
  pi-bridge version

In a pod, as the manager starts them:
  pi-bridge serve | launch | await-install | keys | service

Each command takes --help.
`

// usageError is a fault in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs pi-bridge with the arguments after the program's name, and returns its exit status.
func Main(args []string) int {
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, usage)
		return launcher.ExitUsage
	}
	var err error
	switch command, args := args[0], args[1:]; command {
	case "launch":
		return launcher.Main(args)
	case "service":
		return runService(args)
	case "run":
		err = run(args)
	case "serve":
		err = serve(args)
	case "await-install":
		err = awaitInstall(args)
	case "keys":
		err = serveKeys(args)
	case "shell":
		err = launcher.Shell(args)
	case "inspect":
		err = inspect(args)
	case "version", "--version":
		fmt.Println(version.Version)
	case "help", "--help", "-h":
		fmt.Print(usage)
	default:
		err = usagef("there is no command %q; see pi-bridge --help", command)
	}
	return report(err)
}

func report(err error) int {
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	fmt.Fprintln(os.Stderr, "pi-bridge:", err)
	if _, damaged := errors.AsType[*journal.DamageError](err); damaged {
		fmt.Fprintln(os.Stderr, "pi-bridge: to keep what precedes the damage: pi-bridge inspect --dir DIR --salvage NEWDIR")
	}
	if _, ok := errors.AsType[usageError](err); ok {
		return launcher.ExitUsage
	}
	if errors.Is(err, disk.ErrLocked) {
		return ExitLocked
	}
	return launcher.ExitFailure
}

// command is one command's flags. Every command has --dir.
type command struct {
	*flag.FlagSet
	synopsis string
	dir      string
}

func newCommand(name, synopsis string) *command {
	c := &command{FlagSet: flag.NewFlagSet(name, flag.ContinueOnError), synopsis: synopsis}
	c.SetOutput(io.Discard)
	c.StringVar(&c.dir, "dir", "", "the `folder` with the session's data")
	return c
}

func (c *command) parse(args []string, takesMore bool) error {
	err := c.parseFlags(args, takesMore)
	if err == nil && c.dir == "" {
		return usagef("%s needs --dir", c.Name())
	}
	return err
}

// parseFlags does not insist on --dir.
func (c *command) parseFlags(args []string, takesMore bool) error {
	switch err := c.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Printf("Usage: pi-bridge %s %s\n\n", c.Name(), c.synopsis)
		c.SetOutput(os.Stdout)
		c.PrintDefaults()
		return err
	case err != nil:
		return usagef("%v; see pi-bridge %s --help", err, c.Name())
	case c.NArg() > 0 && !takesMore:
		return usagef("%s takes no argument %q", c.Name(), c.Arg(0))
	}
	return nil
}

func newLog() *slog.Logger { return slog.New(slog.NewJSONHandler(os.Stderr, nil)) }
