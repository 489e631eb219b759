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

const (
	// pacedTurn is several times faster than a real model, and floodTurn as fast as Pi can take it.
	pacedTurn = "deltas 250 3"
	floodTurn = "deltas 20000 0"
)

var piGroups = []measure.Group{piGroup("real Pi, paced", pacedTurn), piGroup("real Pi, flooded", floodTurn)}

func piGroup(name, prompt string) measure.Group {
	return measure.Group{
		Name:    name,
		Sample:  func(r *measure.Run) { sampleRealPi(r, prompt) },
		Compare: [][2]string{{"bridge and keys, s", "direct pipe, s"}, {"pi-attach, s", "direct pipe, s"}},
	}
}

// sampleRealPi gives each of three Pis a turn to warm up, and then times them in rotation.
func sampleRealPi(r *measure.Run, prompt string) {
	state := r.TempDir()
	config := filepath.Join(state, "config.yaml")
	bt.Must(r, os.WriteFile(config, []byte("idleTimeout: 1s\n"), 0o600))
	// The bridge of pi-attach outlives it until that timeout, and would disturb the next round.
	r.Cleanup(func() { time.Sleep(2 * time.Second) })

	b := bt.New(r, bt.Options{Pod: true, Flags: []string{"--snapshots"}})
	_, url := testenv.StartModel(r)
	startKeys(b, url)
	s := start(r, b)
	names := []string{"direct pipe, s", "bridge and keys, s", "pi-attach, s"}
	turns := []func(string) time.Duration{
		overStdio(r, testenv.Pi(r)),
		func(prompt string) time.Duration { return s.turn(prompt, nil) },
		overStdio(r, testenv.Build(r, "./cmd/pi-attach"), "PI_ATTACH_PI="+testenv.Pi(r), "XDG_STATE_HOME="+state, "PI_ATTACH_CONFIG="+config),
	}
	for _, turn := range turns {
		turn(prompt)
	}
	settle()
	for first := range 2 * len(turns) {
		for next := range turns {
			// Node tidies up for a while after a turn.
			time.Sleep(300 * time.Millisecond)
			i := (first + next) % len(turns)
			r.Add(names[i], turns[i](prompt).Seconds())
		}
	}
}

func overStdio(r *measure.Run, program string, env ...string) (turn func(prompt string) time.Duration) {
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
	return func(prompt string) time.Duration {
		began := time.Now()
		measure.Must(fmt.Fprintf(in, `{"type":"prompt","message":%q}`+"\n", prompt))(r)
		for settled := false; !settled; settled = bytes.HasPrefix(lines.Bytes(), []byte(`{"type":"agent_settled"`)) {
			if !lines.Scan() {
				r.Fatalf("%s ended before the turn did: %v", program, lines.Err())
			}
		}
		return time.Since(began)
	}
}
