// Command pi-bridge owns the stdio of a Pi coding agent, journals every frame, and lets daemons attach,
// leave and come back.
package main

import (
	"os"

	"github.com/pi-operator/pi-operator/internal/bridge/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
