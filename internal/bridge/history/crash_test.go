package history_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

// promise is a turn whose outcome a client has seen, with the history that a fork of it must have.
type promise struct {
	anchor   protocol.TurnEntries
	dialogue []string
}

// stormyRig retries each step after a fault of the disk, as the engine does from its journal.
type stormyRig struct {
	*rig
	random   *rand.Rand
	promises []promise
	dialogue []string
	cuts     int
	// attempt runs a step until it has worked, and brings faults on it.
	attempt func(step func() error)
}

func newStormyRig(t *testing.T, base string, seed uint64) *stormyRig {
	r := &stormyRig{rig: rigIn(t, must(os.MkdirTemp(base, "")), faultfs.New(seed)), random: rand.New(rand.NewPCG(seed, 0))}
	r.attempt = r.withRandomFaults
	return r
}

func (r *stormyRig) withRandomFaults(step func() error) {
	for calm := false; ; calm = r.random.IntN(2) == 0 {
		if n := 1 + r.random.IntN(1<<r.random.IntN(6)); !calm {
			[]func(int){r.disk.CrashAt, r.disk.CrashAt, r.disk.FailSyncAt, r.disk.FailWriteAt}[r.random.IntN(4)](1 + n/2)
		}
		err := step()
		r.disk.CrashAt(0)
		r.disk.FailSyncAt(0)
		r.disk.FailWriteAt(0)
		switch {
		case err != nil && calm:
			r.t.Fatalf("with no fault: %v", err)
		case err != nil && r.random.IntN(3) == 0:
			r.reopen(r.disk.Restart())
		case r.disk.Crashed() || r.random.IntN(2) == 0:
			r.cutPower()
		}
		if err == nil {
			return
		}
	}
}

// withCutAt cuts the power in a step's nth operation on the disk, and then in each one of the recovery.
// It reports whether the step has that many.
func (r *stormyRig) withCutAt(n int, step func() error) (reached bool) {
	r.disk.CrashAt(n)
	err := step()
	r.disk.CrashAt(0)
	if !r.disk.Crashed() {
		check(err)
		return false
	}
	for m := 1; r.disk.Crashed(); m++ {
		r.disk = r.disk.PowerCycle()
		r.disk.CrashAt(m)
		if store, err := history.Open(storeConfig(r.disk, r.dir)); err == nil {
			_ = store.Close() // It fails if the cut comes here.
		}
	}
	r.cutPower()
	if err != nil {
		check(step())
	}
	return true
}

func (r *stormyRig) cutPower() {
	r.cuts++
	r.reopen(r.disk.PowerCycle())
	for _, p := range r.promises {
		r.wantFork(p.anchor, p.dialogue...)
	}
}

func (r *stormyRig) turn() {
	prompt := fmt.Sprint("turn ", len(r.promises)+1)
	run := r.pi.turn(prompt)
	run.Previous = r.head
	if r.random.IntN(5) == 0 {
		check(os.Truncate(r.pi.File, 0))
	}
	var anchor history.Anchor
	r.attempt(func() (err error) {
		anchor, err = r.Settle(run)
		return err
	})
	r.head, r.dialogue = anchor.Entries, slices.Concat(r.dialogue, []string{prompt, "re " + prompt})
	r.promises = append(r.promises, promise{r.head, r.dialogue})
}

func (r *stormyRig) revert() {
	target := r.promises[r.random.IntN(len(r.promises))]
	r.attempt(func() error {
		draft, err := r.Branch(must(r.Cut(target.anchor)), r.pi.Conversation)
		if err != nil {
			return err
		}
		r.pi.Conversation = draft.Conversation()
		return r.Publish(draft)
	})
	r.head, r.dialogue = target.anchor, target.dialogue
	r.resume()
}

// resume starts Pi again after its own file, which nothing syncs, was lost.
func (r *stormyRig) resume() {
	check(os.Remove(r.pi.File))
	r.attempt(func() error {
		resume, err := r.Prepare(r.pi.Conversation)
		r.pi.File = resume.File
		return err
	})
	wantDialogue(r.t, must(os.ReadFile(r.pi.File)), r.dialogue...)
	r.pi.leaf = string(must(r.Info(r.pi.Conversation)).LeafID)
}

func TestAPowerCutAtEachStepOfATurnARevertAndAResumeLosesNothing(t *testing.T) {
	t.Parallel()
	base := t.TempDir()
	for seed := range uint64(4) {
		// The first turn makes the store's files, and the later ones add to them.
		for n, reached := 1, true; reached; n++ {
			r := newStormyRig(t, base, seed)
			reached = false
			r.attempt = func(step func() error) { reached = r.withCutAt(n, step) || reached }
			for _, work := range []func(){r.turn, r.turn, r.revert, r.turn, r.resume, r.cutPower} {
				work()
			}
			check(errors.Join(r.Close(), os.RemoveAll(r.dir)))
			if n == 1 && !reached {
				t.Fatal("no step was cut")
			}
		}
	}
}

func TestNoPowerCutTakesAwayATurnThatWasSettled(t *testing.T) {
	t.Parallel()
	want := must(faultfs.PowerCuts(300))
	base, cuts := t.TempDir(), 0
	// Seed 217 leaves the catalog's record in the page cache alone.
	for seed := uint64(217); cuts < want; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newStormyRig(t, base, seed)
			defer func() { cuts += max(r.cuts, 1) }()
			r.turn()
			for range 10 {
				[]func(){r.turn, r.turn, r.turn, r.revert, r.resume}[r.random.IntN(5)]()
			}
			r.cutPower()
			check(errors.Join(r.Close(), os.RemoveAll(r.dir)))
			wantEqual(t, "open files", r.disk.OpenFiles(), 0)
		})
	}
	t.Logf("%d power cuts", cuts)
}
