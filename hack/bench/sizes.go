//go:build linux

package main

import (
	"context"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/internal/bridgetest"
)

var sizeGroups = []group{
	{"journal size", sampleJournalSizes(), [][2]string{
		{"re-attach at 1 GiB, ms", "re-attach at 10 MiB, ms"}, {"restart at 1 GiB, ms", "restart at 10 MiB, ms"},
	}},
	{"memory", sampleMemory, nil},
}

// sampleJournalSizes fills its two journals in the first round.
func sampleJournalSizes() func(*run) {
	names, sizes := []string{"10 MiB", "1 GiB"}, []int64{10 << 20, 1 << 30}
	var sessions []*session
	return func(r *run) {
		for len(sessions) < len(sizes) {
			s := startSession(r.group, standIn)
			for s.State().Journal.SizeBytes < sizes[len(sessions)] {
				s.turn("deltas 24000", nil)
			}
			bt.Must(r, s.writer.Close())
			sessions = append(sessions, s)
		}
		for i, s := range sessions {
			// The writer comes back after the start of the last turn, as one that died in it would.
			turn := must(s.Client.Turn(context.Background(), s.State().LastTurn))(r)
			began := time.Now()
			writer := s.attach(protocol.RoleWriter, turn.StartCursor)
			must(writer.Next(context.Background()))(r)
			r.add("re-attach at "+names[i]+", ms", millis(time.Since(began)))
			bt.Must(r, writer.Close())

			s.KillBridge()
			began = time.Now()
			s.StartBridge()
			r.add("restart at "+names[i]+", ms", millis(time.Since(began)))
		}
	}
}

func sampleMemory(r *run) {
	s := startSession(r, standIn)
	bridge, launcher := s.Process().PID(), s.Launcher().PID()
	for _, stage := range []struct{ name, prompt, field string }{
		{"idle", "hello", "VmRSS"},
		{"peak in a flood", "deltas 100000", "VmHWM"},
		{"peak with 47 MB frames", "frame 47000000 frame 47000000 frame 47000000", "VmHWM"},
	} {
		s.turn(stage.prompt, nil)
		r.add("bridge, "+stage.name+", MiB", memory(r, bridge, stage.field))
		r.add("launcher, "+stage.name+", MiB", memory(r, launcher, stage.field))
	}
}
