package bridges

import (
	"context"
	"errors"
	"sync"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
	"github.com/pi-operator/pi-operator/internal/reach"
)

type link struct {
	target  reach.Target
	client  *managerclient.Client
	stop    context.CancelFunc
	changed func()

	mu      sync.Mutex
	state   *protocol.State
	failure string
	wasUp   bool
}

func (l *link) receive(state *protocol.State) {
	l.mu.Lock()
	// The answer to a call can overtake the stream.
	if l.state == nil || state.Journal.LastSeq >= l.state.Journal.LastSeq {
		l.state, l.failure, l.wasUp = slim(state), "", true
	}
	l.mu.Unlock()
	l.changed()
}

func (l *link) advance(state *protocol.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state != nil && l.state.Bridge == state.Bridge && state.Journal.LastSeq > l.state.Journal.LastSeq {
		l.state = state
	}
}

func (l *link) fail(err error) {
	// The outer errors name the local port, which would make each attempt a change of status.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	l.mu.Lock()
	changed := l.failure != err.Error()
	l.state, l.failure = nil, err.Error()
	l.mu.Unlock()
	if changed {
		l.changed()
	}
}

// slim drops what the manager has no use for and Pi can make large.
func slim(state *protocol.State) *protocol.State {
	state.Displays = nil
	for i := range state.Dialogs {
		state.Dialogs[i].Frame = nil
	}
	return state
}
