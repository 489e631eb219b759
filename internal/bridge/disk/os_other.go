//go:build !linux

package disk

import "errors"

// Sync is that of os.File, which on macOS asks for F_FULLFSYNC.

func (osFile) fallocate(int64) error { return errors.ErrUnsupported }
