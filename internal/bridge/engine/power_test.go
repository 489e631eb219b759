package engine_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/seal"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

// A whole session, through rolls, trims, a spooled frame, a dialog, an abort, a revert and the seal, with
// the power cut at random steps, recovery included.
func TestNothingThatWasSeenVanishesOrChangesAtAPowerCut(t *testing.T) {
	// A seed makes some ten cuts, each of which costs a hundred times one of the journal's own.
	wanted, err := faultfs.PowerCuts(1000)
	bt.Must(t, err)
	cuts := 0
	for seed := uint64(1); seed <= uint64(max(wanted/100, 2)) && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { cuts += runStorm(t, seed, io.Discard) })
	}
	t.Logf("%d power cuts", cuts)
}

func TestASeedRepeatsItsRunToTheLastWrite(t *testing.T) {
	for seed := uint64(1); seed <= 2; seed++ {
		var first, second strings.Builder
		runStorm(t, seed, &first)
		runStorm(t, seed, &second)
		want, got := strings.Split(first.String(), "\n"), strings.Split(second.String(), "\n")
		for i := range min(len(want), len(got)) {
			bt.Equal(t, fmt.Sprint("change ", i, " of seed ", seed), got[i], want[i])
		}
		bt.Equal(t, "the number of changes", len(got), len(want))
	}
}

// runStorm returns the number of power cuts. The clock, all randomness and the order in which goroutines
// work follow from the seed.
func runStorm(t *testing.T, seed uint64, trace io.Writer) (cuts int) {
	cryptotest.SetGlobalRandom(t, seed)
	// Paths are in records, whose sizes decide where writes tear.
	dir := t.TempDir()
	dir = filepath.Join(dir, strings.Repeat("v", 250-len(dir)))
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, disk: faultfs.New(seed), volume: volume.Volume(dir), limit: protocol.MinJournalBytes, stopGrace: time.Minute, stop: func() {}}
		defer func() { r.stop() }()
		s := newStormySession(r, rand.New(rand.NewPCG(seed, 0)), trace)
		s.launcherDies = seed%2 == 0
		s.run()
		cuts = s.cuts
	})
	return cuts
}

const maxCutsPerRun = 1000

type stormySession struct {
	*rig
	random   *rand.Rand
	trace    io.Writer
	launcher *simulatedLauncher
	// A launcher that outlives the cut is the harder case: it has forgotten what was confirmed to it.
	launcherDies bool
	accepted     map[string]uint64
	cuts         int
	// faulty is set when a write or a sync may fail without a crash.
	faulty bool
}

func newStormySession(r *rig, random *rand.Rand, trace io.Writer) *stormySession {
	bt.Must(r.t, r.volume.MakeShared())
	launcher := &simulatedLauncher{random: random, pi: &simulatedPi{t: r.t, dir: r.volume.Sessions()}}
	return &stormySession{rig: r, random: random, trace: trace, launcher: launcher, accepted: map[string]uint64{}}
}

// rest waits until the engine has nothing more to do. Each call to the engine follows one, or it would
// race with the end of the last cycle.
func (s *stormySession) rest() {
	// It is no round number, so that none of the engine's timers fires at the same instant.
	const pause = 7*time.Millisecond + time.Nanosecond
	for ops := -1; ops != s.disk.Ops(); time.Sleep(pause) {
		ops = s.disk.Ops()
	}
}

// advance lets Pi and the launcher go on.
func (s *stormySession) advance() {
	s.rest()
	if !s.launcher.step() {
		time.Sleep(50 * time.Millisecond)
	}
	s.rest()
}

func (s *stormySession) start() error {
	config := s.config(slowDisk{s.disk, s.trace}, s.launcher.listen())
	config.LauncherGone = func() bool { return false }
	return s.runEngine(config)
}

func (s *stormySession) boot() error {
	if err := s.start(); err != nil {
		return err
	}
	defer s.rest()
	s.rest()
	return s.attachWriter()
}

// await reads records, and calls check with the state until it reports true.
func (s *stormySession) await(check func(protocol.State) (bool, error)) error {
	for start := time.Now(); ; {
		s.advance()
		state, err := s.engine.State(s.t.Context())
		s.rest()
		if err = errors.Join(err, s.read()); err != nil {
			return err
		}
		if done, err := check(state); done || err != nil {
			return err
		}
		if time.Since(start) > 10*time.Minute {
			s.t.Fatalf("stuck in state %+v", state)
		}
	}
}

