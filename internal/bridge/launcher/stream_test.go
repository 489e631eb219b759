package launcher_test

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

func TestPiGetsItsArgumentsAndEnvironmentAndItsExitFollowsItsOutput(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.launch(shell(`printf '%s|' "$@" "$ADDED" "$HOME"; echo it broke >&2; exit 7`))
	hello := b.connect()
	if hello.LauncherID == "" || hello.Process != 0 {
		t.Fatalf("a new launcher said %+v", hello)
	}
	before := time.Now()
	b.start(link.Start{Process: 4, Args: []string{"two words", "$(x)"}, Env: []string{"ADDED=1", "HOME=/replaced"}})
	equal(t, "the started process", expect[link.Started](b).Process, 4)
	exit := b.awaitExit()

	equal(t, "the output", string(b.output), "two words|$(x)|1|/replaced|")
	if exit.Time.Before(before) || exit.Time.After(time.Now()) {
		t.Errorf("the exit's time is %v", exit.Time)
	}
	equal(t, "the exit", exit, link.Exited{
		Process: 4, Offset: exit.Offset, Time: exit.Time, Stage: link.StagePi, Code: 7, Detail: "it broke",
	})
}

func TestResumeRepeatsTheStartTheUnconfirmedOutputAndTheExit(t *testing.T) {
	t.Parallel()
	b, l := running(t, shell(`printf 0123456789`))
	readAt := expect[link.Output](b).Time
	exit := b.awaitExitUnconfirmed()
	b.send(link.Confirm{Process: 1, Offset: 3})

	for _, c := range []struct{ ask, get int64 }{{0, 3}, {6, 6}} {
		equal(t, "the process in Hello", b.accept().Process, 1)
		b.send(link.Resume{Process: 1, Offset: c.ask})
		b.output = b.output[:c.get]
		equal(t, "Pi's id", expect[link.Started](b).PID, l.pi)
		equal(t, "the time of the repeated output", expect[link.Output](b).Time, readAt)
		equal(t, "the repeated exit", expect[link.Exited](b), exit)
		equal(t, "the output", string(b.output), "0123456789")
	}
}

func TestResumeForAnotherProcessRepeatsNothing(t *testing.T) {
	t.Parallel()
	b, _ := running(t, shell(`echo out`))
	b.awaitExitUnconfirmed()
	b.accept()
	b.send(link.Resume{})
	b.start(link.Start{Process: 2})
	equal(t, "the first process to be heard of", expect[link.Started](b).Process, 2)
}

func (b *bridge) awaitExitUnconfirmed() link.Exited {
	b.t.Helper()
	for {
		if exit, ok := b.receive().(link.Exited); ok {
			return exit
		}
	}
}

func (b *bridge) fillWindow() {
	b.t.Helper()
	for len(b.output) < link.Window {
		expect[link.Output](b)
	}
}

func TestPiWaitsBeyondTheWindowAndLosesNothing(t *testing.T) {
	t.Parallel()
	const lines = 60_000
	b, _ := running(t, shell(fmt.Sprintf(`awk 'BEGIN { for (i = 0; i < %d; i++) printf "%%100d\n", i }'; echo >finished`, lines)))
	b.fillWindow()
	// Confirming one byte shows where the launcher stands: it may send exactly one more.
	b.send(link.Confirm{Process: 1, Offset: 1})
	expect[link.Output](b)
	equal(t, "the output sent", len(b.output), link.Window+1)
	equal(t, "Pi's sign that it has finished", b.read("finished"), "")

	b.connect()
	b.awaitExit()
	equal(t, "whether the output is whole", bytes.Equal(b.output, numbered(lines)), true)
}

func numbered(lines int) (text []byte) {
	for i := range lines {
		text = fmt.Appendf(text, "%100d\n", i)
	}
	return text
}

func TestOutputLeftInThePipeAndTheExitWaitForNoConfirm(t *testing.T) {
	t.Parallel()
	const lines = link.Window/101 + 100
	b, _ := running(t, shell(fmt.Sprintf(`awk 'BEGIN { for (i = 0; i < %d; i++) printf "%%100d\n", i }'; read -r _`, lines)))
	b.fillWindow()
	// This makes the ring wrap.
	b.send(link.Confirm{Process: 1, Offset: 1000})
	b.send(command(1, "go on\n"))
	for exited := false; !exited; {
		_, exited = b.receive().(link.Exited)
	}
	equal(t, "whether the output is whole", bytes.Equal(b.output, numbered(lines)), true)
}

