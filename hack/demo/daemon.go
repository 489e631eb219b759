package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/pi-operator/pi-operator/test/transcript"
)

const (
	never         = -1
	progressEvery = 50
)

// runDaemon runs a daemon process to the end of the turn, or kills it once it has stored killAt deltas.
func runDaemon(ctx context.Context, at place, killAt int, flags ...string) (transcript.Transcript, error) {
	way, closeWay, err := at.openWay(ctx)
	if err != nil {
		return nil, err
	}
	defer closeWay()

	// The end of its context is what sends a command SIGKILL.
	life, kill := context.WithCancel(ctx)
	defer kill()
	cmd := exec.CommandContext(life, *daemonPath, append(flags, way...)...)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}

	seen := 0
	records, readErr := follow(stdout, func(delta string) {
		if seen%progressEvery == 0 {
			fmt.Printf("    daemon %d got %q\n", cmd.Process.Pid, delta)
		}
		if seen++; seen == killAt {
			kill()
		}
	})
	if readErr != nil {
		kill()
	}
	if err := cmd.Wait(); err != nil && life.Err() == nil {
		return nil, fmt.Errorf("the daemon failed: %w", err)
	}
	return records, errors.Join(readErr, ctx.Err())
}

func follow(output io.Reader, onDelta func(string)) (transcript.Transcript, error) {
	var records transcript.Transcript
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		parsed, parseErr := transcript.Parse(line)
		if err := errors.Join(err, parseErr); err != nil {
			return nil, err
		}
		records = append(records, parsed...)
		for _, delta := range parsed.Deltas() {
			onDelta(delta)
		}
	}
}
