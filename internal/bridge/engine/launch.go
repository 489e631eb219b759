package engine

import (
	"errors"
	"fmt"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/launchspec"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

func (e *Engine) launchOperation(message *protocol.Launch) (operation, error) {
	encoded, err := launchspec.Encode(message)
	if err != nil {
		return operation{}, err
	}
	var digest string
	if encoded != nil {
		digest = digestOf(encoded)
	}
	run := func() (uint64, error) {
		s := e.state
		switch {
		case s.Lifecycle() == protocol.LifecycleArchived:
			return 0, errArchived()
		case digest == s.Launch:
			return 0, nil
		}
		if err := e.roomForControl(0); err != nil {
			return 0, err
		}
		if err := launchspec.Save(e.config.Store, digest, encoded); disk.IsFull(err) {
			return 0, protocol.Errorf(protocol.CodeJournalFull, "%s", fullAdvice[protocol.FullVolume])
		} else if err != nil {
			return 0, fmt.Errorf("storing the launch: %w", err)
		}
		e.afterCommit(func() { e.fail(launchspec.Prune(e.config.Store, s.Launch, s.Pi.Launch)) })
		return e.emit(&protocol.LaunchSet{Digest: digest}), nil
	}
	return operation{key: message.Key, digest: message.Op() + digest, run: run}, nil
}

// exposedKeys names the credentials of the next start's launch that a tool can read. prepareStart meets
// the same errors, and reports them.
func (e *Engine) exposedKeys() []string {
	if e.state.Launch == "" || e.config.Local {
		return nil
	}
	spec, err := launchspec.Load(e.config.Store, e.state.Launch)
	if err != nil {
		return nil
	}
	names, _ := e.config.Keys.Exposed(spec)
	return names
}

// prepareStart puts the launch's files in place. No Pi is running then, so none sees them change.
func (e *Engine) prepareStart() (link.Start, error) {
	pi := e.state.Pi
	start := link.Start{Process: pi.Number, Args: pi.Args, MinVersion: protocol.MinPiVersion}
	spec, err := launchspec.Load(e.config.Store, pi.Launch)
	if err != nil {
		return start, err
	}
	if e.config.Paths.Launch == "" && len(spec.Files) > 0 {
		return start, errors.New("the bridge has no folder for launch files")
	}
	spec, err = e.config.Keys.HoldKeys(spec)
	if err != nil {
		return start, err
	}
	start.Args, start.Env = append(spec.Args, pi.Args...), spec.Environ()
	return start, spec.Install(e.config.Paths.Launch)
}
