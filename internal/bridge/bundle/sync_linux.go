package bundle

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncVolume syncs all that was written to the file system of dir, which is far quicker than a sync
// of each file.
func syncVolume(dir *os.File) error { return unix.Syncfs(int(dir.Fd())) }
