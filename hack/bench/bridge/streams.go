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
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

const (
	frameBytes  = 290
	pacedFrames = 2000
	floodFrames = 300_000
	// framesPerBurst is also what the peers' producers send at once.
	framesPerBurst = 1000
	replayRecords  = 1_000_000
	// Outside a batch JetStream syncs each message by itself, so it gets fewer.
	jetStreamFloodFrames = 5000
)

var standIn = bt.Options{StandIn: true, Pod: true}

var streamGroups = []measure.Group{
	{Name: "latency", Sample: sampleLatency, Compare: [][2]string{
		{"bridge p50, ms", "redis p50, ms"}, {"bridge p99, ms", "redis p99, ms"},
		{"bridge p50, ms", "jetstream p50, ms"}, {"bridge p99, ms", "jetstream p99, ms"},
		{"with 100 stuck observers p50, ms", "bridge p50, ms"}, {"with 100 stuck observers p99, ms", "bridge p99, ms"},
	}},
	{Name: "flood", Sample: sampleFlood, Compare: [][2]string{
		{"bridge, k frames/s", "redis, k frames/s"}, {"bridge, a write per frame, k frames/s", "redis, k frames/s"},
		{"bridge, k frames/s", "redis in transactions, k frames/s"}, {"bridge, k frames/s", "jetstream in atomic batches, k frames/s"},
		{"bridge, k frames/s", "bare disk, k frames/s"},
	}},
	{Name: "replay", Sample: sampleReplay, Compare: [][2]string{
		{"bridge, k records/s", "redis, k records/s"}, {"bridge over TLS, k records/s", "redis over TLS, k records/s"},
		{"bridge over TLS, k records/s", "redis, k records/s"},
	}},
}

func peer(r *measure.Run, name, work string, count int) (figures []float64) {
	defer settle()
	dir := bt.NewCredentials(r, r.TempDir()).Dir
	defer os.RemoveAll(dir)
	cmd := exec.Command(testenv.Root(r, "bin", "test", "peers"), name, work, fmt.Sprint(count), dir)
	cmd.Stderr = os.Stderr
	bt.Must(r, json.Unmarshal(measure.Must(cmd.Output())(r), &figures))
	return figures
}

// addLatencies rests first. A virtual machine can stall about two seconds after much memory was freed, as the last
// contender's was, and one stall of 20 ms decides a p99.
func addLatencies(r *measure.Run, name string, sample func() (seconds []float64)) {
	time.Sleep(4 * time.Second)
	seconds := sample()
	r.Add(name+" p50, ms", measure.Quantile(seconds, 0.5)*1000)
	r.Add(name+" p99, ms", measure.Quantile(seconds, 0.99)*1000)
}

func sampleLatency(r *measure.Run) {
	s := startSession(r, standIn)
	addLatencies(r, "bridge", s.latencies)
	for _, name := range []string{"redis", "jetstream"} {
		addLatencies(r, name, func() []float64 { return peer(r, name, "latency", pacedFrames) })
	}

	for range 100 {
		s.Greet(protocol.Hello{Role: protocol.RoleObserver, Token: bt.ObserverToken, After: protocol.AfterLast, Capabilities: []string{protocol.CapabilityBatch}})
	}
	// An observer is only stuck once the kernel's buffers for it are full.
	s.turn("deltas 30000", nil)
	s.awaitRest()
	addLatencies(r, "with 100 stuck observers", s.latencies)
}

func sampleFlood(r *measure.Run) {
	s := startSession(r, standIn)
	r.Add("bridge, k frames/s", floodFrames/s.flood(floodFrames).Seconds()/1000)
	r.Add("bridge, a write per frame, k frames/s", floodFrames/s.turn(fmt.Sprint("deltas ", floodFrames), nil).Seconds()/1000)
	r.Add("redis, k frames/s", peer(r, "redis", "flood", floodFrames)[0]/1000)
	r.Add("redis in transactions, k frames/s", peer(r, "redis", "batches", floodFrames)[0]/1000)
	r.Add("jetstream, k frames/s", peer(r, "jetstream", "flood", jetStreamFloodFrames)[0]/1000)
	r.Add("jetstream in atomic batches, k frames/s", peer(r, "jetstream", "batches", floodFrames)[0]/1000)

	const framesPerSync = 3000
	file := measure.Must(os.Create(filepath.Join(r.TempDir(), "bare")))(r)
	defer file.Close()
	batch, began := make([]byte, framesPerSync*frameBytes), time.Now()
	for range floodFrames / framesPerSync {
		measure.Must(file.Write(batch))(r)
		bt.Must(r, syscall.Fdatasync(int(file.Fd())))
	}
	r.Add("bare disk, k frames/s", floodFrames/time.Since(began).Seconds()/1000)
}

func sampleReplay(r *measure.Run) {
	r.Add("bridge, k records/s", replay(r, bt.Options{StandIn: true}))
	r.Add("redis, k records/s", peer(r, "redis", "replay", replayRecords)[0]/1000)
	r.Add("bridge over TLS, k records/s", replay(r, standIn))
	r.Add("redis over TLS, k records/s", peer(r, "redis-tls", "replay", replayRecords)[0]/1000)
}

// replay returns thousands of records a second, counted from the start of the attach.
func replay(r *measure.Run, options bt.Options) float64 {
	s := startSession(r, options)
	for range 10 {
		s.flood(replayRecords / 10)
	}
	began := time.Now()
	observer := s.attach(protocol.RoleObserver, protocol.AfterFirst)
	defer observer.Close()
	for range replayRecords {
		measure.Must(observer.Next(context.Background()))(r)
	}
	return replayRecords / time.Since(began).Seconds() / 1000
}
