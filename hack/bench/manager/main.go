//go:build linux

// Command manager measures the manager at scale, on envtest with stand-in bridges, and the gateway that is in its binary.
package main

import (
	"flag"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
)

var (
	fleetSize    = flag.Int("sessions", 10000, "how many sessions there are, of which one in ten runs")
	turnsEach    = flag.Int("turns", 3, "the PiTurns that each session has run")
	burstSize    = flag.Int("burst", 300, "the PiTurns in a burst; one of new sessions is a fifth as large")
	steadyWindow = flag.Duration("steady", 30*time.Second, "how long to watch it at rest")
	probeWindow  = flag.Duration("probe", 12*time.Second, "how long to time new PiTurns in each situation, at most")
	withServices = flag.Bool("services", true, "give each session a Service, as is the default")
	withKill     = flag.Bool("kill", true, "also kill a leader, and wait out its lease")
	managerFlags = flag.String("manager-flags", "", "more flags for the manager, such as --workers=4")

	managerGroup = measure.Group{Name: "manager", Sample: sampleManager, Compare: comparisons()}
)

func main() { measure.Main(1, []measure.Group{managerGroup, gatewayGroup}) }

func sampleManager(r *measure.Run) {
	if *fleetSize < 40 || *fleetSize > maxSessions || *turnsEach < 1 || *burstSize < 5 || *burstSize > maxSessions {
		r.Fatalf("-sessions must be from 40 to %[1]d, -burst from 5 to %[1]d, and -turns at least 1", maxSessions)
	}
	f := newFleet(r, *fleetSize)
	f.populate()
	f.rest()
	f.restart()

	f.probe(usual, f.elsewhere, func() bool { return true })
	f.burstOfTurns(besideTurns, f.elsewhere)
	f.burstOfTurns(amongTurns, f.nextDoor)
	f.burstOfSessions(besideSessions, f.elsewhere)
	f.burstOfSessions(amongSessions, f.nextDoor)
	f.takeOver(rollout, syscall.SIGTERM)
	if *withKill {
		// This standby fills its caches as it would from an API server that can't stream lists.
		f.takeOver(kill, syscall.SIGKILL, "KUBE_FEATURE_WatchListClient=false")
	}
	f.check()
}
