package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// namespace is where the demo runs kubectl.
type namespace string

func (n namespace) command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "kubectl", append([]string{"--namespace", string(n)}, args...)...)
}

func (n namespace) kubectl(ctx context.Context, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := n.command(ctx, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return output, nil
}

// show prints the command and its output, as the user would see them at a prompt.
func (n namespace) show(ctx context.Context, args ...string) error {
	fmt.Println("    $ kubectl", strings.Join(args, " "))
	output, err := n.kubectl(ctx, args...)
	for line := range strings.Lines(string(output)) {
		fmt.Print("    ", line)
	}
	return err
}

func (n namespace) create(ctx context.Context) error {
	_, err := n.kubectl(ctx, "create", "namespace", string(n))
	return err
}

func (n namespace) remove(ctx context.Context) error {
	_, err := n.kubectl(ctx, "delete", "namespace", string(n), "--wait=false")
	return err
}

// saveSecret lays out a Secret as a pod would find it mounted.
func (n namespace) saveSecret(ctx context.Context, name, dir string) error {
	var secret struct{ Data map[string][]byte }
	if err := n.getJSON(ctx, &secret, "secret", name, "--output", "json"); err != nil {
		return err
	}
	for key, value := range secret.Data {
		if err := os.WriteFile(filepath.Join(dir, key), value, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (n namespace) getJSON(ctx context.Context, into any, args ...string) error {
	output, err := n.kubectl(ctx, append([]string{"get"}, args...)...)
	if err != nil {
		return err
	}
	return json.Unmarshal(output, into)
}

// forward opens a local port to the session's Service, which a process outside a kind cluster can't reach.
// kubectl may exit when a connection is reset, so each daemon gets its own.
func (n namespace) forward(ctx context.Context) (address string, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	var stderr strings.Builder
	cmd := n.command(ctx, "port-forward", "--address", "127.0.0.1", "service/"+session, ":7420")
	cmd.Stderr = &stderr
	var stdout io.Reader
	if stdout, err = cmd.StdoutPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return "", nil, err
	}
	stop = func() {
		cancel()
		_ = cmd.Wait() // It reports the kill.
	}
	if _, err := fmt.Fscanf(bufio.NewReader(stdout), "Forwarding from %s", &address); err != nil {
		stop()
		return "", nil, fmt.Errorf("kubectl port-forward: %w\n%s", err, &stderr)
	}
	return address, stop, nil
}
