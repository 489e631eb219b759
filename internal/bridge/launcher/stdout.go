package launcher

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

// stdoutPump moves Pi's output into an outbox, and makes Pi wait while that is full.
type stdoutPump struct {
	w *os.File
	// r is the reading end. Go's poller knows only a copy of it, and none during a rest, as it would still be
	// woken by each of Pi's writes.
	r       uintptr
	polled  syscall.RawConn
	unwatch func()
	ended   bool

	// beforeSending sees each piece of output before the bridge can.
	beforeSending func([]byte)

	pace     pace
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
	s := &stdoutPump{w: p.w, pace: pace{pipeBytes: p.enlarge()}, out: out, done: make(chan struct{})}
	var r int
	controlErr := p.raw.Control(func(fd uintptr) { r, err = duplicate(fd) })
	if controlErr != nil || err != nil {
		p.close()
		return nil, errors.Join(controlErr, err)
	}
	_ = p.r.Close()
	s.r = uintptr(r)
	s.draining, s.finish = context.WithCancel(context.Background())
	return s, nil
}

func (s *stdoutPump) close() {
	s.finish()
	_, _ = syscall.Close(int(s.r)), s.w.Close()
}

// drain returns once all that is in the pipe is in the outbox. It does not wait for EOF.
func (s *stdoutPump) drain() {
	s.finish()
	<-s.done
}

func (s *stdoutPump) run() {
	defer close(s.done)
	for !s.ended && s.draining.Err() == nil && s.awaitRoom() {
		n := s.readOrWait()
		if pause := s.pace.after(n, time.Now()); pause > 0 {
			s.stopWatching()
			time.Sleep(pause)
		}
	}
	s.stopWatching()
	// The bridge may have no room until it learns of the exit, so this waits for nothing.
	for left, n := link.MaxLeftOver, 1; left > 0 && n > 0; left -= n {
		if s.out.full() {
			s.out.grow(left)
		}
		n = s.read()
	}
}

// read takes what is in the pipe now.
func (s *stdoutPump) read() int {
	space := s.out.space()
	n, err := readNow(s.r, space)
	if n > 0 {
		at := time.Now()
		s.beforeSending(space[:n])
		s.out.add(n, at)
	}
	s.ended = n == 0 && !errors.Is(err, syscall.EAGAIN)
	return n
}

// readOrWait may return with nothing.
func (s *stdoutPump) readOrWait() (n int) {
	if s.polled != nil {
		// Only drain makes it fail.
		_ = s.polled.Read(func(uintptr) bool {
			n = s.read()
			return n > 0 || s.ended
		})
		return n
	}
	n = s.read()
	if n > 0 || s.ended {
		return n
	}
	if err := s.watch(); err != nil {
		// Without a spare descriptor, it looks again after a while.
		time.Sleep(rest)
	}
	return n
}

func (s *stdoutPump) watch() error {
	fd, err := duplicate(s.r)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "stdout")
	stop := context.AfterFunc(s.draining, func() { _ = file.SetReadDeadline(time.Unix(1, 0)) })
	s.unwatch = func() {
		stop()
		_ = file.Close()
	}
	s.polled, err = file.SyscallConn()
	return err
}

func (s *stdoutPump) stopWatching() {
	if s.unwatch != nil {
		s.unwatch()
	}
	s.polled, s.unwatch = nil, nil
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
