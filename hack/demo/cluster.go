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

	"github.com/pi-operator/pi-operator/test/mockmodel"
)

const (
	sample  = "config/samples/mock-session.yaml"
	session = "mock"
)

// cluster runs the session as a PiSession, in a namespace of its own.
type cluster struct {
	namespace string
	secretDir string
}

func (c *cluster) start(ctx context.Context) error {
	if _, err := c.kubectl(ctx, "create", "namespace", c.namespace); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"apply", "-f", sample},
		{"wait", "--for=condition=Ready", "pisession/" + session, "--timeout=3m"},
		{"get", "pisessions"},
	} {
		if err := c.show(ctx, args...); err != nil {
			return err
		}
	}
	return c.saveSecret(ctx)
}

// saveSecret lays out the writer's Secret as a pod would find it mounted.
func (c *cluster) saveSecret(ctx context.Context) error {
	var secret struct{ Data map[string][]byte }
	if err := c.getJSON(ctx, &secret, "secret", session+"-writer", "--output", "json"); err != nil {
		return err
	}
	for key, value := range secret.Data {
		if err := os.WriteFile(filepath.Join(c.secretDir, key), value, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) stop(ctx context.Context) error {
	_, err := c.kubectl(ctx, "delete", "namespace", c.namespace, "--wait=false")
	return err
}

// openWay opens a local port to the session's Service, which a process outside a kind cluster can't reach.
// kubectl may exit when a connection is reset, so each daemon gets its own.
func (c *cluster) openWay(ctx context.Context) (flags []string, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	var stderr strings.Builder
	cmd := c.command(ctx, "port-forward", "--address", "127.0.0.1", "service/"+session, ":7420")
	cmd.Stderr = &stderr
	var stdout io.Reader
	if stdout, err = cmd.StdoutPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, nil, err
	}
	stop = func() {
		cancel()
		_ = cmd.Wait() // It reports the kill.
	}
	var address string
	if _, err := fmt.Fscanf(bufio.NewReader(stdout), "Forwarding from %s", &address); err != nil {
		stop()
		return nil, nil, fmt.Errorf("kubectl port-forward: %w\n%s", err, &stderr)
	}
	return []string{"-secret", c.secretDir, "-via", address}, stop, nil
}

func (c *cluster) showStatus(ctx context.Context) error {
	return c.show(ctx, "get", "pisessions")
}

func (c *cluster) modelCalls(ctx context.Context, text string) (int, error) {
	var list mockmodel.RequestList
	err := c.getJSON(ctx, &list, "--raw", "/api/v1/namespaces/mock-model/services/mock-model:8080/proxy/requests?containing="+text)
	return list.Count, err
}

func (c *cluster) command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "kubectl", append([]string{"--namespace", c.namespace}, args...)...)
}

func (c *cluster) kubectl(ctx context.Context, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := c.command(ctx, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return output, nil
}

// show prints the command and its output, as the user would see them at a prompt.
func (c *cluster) show(ctx context.Context, args ...string) error {
	fmt.Println("    $ kubectl", strings.Join(args, " "))
	output, err := c.kubectl(ctx, args...)
	for line := range strings.Lines(string(output)) {
		fmt.Print("    ", line)
	}
	return err
}

func (c *cluster) getJSON(ctx context.Context, into any, args ...string) error {
	output, err := c.kubectl(ctx, append([]string{"get"}, args...)...)
	if err != nil {
		return err
	}
	return json.Unmarshal(output, into)
}