func (s *stormySession) run() {
	s.recover()
	scripts := []string{"deltas", "dialog", "deltas", "frame", "hang", "deltas"}
	for i, script := range scripts {
		s.command(fmt.Sprint("key", i), prompt(fmt.Sprintf("%s mark%d.", script, i)))
		s.settle(script == "hang")
	}
	s.retry(func() error {
		_, err := s.engine.Submit(s.t.Context(), protocol.SubmitRequest{Name: "named", Prompt: "mark-named.", WriterGeneration: new(protocol.Generation(1))})
		return err
	})
	s.settle(false)
	s.operation(&protocol.Revert{Key: "revert", Turn: 1})
	s.settle(false)
	s.operation(&protocol.Archive{Key: "archive"})
	s.retry(func() error { return s.await(func(state protocol.State) (bool, error) { return state.Sealed, nil }) })

	s.rest()
	s.stop()
	s.disk = s.disk.PowerCycle()
	bt.Must(s.t, seal.Verify(s.disk))
	bt.Must(s.t, errors.Join(s.boot(), s.compare(), s.read()))
	s.checkOutcome(len(scripts))
	s.checkForks()
}

// checkForks checks that the history through each turn has the messages that were seen in it.
func (s *stormySession) checkForks() {
	for _, turn := range bt.Events[*protocol.TurnEnded](s.seen) {
		cut, err := s.engine.Export(s.t.Context(), turn.Number)
		bt.Must(s.t, err)
		var file strings.Builder
		_, err = cut.WriteTo(&file)
		bt.Must(s.t, err)
		for _, record := range s.seen {
			message := gjson.GetBytes(record.Frame, "message")
			if record.Turn == turn.Number && message.IsObject() && message.Get("role").Str != "system" && !strings.Contains(file.String(), message.Raw) {
				s.t.Errorf("the history through turn %d lacks %s", turn.Number, message.Raw)
			}
		}
	}
}

func (s *stormySession) checkOutcome(prompts int) {
	t := s.t
	bt.Must(t, bt.CheckJournal(s.seen))
	bt.Equal(t, "reports of lost output", len(bt.Events[*protocol.OutputLost](s.seen)), 0)
	bt.Equal(t, "reverts", len(bt.Events[*protocol.Reverted](s.seen)), 1)
	bt.Equal(t, "whether the journal was trimmed", s.writer.Welcome.First != s.seen[0].Cursor || s.launcherDies, true)
	for i := range prompts {
		if n := strings.Count(s.launcher.pi.input.String(), fmt.Sprintf("mark%d.", i)); n > 1 || n == 0 && !s.launcherDies {
			t.Errorf("prompt %d reached Pi %d times", i, n)
		}
	}
	if s.launcherDies {
		return
	}
	var outcomes []string
	for _, turn := range bt.Events[*protocol.TurnEnded](s.seen) {
		outcomes = append(outcomes, string(turn.Outcome))
	}
	bt.Equal(t, "outcomes", strings.Join(outcomes, " "), "Succeeded Succeeded Succeeded Succeeded Aborted Succeeded Succeeded")
	deltas := 0
	for _, record := range s.seen {
		if record.Turn == 1 && strings.Contains(string(record.Frame), `"text_delta"`) {
			deltas++
		}
	}
	bt.Equal(t, "deltas of the first turn", deltas, deltasPerTurn)
}

func (s *stormySession) command(key, frame string) {
	s.retry(func() error {
		accepted, err := s.send(key, frame)
		if err == nil {
			s.accepted[key+" "+frame] = accepted.Seq
		}
		return err
	})
}

func (s *stormySession) operation(message protocol.Message) {
	s.retry(func() error {
		_, err := s.writer.Perform(s.t.Context(), message)
		return err
	})
}

func (s *stormySession) settle(abort bool) {
	s.retry(func() error {
		return s.await(func(state protocol.State) (done bool, err error) {
			switch {
			case len(state.Dialogs) > 0:
				_, err = s.engine.Answer(s.t.Context(), protocol.Answer{DialogID: state.Dialogs[0].ID, Confirmed: new(true)})
			case abort && state.ActiveTurn != nil && state.Stopping == "":
				_, err = s.engine.Abort(s.t.Context(), protocol.AbortRequest{})
			}
			if code := protocol.CodeOf(err); code == protocol.CodeDialogClosed || code == protocol.CodeTurnNotActive {
				err = nil // Pi was lost meanwhile.
			}
			s.rest()
			return atRest(state) && state.Journal.Full == "", errors.Join(err, s.ack())
		})
	})
}