func TestCommandsReachPiOnceAndOnlyTheProcessTheyAreFor(t *testing.T) {
	t.Parallel()
	b, _ := running(t, []string{"cat"})
	stray := command(9, "for another process\n")
	stray.Process = 2
	for _, c := range []link.Command{command(1, "a\n"), command(1, "a\n"), stray, command(3, "c\n"), command(2, "b\n"), command(4, "d\n")} {
		b.send(c)
	}
	b.awaitOutput("d\n")
	equal(t, "what Pi read", string(b.output), "a\nc\nd\n")
	equal(t, "the number in Hello", b.connect().Written, 4)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func sized(number uint64, size int64) link.Command {
	return link.Command{Process: 1, Number: number, Size: size, Body: zeros{}}
}

func TestTheLargestCommandPassesWhole(t *testing.T) {
	t.Parallel()
	b, _ := running(t, shell(fmt.Sprintf(`head -c %d | wc -c`, link.MaxCommand)))
	b.send(sized(1, link.MaxCommand))
	b.awaitExit()
	equal(t, "the bytes that Pi read", strings.TrimSpace(string(b.output)), fmt.Sprint(link.MaxCommand))
}

func TestAPiThatDoesNotReadHoldsUpNeitherConfirmNorStop(t *testing.T) {
	t.Parallel()
	b, _ := running(t, []string{"yes"})
	b.send(command(1, "fits in the socket\n"))
	b.send(sized(2, 4<<20))
	b.send(command(3, "never written\n"))
	b.fillWindow()
	b.send(link.Confirm{Process: 1, Offset: link.Window})
	expect[link.Output](b)
	b.send(link.Stop{Process: 1, Grace: patience})
	exit := b.awaitExit()
	equal(t, "the signal", exit.Signal, "SIGTERM")
	equal(t, "the last command of which a byte was written", exit.Written, 2)
}

func TestABridgeThatDoesNotReadCanStillStopPi(t *testing.T) {
	t.Parallel()
	b, l := running(t, shell(`head -c 1000000 /dev/zero; echo $$ >flooded; exec sleep 60`))
	b.pidIn("flooded")
	b.send(link.Stop{Process: 1})
	eventually(t, "Pi is gone", func() bool { return !alive(l.pi) })
}

func TestJunkFromTheBridgeCostsOnlyTheConnection(t *testing.T) {
	t.Parallel()
	b, _ := running(t, []string{"cat"})
	must[int](t)(b.socket.Write([]byte("GET / HTTP/1.1\r\n")))
	if m, err := b.conn.Receive(); err == nil {
		t.Fatalf("the launcher answered junk with %+v", m)
	}
	b.connect()
	expect[link.Started](b)
	b.send(command(1, "still here\n"))
	b.awaitOutput("still here\n")
}

// recorder is a connection that keeps what is written to it.
type recorder struct {
	net.Conn
	written bytes.Buffer
}

func (r *recorder) Write(p []byte) (int, error) { return r.written.Write(p) }

func encoded(t tester, m link.Message) []byte {
	var r recorder
	check(t, link.NewConn(&r).Send(m))
	return r.written.Bytes()
}

// cutter plays a bridge that keeps dying, against a Pi that echoes its commands.
type cutter struct {
	*bridge
	t         *rapid.T
	lines     []string
	sent      int // commands that the launcher has, or will have
	confirmed int
}

func (c *cutter) line(number int) link.Command { return command(uint64(number), c.lines[number-1]) }

func (c *cutter) owed() int { return len(strings.Join(c.lines[:c.sent], "")) - len(c.output) }

func (c *cutter) confirm(offset int) {
	c.confirmed = offset
	c.send(link.Confirm{Process: 1, Offset: int64(offset)})
}

// reconnect forgets some unconfirmed output, as a bridge does that dies before it syncs.
func (c *cutter) reconnect() {
	c.output = c.output[:rapid.IntRange(c.confirmed, len(c.output)).Draw(c.t, "synced")]
	c.confirmed = len(c.output)
	hello := c.connect()
	if int(hello.Written) > c.sent {
		c.t.Fatalf("the launcher took command %d, but only %d were sent whole", hello.Written, c.sent)
	}
	c.sent = int(hello.Written)
	expect[link.Started](c.bridge)
}

func (c *cutter) addLine() {
	if c.sent == len(c.lines) {
		size := rapid.SampledFrom([]int{1, 30, 5000, 70_000, 900_000}).Draw(c.t, "size")
		c.lines = append(c.lines, strings.Repeat(fmt.Sprint(c.sent, ","), size/2)+"\n")
	}
}

func (c *cutter) step() {
	switch rapid.SampledFrom([]string{"command", "command", "repeat", "part", "read", "read", "confirm", "cut"}).Draw(c.t, "step") {
	case "command":
		c.addLine()
		c.sent++
		c.send(c.line(c.sent))
	case "repeat":
		if c.sent > 0 {
			c.send(c.line(rapid.IntRange(1, c.sent).Draw(c.t, "number")))
		}
	case "part":
		c.addLine()
		whole := encoded(c.t, c.line(c.sent+1))
		must[int](c.t)(c.socket.Write(whole[:rapid.IntRange(1, len(whole)-1).Draw(c.t, "bytes")]))
		c.reconnect()
	case "read":
		if c.owed() > 0 && len(c.output)-c.confirmed < link.Window {
			expect[link.Output](c.bridge)
		}
	case "confirm":
		c.confirm(rapid.IntRange(c.confirmed, len(c.output)).Draw(c.t, "offset"))
	case "cut":
		c.reconnect()
	}
}

func TestCuttingTheLinkAnywhereLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		b, _ := running(t, []string{"cat"})
		c := &cutter{bridge: b, t: t}
		for range 25 {
			c.step()
		}
		c.lines = append(c.lines, "the end\n")
		for c.sent < len(c.lines) {
			c.sent++
			c.send(c.line(c.sent))
		}
		for c.owed() > 0 {
			c.confirm(len(c.output))
			expect[link.Output](b)
		}
		b.send(link.Stop{Process: 1})
		b.awaitExit()
		equal(t, "whether Pi echoed each command once", string(b.output) == strings.Join(c.lines, ""), true)
	})
}
