package engine_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

// Clients, Pi and the clock do random things, most of which the session takes and some of which it refuses.
func TestTheLiveStateIsAlwaysTheOneThatTheDiskGives(t *testing.T) {
	var turns, rolls int64
	for seed := uint64(1); seed <= 3; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, seed)
			dir := t.TempDir()
			synctest.Test(t, func(t *testing.T) {
				r := &rig{t: t, disk: faultfs.New(seed), volume: volume.Volume(dir), limit: protocol.MinJournalBytes, stopGrace: time.Minute}
				s := newStormySession(r, rand.New(rand.NewPCG(seed, 0)), io.Discard)
				bt.Must(t, s.boot())
				defer func() { r.stop() }()
				for i := range 80 {
					s.actAtRandom(protocol.Key(fmt.Sprint(i)))
					for range 1 + s.random.IntN(4) {
						s.advance()
					}
					s.compareWithDisk()
				}
				_, err := s.engine.Control(t.Context(), &protocol.Archive{})
				bt.Must(t, err)
				for !s.state().Sealed {
					s.advance()
					s.compareWithDisk()
				}
				segments, err := s.disk.ReadDir("journal")
				bt.Must(t, err)
				turns += s.state().EndedTurns
				rolls += int64(len(segments) - 1)
			})
		})
	}
	if turns < 20 || rolls == 0 {
		t.Errorf("the runs had only %d turns and %d checkpoints", turns, rolls)
	}
}

func (s *stormySession) state() protocol.State {
	view, err := s.engine.State(s.t.Context())
	bt.Must(s.t, err)
	return view
}

func (s *stormySession) compareWithDisk() {
	var checkpoints [2][]byte
	var views [2]protocol.State
	bt.Must(s.t, s.engine.LiveAndReplayed(s.t.Context(), func(live, replayed *state.State) {
		for i, each := range []*state.State{live, replayed} {
			checkpoints[i], _ = each.Checkpoint()
			views[i] = each.View()
		}
	}))
	if len(checkpoints[0]) == 0 || string(checkpoints[0]) != string(checkpoints[1]) {
		s.t.Fatalf("the live state is\n%s\nand the disk gives\n%s", checkpoints[0], checkpoints[1])
	}
	// A field that is not stored would differ only here.
	if !reflect.DeepEqual(views[0], views[1]) {
		s.t.Fatalf("the live view is\n%+v\nand the disk gives\n%+v", views[0], views[1])
	}
}

func (s *stormySession) actAtRandom(key protocol.Key) {
	ctx, e, view := s.t.Context(), s.engine, s.state()
	pick := func(choices ...string) string { return choices[s.random.IntN(len(choices))] }
	var err error
	switch s.random.IntN(24) {
	case 0, 1, 2, 3, 4:
		_, err = s.send(string(key), prompt(pick("deltas", "frame", "dialog", "hang", "hello", "hello")))
	case 5:
		_, err = s.send(string(key), `{"type":"`+pick("abort", "get_state", "clear_queue", "set_thinking_level")+`"}`)
	case 6, 7:
		_, err = e.Submit(ctx, protocol.SubmitRequest{Name: string(key), Prompt: pick("hello", "hang"), TimeoutMillis: 5000, WriterGeneration: &view.Writer.Generation})
	case 8, 9:
		_, err = e.Abort(ctx, protocol.AbortRequest{})
	case 10, 11:
		for _, dialog := range view.Dialogs {
			_, err = e.Answer(ctx, protocol.Answer{DialogID: dialog.ID, Confirmed: new(true)})
		}
	case 12, 13, 14:
		err = s.writer.Ack(ctx, view.Journal.Last)
	case 15:
		_, err = e.Fence(ctx, nil, string(key))
		s.takeOver(key)
	case 16:
		_, err = s.writer.Perform(ctx, &protocol.Revert{Key: key, Turn: protocol.TurnNumber(s.random.IntN(int(view.LastTurn) + 1))})
	case 17:
		_, err = s.writer.Perform(ctx, &protocol.Launch{Key: key, Env: map[string]string{"NAME": string(key)}})
	case 18:
		_, err = e.Configure(ctx, protocol.Settings{JournalMaxBytes: s.limit, JournalWhenFull: protocol.WhenFullDropOldest, TurnTimeoutMillis: s.random.Int64N(60_000)})
	case 19:
		_, _ = e.Control(ctx, &protocol.Close{})
		s.advance()
		_, err = e.Control(ctx, &protocol.Open{})
	case 20:
		_, _ = e.Suspend(ctx, protocol.SuspendRequest{EndedTurns: view.EndedTurns, Generation: view.Writer.Generation, EvenIfAttached: true})
		s.advance()
		_, err = e.CancelSuspend(ctx)
	case 21:
		time.Sleep(time.Duration(s.random.IntN(20)) * time.Second)
	case 22:
		s.rest()
		s.stop()
		if s.random.IntN(2) == 0 {
			s.launcher.replace()
		}
		bt.Must(s.t, s.start())
		s.takeOver(key)
	}
	if code := protocol.CodeOf(err); err != nil && (code == "" || code == protocol.CodeInternal) {
		s.t.Fatal(err)
	}
}

func (s *stormySession) takeOver(instance protocol.Key) {
	var err error
	s.writer, err = s.engine.Attach(s.t.Context(), &protocol.Hello{Role: protocol.RoleWriter, Instance: string(instance)})
	bt.Must(s.t, err)
}
