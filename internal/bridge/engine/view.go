package engine

import "github.com/pi-operator/pi-operator/bridge-sidecar/protocol"

// viewOfState returns the fold's view, with what the engine watches and does not journal.
func (e *Engine) viewOfState() protocol.State {
	view := e.state.View()
	if e.launcher == nil {
		view.Pi.UnlinkedSince = e.unlinkedAt
	}
	if e.loss != nil {
		view.Pi.Phase, view.Pi.AwaitingContainerExit = protocol.PiRestarting, true
	}
	if e.silence.shown {
		view.ModelSilentSince = e.silence.since
	}
	return view
}
