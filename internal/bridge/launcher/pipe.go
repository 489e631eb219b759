package launcher

import (
	"errors"
	"os"
	"syscall"
)

// pipe is an operating system pipe whose reading end can be read without blocking.
type pipe struct {
	r, w *os.File
	raw  syscall.RawConn
}

func openPipe() (*pipe, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	raw, _ := r.SyscallConn() // It fails only for a nil file.
	return &pipe{r: r, w: w, raw: raw}, nil
}

func (p *pipe) close() {
	_ = p.r.Close()
	_ = p.w.Close()
}

func readNow(fd uintptr, buf []byte) (int, error) {
	for {
		if n, err := syscall.Read(int(fd), buf); !errors.Is(err, syscall.EINTR) {
			return max(n, 0), err
		}
	}
}
