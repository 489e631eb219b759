package engine_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

// simulatedLauncher keeps the launcher's side of the link, and does nothing but in step. Real processes
// would run at their own pace, and no seed could repeat that.
type simulatedLauncher struct {
	random *rand.Rand
	pi     *simulatedPi
	// lives counts the launchers so far.
	lives int

	dialed chan net.Conn
	conn   *link.Conn
	// inbox is filled by a goroutine of the connection's, and closed at its end.
	inbox chan link.Message
	simulatedProcess
}

type simulatedProcess struct {
	number, written uint64
	// resumed is set once the bridge has said what it lacks.
	resumed            bool
	startSent, endSent bool
	// The output before confirmed is forgotten.
	sent, confirmed int64
	stopped         bool
}

// heldCommand is a command with its body read.
type heldCommand struct {
	link.Command
	line []byte
}

// pipeListener takes the connections of a simulatedLauncher.
type pipeListener struct {
	dialed <-chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.dialed:
		return socket{conn}, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// socket reports its own closing as a socket does.
type socket struct{ net.Conn }

func (s socket) Read(data []byte) (int, error) {
	n, err := s.Conn.Read(data)
	if errors.Is(err, io.ErrClosedPipe) {
		err = net.ErrClosed
	}
	return n, err
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "unix"} }

func (l *simulatedLauncher) listen() net.Listener {
	l.dialed = make(chan net.Conn)
	return &pipeListener{dialed: l.dialed, closed: make(chan struct{})}
}

// replace is the death of the launcher with its Pi, and the start of the next. The bridge must be down.
func (l *simulatedLauncher) replace() {
	for l.conn != nil {
		l.take(<-l.inbox)
	}
	l.lives++
	l.simulatedProcess = simulatedProcess{}
	l.pi.simulatedRun = simulatedRun{}
}

// step takes what the bridge has sent, lets Pi work, and sends at most one message. It reports whether it
// sent one. The bridge must be at rest.
func (l *simulatedLauncher) step() bool {
	for more := true; more && l.conn != nil; {
		select {
		case message := <-l.inbox:
			l.take(message)
		default:
			more = false
		}
	}
	for n := 1 << l.random.IntN(7); n > 0 && !l.stopped && l.outputSize()-l.confirmed < link.Window; n-- {
		l.pi.work()
	}
	if l.conn == nil {
		return l.dial()
	}
	message := l.next()
	if message != nil {
		_ = l.conn.Send(message) // The inbox tells of a broken connection.
	}
	return message != nil
}

func (l *simulatedLauncher) outputSize() int64 { return int64(len(l.pi.output)) }

func (l *simulatedLauncher) dial() bool {
	near, far := net.Pipe()
	select {
	case l.dialed <- far:
	default:
		return false
	}
	l.conn, l.inbox, l.resumed = link.NewConn(near), make(chan link.Message, 1024), false
	go receiveAll(l.conn, l.inbox)
	_ = l.conn.Send(link.Hello{LauncherID: fmt.Sprint("launcher ", l.lives), Process: l.number, Written: l.written})
	return true
}

func receiveAll(conn *link.Conn, inbox chan<- link.Message) {
	defer close(inbox)
	for {
		message, err := conn.Receive()
		if command, ok := message.(link.Command); ok {
			held := heldCommand{Command: command}
			held.line, err = io.ReadAll(command.Body)
			message = held
		}
		if err != nil {
			return
		}
		inbox <- message
	}
}

func (l *simulatedLauncher) take(message link.Message) {
	switch m := message.(type) {
	case nil:
		_ = l.conn.Close()
		l.conn = nil
	case link.Resume:
		if l.resumed = m.Process == l.number; l.resumed {
			l.confirmed = max(l.confirmed, m.Offset)
			l.sent, l.startSent, l.endSent = l.confirmed, false, false
		}
	case link.Confirm:
		if m.Process == l.number {
			l.confirmed = max(l.confirmed, m.Offset)
		}
	case link.Start:
		if m.Process > l.number && (l.number == 0 || l.stopped) {
			l.simulatedProcess = simulatedProcess{number: m.Process, resumed: true}
			l.pi.start(m.Args)
		}
	case heldCommand:
		if m.Process == l.number && m.Number > l.written && !l.stopped {
			l.written = m.Number
			l.pi.handle(m.line)
		}
	case link.Stop:
		l.stopped = l.stopped || m.Process == l.number
	}
}

func (l *simulatedLauncher) next() link.Message {
	switch unsent := l.outputSize() - l.sent; {
	case !l.resumed || l.number == 0:
	case !l.startSent:
		l.startSent = true
		return link.Started{Process: l.number, PID: 2, Version: "1.10.0"}
	case unsent > 0:
		size := min(unsent, link.MaxOutput>>l.random.IntN(10))
		output := link.Output{Process: l.number, Offset: l.sent, Time: time.Now(), Data: l.pi.output[l.sent:][:size]}
		l.sent += size
		return output
	case l.stopped && !l.endSent:
		l.endSent = true
		return link.Exited{Process: l.number, Offset: l.sent, Time: time.Now(), Stage: link.StagePi, Code: 143, Written: l.written}
	}
	return nil
}
