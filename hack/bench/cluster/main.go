//go:build linux

// Command cluster times sessions and PiTurns on the local cluster. Each group of figures has a file.
package main

import "github.com/pi-operator/pi-operator/hack/bench/internal/measure"

func main() {
	measure.Main(7, []measure.Group{
		startGroup,
		wakeGroup,
		extensionsGroup,
		turnGroup,
		attachGroup,
	})
}
