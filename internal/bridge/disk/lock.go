package disk

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrLocked means that another holder has the lock.
var ErrLocked = errors.New("locked by another process")

// Lock takes an exclusive lock on the file at path, creating it if need be, or
// fails at once with ErrLocked. The lock lasts until the file is closed or the
// process ends. The caller must keep a reference to the file, since the garbage
// collector closes one that it finds unreachable.
func Lock(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = f.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	// The next holder may be another user of the group. Only the owner can do this, and has if it fails.
	_ = f.Chmod(0o660)
	return f, nil
}
