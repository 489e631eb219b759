package protocol_test

import (
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

func TestWhatMakesASessionBusyOrUnsafeToStop(t *testing.T) {
	now := time.Now()
	running := protocol.Pi{Phase: protocol.PiRunning}
	starting := protocol.Pi{Phase: protocol.PiStarting}
	jobs := []protocol.Job{{PID: 7}}
	command := func(commandType string, origin protocol.Origin, fate protocol.Fate) []protocol.UnresolvedCommand {
		return []protocol.UnresolvedCommand{{Type: commandType, Origin: origin, Fate: fate}}
	}
	bash := command("bash", protocol.OriginWriter, protocol.FatePending)
	read := command("get_state", protocol.OriginWriter, protocol.FatePending)
	queued := command("follow_up", protocol.OriginWriter, protocol.FateQueued)
	own := command("set_model", protocol.OriginBridge, protocol.FatePending)
	for name, c := range map[string]struct {
		state            protocol.State
		busy, safe, held bool
	}{
		"idle":                    {state: protocol.State{Pi: running, IdleSince: now}, safe: true},
		"suspended":               {state: protocol.State{Pi: running, Suspended: true}, safe: true},
		"starting":                {state: protocol.State{Pi: starting}, safe: true},
		"a turn":                  {state: protocol.State{Pi: running, ActiveTurn: new(protocol.Turn)}, busy: true},
		"a prompt during a start": {state: protocol.State{Pi: starting, Submitted: new(protocol.Turn)}, busy: true},
		"a compaction":            {state: protocol.State{Pi: running, Compacting: true}, busy: true},
		"a dialog":                {state: protocol.State{Pi: running, Dialogs: []protocol.Dialog{{}}}, busy: true},
		"a shell command":         {state: protocol.State{Pi: running, Commands: bash}, busy: true},
		"a read":                  {state: protocol.State{Pi: running, IdleSince: now, Commands: read}, safe: true},
		"a queued message":        {state: protocol.State{Pi: running, IdleSince: now, Commands: queued}, safe: true},
		"the bridge's command":    {state: protocol.State{Pi: running, Commands: own}},
		"jobs that hold":          {state: protocol.State{Pi: running, Background: jobs, BackgroundUntil: now}, held: true},
		"jobs past their time":    {state: protocol.State{Pi: running, Background: jobs, IdleSince: now}, safe: true},
	} {
		busy, safe, held := c.state.Busy(), c.state.SafeToStop(), len(c.state.HoldingJobs()) > 0
		if busy != c.busy || safe != c.safe || held != c.held {
			t.Errorf("%s: busy %v, safe to stop %v, held by jobs %v", name, busy, safe, held)
		}
	}
}
