//go:build linux

// Package chaos runs competing writers and observers against real bridge processes while it kills
// clients, the bridge, the launcher and Pi, cuts connections and, with the tag mounts, fills the disk. It then
// checks what everybody saw. CHAOS_SEED picks the schedule of faults, and CHAOS_PROCESS_FAULTS their number.
package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

const faultsPerRound = 20

func TestMain(m *testing.M) { bt.Main(m) }

func setting(t *testing.T, name string, fallback int) int {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	bt.Must(t, err)
	return n
}

func TestThePromisesHoldUnderProcessFaults(t *testing.T) {
	runRounds(t, (*testing.T).TempDir, processFaults)
}

func runRounds(t *testing.T, newVolume func(*testing.T) string, faults []fault) {
	first, wanted := setting(t, "CHAOS_SEED", 1), setting(t, "CHAOS_PROCESS_FAULTS", faultsPerRound)
	counts := map[string]int{}
	rounds := (wanted + faultsPerRound - 1) / faultsPerRound
	for seed := first; seed < first+rounds && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runRound(t, newVolume(t), faults, uint64(seed), counts) })
	}
	t.Logf("%d process faults: %v", rounds*faultsPerRound, counts)
}

// round is one session's life.
type round struct {
	t       *testing.T
	bridge  *bt.Bridge
	random  *rand.Rand
	witness *witness
	writers []*writer
	history *history
	// killedPi is the number of the last process that killPi ended.
	killedPi uint64
}

func runRound(t *testing.T, volume string, faults []fault, seed uint64, counts map[string]int) {
	// The smallest journal keeps every reader close to a trimming boundary.
	b := bt.New(t, bt.Options{StandIn: true, Pod: true, Flags: []string{"--journal-max-size", "1Mi", "--snapshots", "--probe-listen", "127.0.0.1:0"}})
	b.Dir = volume
	b.Start()
	b.AwaitPi()

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	r := &round{t: t, bridge: b, random: rand.New(rand.NewPCG(seed, 0)), history: new(history)}
	fresh := r.measureAtRest()
	r.witness = newWitness(t, b)
	clients.Go(func() { r.witness.follow(ctx) })
	working, quiet := context.WithCancel(ctx)
	defer quiet()
	var workers sync.WaitGroup
	for i := range uint64(3) {
		w := newWriter(r, i, rand.New(rand.NewPCG(seed, 1+i)))
		r.writers = append(r.writers, w)
		workers.Go(func() { w.work(working) })
		workers.Go(func() { r.witness.visit(working, rand.New(rand.NewPCG(seed, 10+i))) })
	}
	clients.Go(workers.Wait)

	// Whatever the seed, one bridge has to find its place in output that the one before it took part of.
	r.await("a delta", r.witness.sawDelta)
	r.restartBridge()
	for range faultsPerRound {
		fault := faults[r.random.IntN(len(faults))]
		r.awaitProgress(1 + r.random.IntN(60))
		fault.inject(r)
		counts[fault.name]++
	}
	// A bridge that is killed takes its leaks with it, so the last one outlives a launcher and a Pi.
	r.restartLauncher()
	r.killPi()
	r.await("the journal to be trimmed", func() bool { return b.State().Journal.First != r.witness.first })
	quiet()
	workers.Wait()
	records := r.settle()
	checkRecords(t, records, b.StandInInput())
	r.history.check(t, records)
	stop()
	clients.Wait()
	r.checkLeaks(fresh)
}

// await gives up at the first breach, after which the session may well be stuck.
func (r *round) await(what string, done func() bool) {
	bt.Eventually(r.t, what, func() bool { return r.t.Failed() || done() })
	if r.t.Failed() {
		r.t.FailNow()
	}
}

// awaitProgress lets the session do some work between faults, and so also fails if it is stuck.
func (r *round) awaitProgress(records int) {
	wanted := len(r.witness.records()) + records
	r.await("the session to go on", func() bool { return len(r.witness.records()) >= wanted })
}

// settle returns all records, once the last turn has ended.
func (r *round) settle() []*protocol.Record {
	_, err := r.bridge.Client.Fence(bt.Context(r.t), protocol.FenceRequest{})
	bt.Must(r.t, err)
	_, err = r.bridge.Manager.SetSettings(bt.Context(r.t), protocol.Settings{})
	bt.Must(r.t, err)
	state := r.bridge.AwaitState("rest", func(s *protocol.State) bool { return !s.IdleSince.IsZero() && len(s.Commands) == 0 })
	r.await("the witness", func() bool { return uint64(len(r.witness.records())) >= state.Journal.LastSeq })
	return r.witness.records()
}

type fault struct {
	name   string
	inject func(*round)
}

var processFaults = []fault{
	{"bridge killed", (*round).restartBridge},
	{"bridge killed twice", func(r *round) { r.restartBridge(); r.restartBridge() }},
	{"Pi killed", func(r *round) { r.killPi() }},
	{"Pi and bridge killed", func(r *round) { r.killPi(); r.restartBridge() }},
	{"launcher killed", (*round).restartLauncher},
	{"pod killed", func(r *round) { r.bridge.KillAll(); r.bridge.Start() }},
	{"connection cut", func(r *round) { r.writers[r.random.IntN(len(r.writers))].cut(false) }},
	{"client killed", func(r *round) { r.writers[r.random.IntN(len(r.writers))].cut(true) }},
}

func (r *round) restartBridge() {
	r.bridge.KillBridge()
	r.bridge.StartBridge()
}

func (r *round) restartLauncher() {
	r.bridge.KillLauncher()
	r.bridge.StartLauncher()
}

// killPi waits for a turn that succeeds, so that the back-off stays short, and for the loss before it.
func (r *round) killPi() {
	before := len(r.witness.records())
	r.await("a turn to succeed", func() bool {
		for _, turn := range bt.Events[*protocol.TurnEnded](r.witness.records()[before:]) {
			if turn.Outcome == protocol.OutcomeSucceeded {
				// The turn may be the last of a Pi whose end the bridge has yet to hear of.
				pi := r.bridge.State().Pi
				return pi.Phase == protocol.PiRunning && pi.Process > r.killedPi && bt.Runs(pi.PID)
			}
		}
		return false
	})
	r.killedPi = r.bridge.KillPi().Process
}
