package launcher_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestPiStartsBeforeKeysButGetsNoCommandUntilThen(t *testing.T) {
	t.Parallel()
	// A socket that is bound refuses connections until it listens, and nobody else can take its port.
	socket := must[int](t)(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0))
	defer syscall.Close(socket)
	check(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	port := must[syscall.Sockaddr](t)(syscall.Getsockname(socket)).(*syscall.SockaddrInet4).Port

	b, l := running(t, shell(`read -r line; cat keys; sleep 600`), "--keys", fmt.Sprint("127.0.0.1:", port))
	b.send(command(1, "hello\n"))
	eventually(t, "the launcher to wait", func() bool { return strings.Contains(l.logText(), "Waiting for the keys container") })
	b.write("keys", "listening")
	check(t, syscall.Listen(socket, 1))
	b.awaitOutput("listening")
}
