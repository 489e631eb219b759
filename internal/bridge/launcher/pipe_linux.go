package launcher

import "golang.org/x/sys/unix"

// enlarge lets the pipe hold what Pi writes during a rest, and returns its size. Every pod of one user on a node
// draws on the same allowance of pipe buffers, so it asks for little.
func (p *pipe) enlarge() (size int) {
	_ = p.raw.Control(func(fd uintptr) {
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 128<<10)
		size, _ = unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0)
	})
	return size
}
