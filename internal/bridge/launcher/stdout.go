package launcher

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

// stdoutPump moves Pi's output into an outbox, and makes Pi wait while that is full.
type stdoutPump struct {
	*pipe
	ended bool

	// beforeSending sees each piece of output before the bridge can.
	beforeSending func([]byte)

	out      *outbox
	draining context.Context
	finish   context.CancelFunc
	done     chan struct{}
}

// openStdoutPump returns a pump that the caller must close, and drain before that if it has run.
func openStdoutPump(out *outbox) (*stdoutPump, error) {
	p, err := openPipe()
	if err != nil {
		return nil, err
	}
	s := &stdoutPump{pipe: p, out: out, done: make(chan struct{})}
	s.draining, s.finish = context.WithCancel(context.Background())
	return s, nil
}

func (s *stdoutPump) close() {
	s.finish()
	s.pipe.close()
}

// drain returns once all that is in the pipe is in the outbox. It does not wait for EOF.
func (s *stdoutPump) drain() {
	s.finish()
	_ = s.r.SetReadDeadline(time.Now()) // This ends a wait for output.
	<-s.done
}

func (s *stdoutPump) run() {
	defer close(s.done)
	for !s.ended && s.draining.Err() == nil && s.awaitRoom() {
		// Only drain makes it fail.
		_ = s.raw.Read(func(fd uintptr) bool { return s.read(fd) > 0 || s.ended })
	}
	_ = s.raw.Control(s.readLeftOver)
}

// readLeftOver waits for nothing, as the bridge may have no room until it learns of the exit.
func (s *stdoutPump) readLeftOver(fd uintptr) {
	for left, n := link.MaxLeftOver, 1; left > 0 && n > 0; left -= n {
		if s.out.full() {
			s.out.grow(left)
		}
		n = s.read(fd)
	}
}

// read takes what is in the pipe now.
func (s *stdoutPump) read(fd uintptr) int {
	space := s.out.space()
	n, err := readNow(fd, space)
	if n > 0 {
		at := time.Now()
		s.beforeSending(space[:n])
		s.out.add(n, at)
	}
	s.ended = n == 0 && !errors.Is(err, syscall.EAGAIN)
	return n
}

func (s *stdoutPump) awaitRoom() bool {
	for s.out.full() {
		select {
		case <-s.out.room:
		case <-s.draining.Done():
			return false
		}
	}
	return true
}
