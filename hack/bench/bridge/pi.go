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

	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/mockmodel"
	"github.com/pi-operator/pi-operator/test/testenv"
)

const longTurn = "deltas 20000 0"

var piGroups = []measure.Group{
	{Name: "real Pi", Sample: sampleRealPi, Compare: [][2]string{{"bridge, s", "direct pipe, s"}, {"pi-attach, s", "direct pipe, s"}}},
}

// sampleRealPi gives each of three Pis a turn to warm up, and then times them in rotation.
func sampleRealPi(r *measure.Run) {
	state := r.TempDir()
	config := filepath.Join(state, "config.yaml")
	bt.Must(r, os.WriteFile(config, []byte("idleTimeout: 1s\n"), 0o600))
	// The bridge of pi-attach outlives it until that timeout, and would disturb the next round.
	r.Cleanup(func() { time.Sleep(2 * time.Second) })

	s := startSession(r, bt.Options{Pod: true})
	names := []string{"direct pipe, s", "bridge, s", "pi-attach, s"}
	turns := []func() time.Duration{
		overStdio(r, testenv.Pi(r)),
		func() time.Duration { return s.turn(longTurn, nil) },
		overStdio(r, testenv.Build(r, "./cmd/pi-attach"), "PI_ATTACH_PI="+testenv.Pi(r), "XDG_STATE_HOME="+state, "PI_ATTACH_CONFIG="+config),
	}
	for _, turn := range turns {
		turn()
	}
	settle()
	for first := range 2 * len(turns) {
		for next := range turns {
			// Node tidies up for a while after a turn.
			time.Sleep(300 * time.Millisecond)
			i := (first + next) % len(turns)
			r.Add(names[i], turns[i]().Seconds())
		}
	}
}

func overStdio(r *measure.Run, program string, env ...string) (turn func() time.Duration) {
	_, model := testenv.StartModel(r)
	cmd := exec.Command(program, "--mode", "rpc", "--model", mockmodel.Name)
	cmd.Dir, cmd.Env = r.TempDir(), append(testenv.PiEnv(r, testenv.AgentDir(r, model)), env...)
	in, lines := measure.Must(cmd.StdinPipe())(r), bufio.NewScanner(measure.Must(cmd.StdoutPipe())(r))
	lines.Buffer(make([]byte, 64<<10), 64<<20)
	bt.Must(r, cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	return func() time.Duration {
		began := time.Now()
		measure.Must(fmt.Fprintf(in, `{"type":"prompt","message":%q}`+"\n", longTurn))(r)
		for settled := false; !settled; settled = bytes.HasPrefix(lines.Bytes(), []byte(`{"type":"agent_settled"`)) {
			if !lines.Scan() {
				r.Fatalf("%s ended before the turn did: %v", program, lines.Err())
			}
		}
		return time.Since(began)
	}
}
