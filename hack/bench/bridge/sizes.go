//go:build linux

package main

import (
	"context"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

var sizeGroups = []measure.Group{
	{Name: "journal size", Sample: sampleJournalSizes(), Compare: [][2]string{
		{"re-attach at 1 GiB, ms", "re-attach at 10 MiB, ms"}, {"restart at 1 GiB, ms", "restart at 10 MiB, ms"},
	}},
	{Name: "memory", Sample: sampleMemory},
}

// sampleJournalSizes fills its two journals in the first round.
func sampleJournalSizes() func(*measure.Run) {
	names, sizes := []string{"10 MiB", "1 GiB"}, []int64{8 << 20, 1 << 30}
	var sessions []*session
	return func(r *measure.Run) {
		for len(sessions) < len(sizes) {
			s, size := startSession(r.Group, standIn), sizes[len(sessions)]
			for s.State().Journal.SizeBytes < size {
				s.flood(max(int(size>>16), framesPerBurst))
			}
			bt.Must(r, s.writer.Close())
			sessions = append(sessions, s)
		}
		for i, s := range sessions {
			// A restart reads the last segment. Five rounds add one segment, so both journals meet each filling of it.
			s.writer = s.attach(protocol.RoleWriter, protocol.AfterLast)
			s.flood(2 * framesPerBurst)
			bt.Must(r, s.writer.Close())
			for range 5 {
				r.Add("re-attach at "+names[i]+", ms", measure.Millis(s.reattach()))
				s.KillBridge()
				began := time.Now()
				s.StartBridge()
				r.Add("restart at "+names[i]+", ms", measure.Millis(time.Since(began)))
			}
		}
	}
}

// reattach times a new writer until it has the last turn's first record, as one that follows a death in that turn.
func (s *session) reattach() time.Duration {
	turn := measure.Must(s.Client.Turn(context.Background(), s.State().LastTurn))(s.r)
	began := time.Now()
	writer := s.attach(protocol.RoleWriter, turn.StartCursor)
	defer writer.Close()
	measure.Must(writer.Next(context.Background()))(s.r)
	return time.Since(began)
}

func sampleMemory(r *measure.Run) {
	s := startSession(r, standIn)
	bridge, launcher := s.Process().PID(), s.Launcher().PID()
	for _, stage := range []struct{ name, prompt, field string }{
		{"idle", "hello", "VmRSS"},
		{"peak in a flood", "deltas 100000", "VmHWM"},
		{"peak with 47 MB frames", "frame 47000000 frame 47000000 frame 47000000", "VmHWM"},
	} {
		s.turn(stage.prompt, nil)
		r.Add("bridge, "+stage.name+", MiB", measure.Memory(r, bridge, stage.field))
		r.Add("launcher, "+stage.name+", MiB", measure.Memory(r, launcher, stage.field))
	}
}
