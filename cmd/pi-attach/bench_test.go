package main

import (
	"bufio"
	"bytes"
	"fmt"
	"testing"

	"github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// BenchmarkTurn times a turn of 20,000 deltas from real Pi, over a pipe and through pi-attach.
func BenchmarkTurn(b *testing.B) {
	for _, way := range []string{"pipe", "pi-attach"} {
		b.Run(way, func(b *testing.B) {
			m := setUp(b, testenv.Pi(b))
			cmd := m.command(map[string]string{"pipe": testenv.Pi(b), "pi-attach": m.program}[way], rpc()...)
			stdin, err := cmd.StdinPipe()
			bridgetest.Must(b, err)
			stdout, err := cmd.StdoutPipe()
			bridgetest.Must(b, err)
			bridgetest.Must(b, cmd.Start())
			b.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
			lines := bufio.NewScanner(stdout)
			lines.Buffer(make([]byte, 64<<10), 64<<20)
			until := func(command, end string) {
				_, err := fmt.Fprintln(stdin, command)
				bridgetest.Must(b, err)
				for lines.Scan() && !bytes.Contains(lines.Bytes()[:min(len(lines.Bytes()), 32)], []byte(end)) {
				}
				contains(b, "the last frame", lines.Text(), end)
			}
			turn := func() {
				until(`{"id":1,"type":"new_session"}`, `"id":1`)
				until(`{"type":"prompt","message":"deltas 20000 0"}`, "agent_settled")
			}
			turn()
			for b.Loop() {
				turn()
			}
		})
	}
}
