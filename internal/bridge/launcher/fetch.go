package launcher

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/launcher/prepare"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

const fetchTimeout = 30 * time.Second

// answerFetch runs beside Pi, and ends with the connection.
func (c *connection) answerFetch() {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	go func() {
		select {
		case <-c.closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	current, err := prepare.Fetch(ctx, c.preparation.Git, c.runBesidePi)
	answer := link.Fetched{Current: current}
	if err != nil {
		answer.Failure = printableTail(err.Error(), link.MaxDetail)
	}
	_ = c.conn.Send(answer) // The bridge notices a link that broke.
}

// runBesidePi differs from runTool in that the end of ctx stops the command alone, and not Pi with it.
func (h *host) runBesidePi(ctx context.Context, args, env []string) (string, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return "", err
	}
	defer null.Close()
	output, err := openPipe()
	if err != nil {
		return "", err
	}
	defer output.close()
	child, err := h.tree.Spawn(args, mergeEnv(h.env, env), [3]*os.File{null, output.w, output.w})
	if err != nil {
		return "", err
	}
	_ = output.w.Close()
	defer context.AfterFunc(ctx, output.close)()
	text, _ := io.ReadAll(io.LimitReader(output.r, link.MaxDetail)) // The status tells of a failure.
	_, _ = io.Copy(io.Discard, output.r)
	select {
	case <-child.Done():
	case <-ctx.Done():
		// Git removes its locks when it is asked to end.
		child.SignalGroup(syscall.SIGTERM)
		return "", ctx.Err()
	}
	if end := childExitOf(child.Status()); end.code != 0 {
		return "", fmt.Errorf("%w: %s", end, strings.TrimSpace(string(text)))
	}
	return string(text), nil
}
