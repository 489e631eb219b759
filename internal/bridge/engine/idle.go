package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// takeJobs stores the launcher's list of the work in the background.
func (e *Engine) takeJobs(reported []link.Job) {
	jobs := make([]protocol.Job, len(reported))
	for i, job := range reported {
		jobs[i] = protocol.Job{PID: job.PID, Command: rpc.Clip(job.Command, protocol.MaxNameBytes), Since: job.Since.UTC()}
	}
	slices.SortStableFunc(jobs, func(a, b protocol.Job) int { return a.Since.Compare(b.Since) })
	jobs = jobs[:min(len(jobs), protocol.MaxJobs)]
	if pi := e.state.Pi; !slices.Equal(jobs, pi.Jobs) {
		e.note(state.PiSpawned{PID: pi.PID, Version: pi.Version, Flags: pi.Flags, Omissions: pi.Omissions, Jobs: jobs})
	}
}

// jobsHold reports that work in the background holds off the stops that nobody asked for.
func (e *Engine) jobsHold() bool {
	s := e.state
	return len(s.Pi.Jobs) > 0 && (s.JobsHoldUntil.IsZero() || !e.due(s.JobsHoldUntil))
}

// trackIdleness keeps the state's IdleSince true. The jobs' time counts from the end of other work, so
// jobs that come and go can't renew it.
func (e *Engine) trackIdleness() {
	s := e.state
	var idled state.Idled
	starting := s.Pi.Alive && s.Pi.ReadyAt.IsZero() && s.Pi.Failures == 0
	if !s.Busy() && !starting {
		idled.JobsHoldUntil = cmp.Or(s.JobsHoldUntil, e.now.Add(e.config.BackgroundTimeout))
		if !e.jobsHold() {
			idled.Since = cmp.Or(s.IdleSince, e.now)
		}
	}
	if !idled.Since.Equal(s.IdleSince) || !idled.JobsHoldUntil.Equal(s.JobsHoldUntil) {
		e.note(idled)
		// This sets the alarm for a hold that has just begun.
		e.jobsHold()
	}
}

// describeEndedJobs returns what an exit's message adds for the jobs that end with Pi.
func describeEndedJobs(jobs []protocol.Job) string {
	switch len(jobs) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("; that ended the background job %q", jobs[0].Command)
	}
	return fmt.Sprintf("; that ended the background job %q and %d more", jobs[0].Command, len(jobs)-1)
}
