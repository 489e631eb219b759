// Command kubectl-pi is the kubectl plugin for Pi sessions: `kubectl pi`.
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/cli"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
)

// completer is the program that kubectl runs to complete a plugin's arguments. A link to this one serves.
const completer = "kubectl_complete-pi"

func main() {
	// client-go logs what it also returns, and would write over the screen.
	klog.SetLogger(logr.Discard())
	args := os.Args[1:]
	if filepath.Base(os.Args[0]) == completer {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the program at once, as when it is blocked on a pipe.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, args, terminal.NewScreen(os.Stdin, os.Stdout, os.Stderr)))
}
