//go:build !linux

package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Sync is that of os.File, which on macOS asks for F_FULLFSYNC.

func (osFile) fallocate(int64) error { return errors.ErrUnsupported }

// SyncVolume syncs every file system, as macOS has no system call for one.
func SyncVolume(*os.File) error { return unix.Sync() }
