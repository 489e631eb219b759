package launcher

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

const (
	// maxBacklog bounds the commands that wait for Pi to read them.
	maxBacklog = 4 * link.MaxCommand
	// commandOverhead is what a waiting command costs besides its line.
	commandOverhead = 64
	// After a command this large, its memory goes back to the system at once: it counts against Pi's limit.
	largeCommand = 1 << 20
)

var errBacklog = fmt.Errorf("the launcher stopped Pi, which had left %d MiB of commands unread", maxBacklog>>20)

type command struct {
	number uint64
	line   []byte
}

// inbox holds whole commands until Pi reads them, so that a Pi that does not read never holds up the link.
type inbox struct {
	arrived signal

	mu      sync.Mutex
	queue   []command
	backlog int64
	taken   uint64
	closed  bool
}

func (in *inbox) highest() uint64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.taken
}

// take queues c if it is new and arrives whole. Only one goroutine may call it at a time.
func (in *inbox) take(c link.Command) error {
	in.mu.Lock()
	unwanted, backlog := in.closed || c.Number <= in.taken, in.backlog
	in.mu.Unlock()
	if unwanted {
		return nil
	}
	if backlog+c.Size > maxBacklog {
		// Later commands must not pass this one.
		in.close()
		return errBacklog
	}
	line := make([]byte, c.Size)
	if _, err := io.ReadFull(c.Body, line); err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.queue = append(in.queue, command{c.Number, line})
	in.backlog += c.Size + commandOverhead
	in.taken = c.Number
	in.arrived.raise()
	return nil
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed, in.queue = true, nil
	in.arrived.raise()
}

// pop waits for the next command. It returns false once the inbox is closed.
func (in *inbox) pop() (command, bool) {
	for {
		in.mu.Lock()
		if in.closed {
			in.mu.Unlock()
			return command{}, false
		}
		if len(in.queue) > 0 {
			next := in.queue[0]
			in.queue[0] = command{}
			in.queue = in.queue[1:]
			in.backlog -= int64(len(next.line)) + commandOverhead
			in.mu.Unlock()
			return next, true
		}
		in.mu.Unlock()
		<-in.arrived
	}
}

// feed writes commands until the inbox or stdin is closed. It returns the highest number of which any byte
// was written.
func (in *inbox) feed(stdin io.Writer) (written uint64) {
	for {
		next, ok := in.pop()
		if !ok {
			return written
		}
		n, err := stdin.Write(next.line)
		if n > 0 {
			written = next.number
		}
		if err != nil {
			in.close()
			return written
		}
		if n >= largeCommand {
			debug.FreeOSMemory()
		}
	}
}

// openStdin returns the two ends of a socket pair. Were Pi's stdin a pipe, any tool could open it for writing
// through /proc and send commands past the bridge.
func openStdin() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("open Pi's stdin: %w", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	// Only on a non-blocking file does Close end a Write in progress.
	if err := syscall.SetNonblock(fds[0], true); err != nil {
		return nil, nil, errors.Join(err, syscall.Close(fds[0]), syscall.Close(fds[1]))
	}
	return os.NewFile(uintptr(fds[0]), "stdin"), os.NewFile(uintptr(fds[1]), "stdin"), nil
}
