package launcher

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// maxPipeContent is the most that a pipe can be grown to hold without privileges. It ends the draining of a
// pipe that something out of the launcher's reach keeps filling.
const maxPipeContent = 1 << 20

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
	p := &pipe{r: r, w: w}
	if p.raw, err = r.SyscallConn(); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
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

// stdoutPump moves Pi's output into an outbox, and makes Pi wait while that is full.
type stdoutPump struct {
	pipe    *pipe
	out     *outbox
	abandon <-chan struct{}
	done    chan struct{}
}

func startStdoutPump(from *pipe, out *outbox, abandon <-chan struct{}) *stdoutPump {
	s := &stdoutPump{pipe: from, out: out, abandon: abandon, done: make(chan struct{})}
	go s.run()
	return s
}

// drain returns once all that is in the pipe is in the outbox. It does not wait for EOF.
func (s *stdoutPump) drain() {
	_ = s.pipe.r.SetReadDeadline(time.Unix(1, 0))
	<-s.done
}

func (s *stdoutPump) run() {
	defer close(s.done)
	var n int
	var err error
	read := func(fd uintptr) {
		n, err = s.out.fill(func(buf []byte) (int, error) { return readNow(fd, buf) })
	}
	readOrWait := func(fd uintptr) bool {
		read(fd)
		return !errors.Is(err, syscall.EAGAIN)
	}
	for s.awaitRoom() && s.pipe.raw.Read(readOrWait) == nil {
		if n == 0 {
			return
		}
	}
	for left := maxPipeContent; left > 0 && s.awaitRoom(); left -= n {
		if s.pipe.raw.Control(read) != nil || n == 0 {
			return
		}
	}
}

func (s *stdoutPump) awaitRoom() bool {
	for s.out.full() {
		select {
		case <-s.out.room:
		case <-s.abandon:
			return false
		}
	}
	return true
}
