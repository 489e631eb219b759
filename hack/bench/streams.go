//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/internal/bridgetest"
	"github.com/pi-operator/pi-operator/internal/testenv"
)

const (
	frameBytes    = 290
	pacedFrames   = 1000
	floodFrames   = 300_000
	replayRecords = 1_000_000
	// JetStream syncs each message by itself, so it gets fewer.
	jetStreamFloodFrames = 5000
)

var standIn = bt.Options{StandIn: true}

var streamGroups = []group{
	{"latency", sampleLatency, [][2]string{
		{"bridge p50, ms", "redis p50, ms"}, {"bridge p99, ms", "redis p99, ms"},
		{"bridge p50, ms", "jetstream p50, ms"}, {"bridge p99, ms", "jetstream p99, ms"},
		{"with 100 stuck observers p50, ms", "bridge p50, ms"},
	}},
	{"flood", sampleFlood, [][2]string{{"bridge, k frames/s", "redis, k frames/s"}, {"bridge, k frames/s", "bare disk, k frames/s"}}},
	{"replay", sampleReplay, [][2]string{{"bridge, k records/s", "redis, k records/s"}}},
}

func peer(r *run, name, work string, count int) (figures []float64) {
	cmd := exec.Command(testenv.Root(r, "bin", "test", "peers"), name, work, fmt.Sprint(count), r.TempDir())
	cmd.Stderr = os.Stderr
	bt.Must(r, json.Unmarshal(must(cmd.Output())(r), &figures))
	return figures
}

func addLatencies(r *run, name string, seconds []float64) {
	r.add(name+" p50, ms", quantile(seconds, 0.5)*1000)
	r.add(name+" p99, ms", quantile(seconds, 0.99)*1000)
}

func sampleLatency(r *run) {
	s := startSession(r, standIn)
	addLatencies(r, "bridge", s.latencies())
	addLatencies(r, "redis", peer(r, "redis", "latency", pacedFrames))
	addLatencies(r, "jetstream", peer(r, "jetstream", "latency", pacedFrames))

	for range 100 {
		s.Greet(protocol.Hello{Role: protocol.RoleObserver, Token: bt.ObserverToken, After: protocol.AfterLast, Capabilities: []string{protocol.CapabilityBatch}})
	}
	// An observer is only stuck once the kernel's buffers for it are full.
	s.turn("deltas 30000", nil)
	s.turn("deltas 500 1", nil)
	addLatencies(r, "with 100 stuck observers", s.latencies())
}

func sampleFlood(r *run) {
	took := startSession(r, standIn).turn(fmt.Sprint("deltas ", floodFrames), nil)
	r.add("bridge, k frames/s", floodFrames/took.Seconds()/1000)
	r.add("redis, k frames/s", peer(r, "redis", "flood", floodFrames)[0]/1000)
	r.add("jetstream, k frames/s", peer(r, "jetstream", "flood", jetStreamFloodFrames)[0]/1000)

	const framesPerSync = 3000
	file := must(os.Create(filepath.Join(r.TempDir(), "bare")))(r)
	defer file.Close()
	batch, began := make([]byte, framesPerSync*frameBytes), time.Now()
	for range floodFrames / framesPerSync {
		must(file.Write(batch))(r)
		bt.Must(r, syscall.Fdatasync(int(file.Fd())))
	}
	r.add("bare disk, k frames/s", floodFrames/time.Since(began).Seconds()/1000)
}

func sampleReplay(r *run) {
	s := startSession(r, standIn)
	for range 10 {
		s.turn(fmt.Sprint("deltas ", replayRecords/10), nil)
	}
	began := time.Now()
	observer := s.attach(protocol.RoleObserver, protocol.AfterFirst)
	defer observer.Close()
	for range replayRecords {
		must(observer.Next(context.Background()))(r)
	}
	r.add("bridge, k records/s", replayRecords/time.Since(began).Seconds()/1000)
	r.add("redis, k records/s", peer(r, "redis", "replay", replayRecords)[0]/1000)
}
