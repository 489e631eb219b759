//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/internal/bridgetest"
)

// session is the path that a daemon's frames take in a pod: Pi, the launcher, the bridge, the disk, TLS on
// loopback and the Go client.
type session struct {
	*bt.Bridge
	r      *run
	writer *client.Session
}

func startSession(r *run, options bt.Options) *session {
	options.Pod, options.Huge = true, true
	options.Flags = append(options.Flags, "--journal-max-size", "4Gi")
	s := &session{Bridge: bt.Start(r, options), r: r}
	s.writer = s.attach(protocol.RoleWriter, protocol.AfterLast)
	r.Cleanup(func() { _ = s.writer.Close() })
	return s
}

func (s *session) attach(role protocol.Role, after protocol.Cursor) *client.Session {
	return must(s.Client.Attach(context.Background(), client.AttachOptions{Role: role, After: after}))(s.r)
}

// turn runs a prompt, and returns the time until its outcome.
func (s *session) turn(prompt string, visit func(*protocol.Record)) time.Duration {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	began := time.Now()
	must(s.writer.Enqueue(ctx, client.Prompt(prompt)))(s.r)
	bt.Succeeded(s.r, must(s.writer.AwaitTurn(ctx, visit))(s.r))
	return time.Since(began)
}

// latencies returns the seconds from the stand-in's write of each paced delta until the client had it.
func (s *session) latencies() (seconds []float64) {
	s.turn(fmt.Sprint("deltas ", pacedFrames, " 1"), func(record *protocol.Record) {
		if _, text, ok := bytes.Cut(record.Frame, []byte(`"delta":"`)); ok {
			stamp, _, _ := bytes.Cut(text, []byte(" "))
			seconds = append(seconds, time.Since(time.Unix(0, must(strconv.ParseInt(string(stamp), 10, 64))(s.r))).Seconds())
		}
	})
	bt.Equal(s.r, "deltas", len(seconds), pacedFrames)
	return seconds
}

// memory returns a field of a process's status, such as VmRSS, in MiB.
func memory(r *run, pid int, field string) float64 {
	status := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(r))
	_, rest, _ := strings.Cut(status, field+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64))(r) / 1024
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
