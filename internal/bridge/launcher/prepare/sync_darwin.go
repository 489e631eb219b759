package prepare

import "golang.org/x/sys/unix"

// syncFileSystem syncs every file system, as macOS has no system call for one.
func syncFileSystem(string) error { return unix.Sync() }
