//go:build !linux

package bundle

import (
	"os"

	"golang.org/x/sys/unix"
)

func syncVolume(*os.File) error { return unix.Sync() }
