package engine_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/disk/faultfs"
	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/seal"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/internal/bridgetest"
)

// A whole session, through rolls, trims, a spooled frame, a dialog, an abort, a revert and the seal, with
// the power cut at random steps, recovery included.
func TestNothingThatWasSeenVanishesOrChangesAtAPowerCut(t *testing.T) {
	t.Parallel()
	// Each of these cuts costs a hundred times one of the journal's own.
	wanted, err := faultfs.PowerCuts(1000)
	bt.Must(t, err)
	cuts := 0
	for seed := uint64(1); (cuts < wanted/10 || seed <= 2) && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &stormySession{
				rig: newRig(t, seed, protocol.MinJournalBytes), random: rand.New(rand.NewPCG(seed, 0)),
				launcherDies: seed%2 == 0, accepted: map[string]uint64{},
			}
			s.run()
			cuts += s.cuts
		})
	}
	t.Logf("%d power cuts", cuts)
}

type stormySession struct {
	*rig
	random *rand.Rand
	// A launcher that outlives the cut is the harder case: it has forgotten what was confirmed to it.
	launcherDies bool
	accepted     map[string]uint64
	cuts         int
	// faulty is set when a write or a sync may fail without a crash.
	faulty bool
}

const deltasPerTurn = 100

func (s *stormySession) run() {
	s.recover()
	long := fmt.Sprintf("deltas %d 0 4000", deltasPerTurn)
	scripts := []string{long, "dialog", long, "frame 600000", "hang", long}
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

	s.stop()
	s.disk = s.disk.PowerCycle()
	bt.Must(s.t, seal.Verify(s.disk))
	bt.Must(s.t, errors.Join(s.boot(), s.compare(), s.read()))
	s.checkOutcome(len(scripts))
}

func (s *stormySession) checkOutcome(prompts int) {
	t := s.t
	bt.Must(t, bt.CheckJournal(s.seen))
	bt.Equal(t, "reports of lost output", len(bt.Events[*protocol.OutputLost](s.seen)), 0)
	bt.Equal(t, "reverts", len(bt.Events[*protocol.Reverted](s.seen)), 1)
	bt.Equal(t, "whether the journal was trimmed", s.writer.Welcome.First != s.seen[0].Cursor || s.launcherDies, true)
	for i := range prompts {
		if n := strings.Count(s.piInput(), fmt.Sprintf("mark%d.", i)); n > 1 || n == 0 && !s.launcherDies {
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
			return atRest(state) && state.Journal.Full == "", errors.Join(err, s.ack())
		})
	})
}

// retry does a step again after each crash. Any other error is a failure.
func (s *stormySession) retry(step func() error) {
	s.t.Helper()
	for err := step(); err != nil; err = step() {
		switch code := protocol.CodeOf(err); {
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
		s.disk.Crash()
		s.stop()
		if s.random.IntN(4) == 0 {
			s.disk = s.disk.Restart()
		} else {
			s.disk = s.disk.PowerCycle()
			s.cuts++
			if s.launcherDies && s.random.IntN(8) == 0 {
				s.killLauncher()
				s.startLauncher()
			}
		}
		s.disk.CrashAt(1 + s.random.IntN(60))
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

// compare checks a recovered engine against all that its predecessors showed.
func (s *stormySession) compare() error {
	t, ctx := s.t, s.t.Context()
	observer, err := s.engine.Attach(ctx, &protocol.Hello{Role: protocol.RoleObserver, After: protocol.AfterFirst})
	if err != nil {
		return err
	}
	defer observer.Detach()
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
		turn, err := s.engine.Turn(ctx, ended.Number)
		if err != nil {
			return err
		}
		bt.Equal(t, "the turn's outcome and end", fmt.Sprint(turn.Outcome, turn.EndCursor), fmt.Sprint(ended.Outcome, ended.EndCursor))
	}
	for command, seq := range s.accepted {
		key, frame, _ := strings.Cut(command, " ")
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
