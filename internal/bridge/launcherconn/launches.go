package launcherconn

import (
	"errors"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/keyslink"
	"github.com/pi-operator/pi-operator/internal/bridge/launchspec"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

// Launches turns the launches that writers have stored into starts of Pi.
type Launches struct {
	Store disk.FS
	Keys  *keyslink.Link
	// Dir is where Pi finds a launch's files.
	Dir string
	// Local is set when Pi runs as the bridge's own user, from whom no credential can be kept.
	Local bool
}

// ExposedKeys names the credentials of a launch that a tool can read. install meets
// the same errors, and reports them.
func (l Launches) ExposedKeys(digest string) []string {
	if digest == "" || l.Local {
		return nil
	}
	spec, err := launchspec.Load(l.Store, digest)
	if err != nil {
		return nil
	}
	names, _ := l.Keys.Exposed(spec)
	return names
}

// install puts the launch's files in place. No Pi is running then, so none sees them change.
func (l Launches) install(pi *state.Pi) (link.Start, error) {
	start := link.Start{Process: pi.Number, Args: pi.Args, MinVersion: protocol.MinPiVersion}
	spec, err := launchspec.Load(l.Store, pi.Launch)
	if err != nil {
		return start, err
	}
	if l.Dir == "" && len(spec.Files) > 0 {
		return start, errors.New("the bridge has no folder for launch files")
	}
	spec, err = l.Keys.HoldKeys(spec)
	if err != nil {
		return start, err
	}
	start.Args, start.Env = append(spec.Args, pi.Args...), spec.Environ()
	return start, spec.Install(l.Dir)
}