// retry does a step again after each crash. Any other error is a failure.
func (s *stormySession) retry(step func() error) {
	s.t.Helper()
	for {
		s.advance()
		err := step()
		s.rest()
		switch code := protocol.CodeOf(err); {
		case err == nil:
			return
		case code == protocol.CodeBusy || code == protocol.CodePiUnavailable || code == protocol.CodeJournalFull:
			s.settle(false)
		case s.disk.Crashed() || s.faulty:
			s.recover()
		default:
			s.t.Fatalf("with no fault of the disk: %v", err)
		}
	}
}

func (s *stormySession) recover() {
	s.t.Helper()
	for {
		s.rest()
		s.disk.Crash()
		s.stop()
		s.advance()
		if s.random.IntN(4) == 0 {
			s.disk = s.disk.Restart()
		} else {
			s.disk = s.disk.PowerCycle()
			s.cuts++
			if s.launcherDies && s.random.IntN(8) == 0 {
				s.loseMachine()
			}
		}
		if s.cuts > maxCutsPerRun {
			s.t.Fatal("the session makes no progress between power cuts")
		}
		// Some steps, with the recovery before them, need the longer lives.
		s.disk.CrashAt(1 + s.random.IntN(30<<s.random.IntN(4)))
		if s.faulty = s.random.IntN(4) == 0; s.faulty {
			[]func(int){s.disk.FailSyncAt, s.disk.FailWriteAt}[s.random.IntN(2)](1 + s.random.IntN(20))
		}
		err := s.boot()
		if err == nil {
			err = s.compare()
		}
		if err == nil {
			return
		}
		code := protocol.CodeOf(err)
		if !s.disk.Crashed() && !s.faulty || code != "" && code != protocol.CodeInternal && code != protocol.CodeUnavailable {
			s.t.Fatalf("recovering: %v", err)
		}
	}
}

// loseMachine takes Pi and the launcher away. Nothing syncs Pi's file, so its end may go too.
func (s *stormySession) loseMachine() {
	// There is no file before Pi's first start, or once a revert has removed it.
	info, err := os.Stat(s.launcher.pi.file)
	if err == nil && s.random.IntN(2) == 0 {
		size := int(info.Size())
		bt.Must(s.t, os.Truncate(s.launcher.pi.file, int64(size-s.random.IntN(min(size, 1000)+1))))
	}
	s.launcher.replace()
}

// compare checks a recovered engine against all that its predecessors showed.
func (s *stormySession) compare() error {
	t, ctx := s.t, s.t.Context()
	observer, err := s.engine.Attach(ctx, &protocol.Hello{Role: protocol.RoleObserver, After: protocol.AfterFirst})
	if err != nil {
		return err
	}
	defer s.rest()
	defer observer.Detach()
	defer s.rest()
	for seq := observer.Welcome.AfterSeq; seq < uint64(len(s.seen)); seq++ {
		record, err := decodeNext(observer.Records)
		if protocol.CodeOf(err) == protocol.CodeCursorTrimmed {
			break
		}
		if errors.Is(err, io.EOF) || err == nil && !reflect.DeepEqual(record, s.seen[seq]) {
			t.Fatalf("record %d was %+v and is now %+v", seq+1, s.seen[seq], record)
		}
		if err != nil {
			return err
		}
	}
	for _, ended := range bt.Events[*protocol.TurnEnded](s.seen) {
		s.rest()
		turn, err := s.engine.Turn(ctx, ended.Number)
		if err != nil {
			return err
		}
		bt.Equal(t, "the turn's outcome and end", fmt.Sprint(turn.Outcome, turn.EndCursor), fmt.Sprint(ended.Outcome, ended.EndCursor))
	}
	for _, command := range slices.Sorted(maps.Keys(s.accepted)) {
		key, frame, _ := strings.Cut(command, " ")
		seq := s.accepted[command]
		s.rest()
		again, err := s.send(key, frame)
		if err != nil {
			return err
		}
		if !again.Duplicate || again.Seq != seq {
			t.Fatalf("%s was accepted as record %d, and now as %+v", key, seq, again)
		}
	}
	return nil
}
