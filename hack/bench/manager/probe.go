//go:build linux

package main

import (
	"context"
	"slices"
	"time"

	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// These are the situations in which a new PiTurn is timed.
const (
	usual          = "usual"
	besideTurns    = "burst of PiTurns"
	amongTurns     = "burst of PiTurns in its own namespace"
	besideSessions = "burst of sessions"
	amongSessions  = "burst of sessions in its own namespace"
	rollout        = "rollout"
	kill           = "kill"

	turnTime = ": PiTurn p50, ms"
	wakeTime = ": PiTurn that wakes p50, ms"

	// probePause lets the manager finish with one probe before the next.
	probePause = 150 * time.Millisecond
)

func comparisons() (pairs [][2]string) {
	for _, figure := range []string{turnTime, wakeTime} {
		for _, situation := range []string{besideTurns, amongTurns, besideSessions, amongSessions, rollout, kill} {
			pairs = append(pairs, [2]string{situation + figure, usual + figure})
		}
	}
	return pairs
}

// elsewhere picks the sessions outside the namespace of the bursts.
func (f *fleet) elsewhere(session int) bool { return session%f.namespaces != 0 }

// nextDoor picks those in that namespace that get none of a burst's PiTurns.
func (f *fleet) nextDoor(session int) bool { return session%(2*f.namespaces) == f.namespaces }

// probe times one PiTurn after another for the probed sessions, for as long as the situation lasts. Every fourth is for a
// suspended session. There is at least one of each sort.
func (f *fleet) probe(situation string, probed func(session int) bool, lasts func() bool) {
	var turns, applies, wakes []float64
	end := time.Now().Add(*probeWindow)
	for i := 0; i < 2 || time.Now().Before(end) && lasts(); i++ {
		f.sleep(probePause)
		if i%4 == 1 {
			if session, found := f.nextSuspended(probed); found {
				_, whole := f.timeTurn(session)
				wakes = append(wakes, measure.Millis(whole))
			}
			continue
		}
		apply, whole := f.timeTurn(f.nextRunning(probed))
		turns, applies = append(turns, measure.Millis(whole)), append(applies, measure.Millis(apply))
	}
	if len(wakes) == 0 {
		f.r.Fatalf("no suspended session is left to wake; raise -sessions or lower -probe")
	}
	f.add(situation+": PiTurns timed", float64(len(turns)))
	f.add(situation+turnTime, measure.Quantile(turns, 0.5))
	f.add(situation+": PiTurn p90, ms", measure.Quantile(turns, 0.9))
	f.add(situation+": PiTurn slowest, ms", slices.Max(turns))
	f.add(situation+": its apply alone p50, ms", measure.Quantile(applies, 0.5))
	f.add(situation+wakeTime, measure.Quantile(wakes, 0.5))
}

// nextRunning goes round the running sessions, so that a probe finds no connection left from another.
func (f *fleet) nextRunning(probed func(session int) bool) int {
	for {
		f.probes++
		if session := f.probes % f.running; probed(session) {
			return session
		}
	}
}

func (f *fleet) nextSuspended(probed func(session int) bool) (session int, found bool) {
	for session := f.running; session < f.size; session++ {
		if f.turns[session] == *turnsEach && probed(session) {
			f.woken++
			return session, true
		}
	}
	return 0, false
}

// timeTurn returns the time until the API server has answered, and until the bridge has the prompt.
func (f *fleet) timeTurn(session int) (apply, whole time.Duration) {
	turn := f.nextTurn(session)
	prompted := f.node.bridge(f.key(session)).expect(turn.Name)
	began := time.Now()
	bt.Must(f.r, f.api.Create(f.ctx, turn))
	apply = time.Since(began)
	select {
	case at := <-prompted:
		whole = at.Sub(began)
	case <-time.After(bt.Patience):
		f.r.Fatalf("PiTurn %s has not reached its bridge", turn.Name)
	case <-f.ctx.Done():
		f.r.Fatalf("waiting for PiTurn %s: %v", turn.Name, context.Cause(f.ctx))
	}
	return apply, whole
}
