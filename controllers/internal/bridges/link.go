package bridges

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// A link retries after a tenth of the time that it has been down, within these bounds. So it adds
// little to a pod's start, and costs little while a node is away.
const (
	minRetry = 25 * time.Millisecond
	maxRetry = 10 * time.Second
)

type link struct {
	target  Target
	client  *client.Client
	stop    context.CancelFunc
	changed func()

	mu      sync.Mutex
	state   *protocol.State
	failure string
	wasUp   bool
}

func (l *link) follow(ctx context.Context) {
	defer l.client.CloseIdleConnections()
	downSince := time.Now()
	for {
		for state, err := range l.client.WatchState(ctx) {
			if ctx.Err() != nil {
				return
			}
			if err == nil {
				l.receive(state)
			} else if l.fail(err) {
				downSince = time.Now()
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(min(max(time.Since(downSince)/10, minRetry), maxRetry), 0.2)):
		}
	}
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

// fail reports whether the stream was up until now.
func (l *link) fail(err error) (wasUp bool) {
	// The outer errors name the local port, which would make each attempt a change of status.
	for inner := errors.Unwrap(err); inner != nil; inner = errors.Unwrap(err) {
		err = inner
	}
	l.mu.Lock()
	wasUp, changed := l.state != nil, l.failure != err.Error()
	l.state, l.failure = nil, err.Error()
	l.mu.Unlock()
	if changed {
		l.changed()
	}
	return wasUp
}

// slim drops what the manager has no use for and Pi can make large.
func slim(state *protocol.State) *protocol.State {
	state.Displays = nil
	for i := range state.Dialogs {
		state.Dialogs[i].Frame = nil
	}
	return state
}
