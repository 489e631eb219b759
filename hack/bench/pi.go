//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	bt "github.com/pi-operator/pi-operator/internal/bridgetest"
	"github.com/pi-operator/pi-operator/internal/testenv"
	"github.com/pi-operator/pi-operator/test/mockmodel"
)

// The first turn warms Node up, and the second is timed.
const warmUp, longTurn = "deltas 2000 0", "deltas 20000 0"

var piGroups = []group{
	{"real Pi", sampleRealPi, [][2]string{{"bridge, s", "direct pipe, s"}, {"pi-attach, s", "direct pipe, s"}}},
}

func sampleRealPi(r *run) {
	r.add("direct pipe, s", overStdio(r, testenv.Pi(r)).Seconds())

	s := startSession(r, bt.Options{})
	s.turn(warmUp, nil)
	r.add("bridge, s", s.turn(longTurn, nil).Seconds())

	state := r.TempDir()
	config := filepath.Join(state, "config.yaml")
	bt.Must(r, os.WriteFile(config, []byte("idleTimeout: 1s\n"), 0o600))
	r.add("pi-attach, s", overStdio(r, testenv.Build(r, "./cmd/pi-attach"),
		"PI_ATTACH_PI="+testenv.Pi(r), "XDG_STATE_HOME="+state, "PI_ATTACH_CONFIG="+config).Seconds())
	// Its bridge outlives it until the idle timeout, and would disturb the next round.
	time.Sleep(2 * time.Second)
}

func overStdio(r *run, program string, env ...string) (took time.Duration) {
	_, model := testenv.StartModel(r)
	cmd := exec.Command(program, "--mode", "rpc", "--model", mockmodel.Name)
	cmd.Dir, cmd.Env = r.TempDir(), append(testenv.PiEnv(r, testenv.AgentDir(r, model)), env...)
	in, lines := must(cmd.StdinPipe())(r), bufio.NewScanner(must(cmd.StdoutPipe())(r))
	lines.Buffer(make([]byte, 64<<10), 64<<20)
	bt.Must(r, cmd.Start())
	defer func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	}()
	for _, prompt := range []string{warmUp, longTurn} {
		began := time.Now()
		must(fmt.Fprintf(in, `{"type":"prompt","message":%q}`+"\n", prompt))(r)
		for settled := false; !settled; settled = bytes.HasPrefix(lines.Bytes(), []byte(`{"type":"agent_settled"`)) {
			if !lines.Scan() {
				r.Fatalf("%s ended before the turn did: %v", program, lines.Err())
			}
		}
		took = time.Since(began)
	}
	return took
}
