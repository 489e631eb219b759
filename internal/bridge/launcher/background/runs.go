package background

import (
	"bytes"

	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// These are all that the launcher knows of Pi's frames. In a JSON string their quotes would be escaped.
var (
	runEdge    = []byte(`{"type":"agent_s`)
	runStarted = []byte(`{"type":"` + rpc.TypeAgentStart + `"`)
	runSettled = []byte(`{"type":"` + rpc.TypeAgentSettled + `"`)
	// The responses to the commands that can start processes outside a run.
	handled, bashDone = []byte(`"disposition":"handled"`), []byte(`"command":"` + rpc.Bash + `"`)
)

// carry is longer than any of them.
const carry = 32

// Runs follows Pi's output, to know when a run is going on.
type Runs struct {
	// Active is true from a run's start until Pi has settled.
	Active bool
	tail   []byte
}

// Take reads the next piece of output, and tells whether the session may look idle after it.
func (r *Runs) Take(output []byte) (ends bool) {
	seam := append(r.tail, output[:min(len(output), carry)]...)
	ends = r.read(seam)
	if len(output) > carry {
		ends = r.read(output) || ends
		seam = output
	}
	r.tail = append(r.tail[:0], seam[max(len(seam)-carry, 0):]...)
	return ends
}

func (r *Runs) read(text []byte) (ends bool) {
	for rest := text; ; rest = rest[len(runEdge):] {
		at := bytes.Index(rest, runEdge)
		if at < 0 {
			break
		}
		rest = rest[at:]
		if bytes.HasPrefix(rest, runStarted) {
			r.Active = true
		} else if bytes.HasPrefix(rest, runSettled) {
			r.Active, ends = false, true
		}
	}
	return ends || !r.Active && (bytes.Contains(text, handled) || bytes.Contains(text, bashDone))
}
