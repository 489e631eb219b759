// Package bridges keeps a stream open to each running bridge, and the last state that came over it.
package bridges

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
	"github.com/pi-operator/pi-operator/internal/reach"
)

// CallTimeout bounds a call that carries no history, so that a hung bridge can't keep a worker.
const CallTimeout = 15 * time.Second

// Pool holds the links. The PiSession controller says which there are; all controllers use them.
type Pool struct {
	route   reach.Route
	changed func(session types.NamespacedName)

	ctx       context.Context
	stop      context.CancelFunc
	followers sync.WaitGroup

	mu    sync.RWMutex
	links map[types.NamespacedName]*link
}

// NewPool returns a Pool that calls changed when a session's View changes. A nil route is reach.Direct.
func NewPool(route reach.Route, changed func(session types.NamespacedName)) *Pool {
	if route == nil {
		route = reach.Direct
	}
	ctx, stop := context.WithCancel(context.Background())
	return &Pool{route: route, changed: changed, ctx: ctx, stop: stop, links: map[types.NamespacedName]*link{}}
}

// Start implements manager.Runnable: when ctx ends, it ends every stream.
func (p *Pool) Start(ctx context.Context) error {
	<-ctx.Done()
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.followers.Wait()
	return nil
}

// Follow links the session to the target, unless it already is.
func (p *Pool) Follow(session types.NamespacedName, target reach.Target) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.links[session]
	if p.ctx.Err() != nil || old != nil && old.target == target {
		return p.ctx.Err()
	}
	bridge, err := reach.AsManager(p.route, session, target)
	if err != nil {
		return err
	}
	if old != nil {
		old.stop()
	}
	ctx, stop := context.WithCancel(p.ctx)
	next := &link{target: target, client: bridge, stop: stop, changed: func() { p.changed(session) }}
	p.links[session] = next
	p.followers.Go(func() { reach.Follow(ctx, bridge.Client, next.receive, next.fail) })
	return nil
}

// Drop ends the session's link, if it has one.
func (p *Pool) Drop(session types.NamespacedName) {
	p.mu.Lock()
	old := p.links[session]
	delete(p.links, session)
	p.mu.Unlock()
	if old != nil {
		old.stop()
		p.changed(session)
	}
}

// View is what is known of a bridge at one moment. With neither State nor Failure, there is no link
// or its first attempt is under way.
type View struct {
	// State is set while the stream is up. It is shared: do not change it.
	State *protocol.State
	// Failure says why the stream is down, in words that stay the same from one attempt to the next.
	Failure string
	// Lost is set if the stream was up before it failed.
	Lost bool

	Client     *managerclient.Client
	SessionUID types.UID
	link       *link
}

// View returns what is known of the session's bridge.
func (p *Pool) View(session types.NamespacedName) View {
	p.mu.RLock()
	l := p.links[session]
	p.mu.RUnlock()
	if l == nil {
		return View{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return View{State: l.state, Failure: l.failure, Lost: l.wasUp && l.state == nil, Client: l.client, SessionUID: l.target.SessionUID, link: l}
}

// Change makes a call that answers with the bridge's state, and takes that state in, so that no later
// View shows the bridge as it was before the call.
func (v *View) Change(ctx context.Context, call func(context.Context) (*protocol.State, error)) error {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	state, err := call(ctx)
	if err != nil {
		return err
	}
	v.State = slim(state)
	v.link.advance(state)
	return nil
}
