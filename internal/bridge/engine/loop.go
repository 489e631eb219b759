package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// maxRequestsPerCycle keeps a flood of requests from starving Pi's output.
const maxRequestsPerCycle = 64

// cycle is what one pass of the loop gathers.
type cycle struct {
	now time.Time
	// alarm is the earliest time that something waits for, and again asks for another pass at once.
	alarm time.Time
	again bool
	// transition is set when more has changed than frames and acks.
	transition bool
	effects    []func()
	waiting    []*request
	// failure ends the engine before anything more is confirmed.
	failure error
	heads   heads
}

type request struct {
	run  func() error
	err  error
	done chan struct{}
}

// Run runs the engine until ctx ends, Finish has finished, or the disk fails. Ending by ctx is as
// abrupt as a kill, and as harmless to Pi.
func (e *Engine) Run(ctx context.Context) error {
	var listening sync.WaitGroup
	listenCtx, stopListening := context.WithCancel(context.WithoutCancel(ctx))
	listening.Go(func() { e.acceptLaunchers(listenCtx) })
	defer func() {
		close(e.done)
		e.hangUp()
		stopListening()
		listening.Wait()
	}()

	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil && !e.finished {
		e.await(ctx, timer)
		e.takeOutput()
		e.reconcile()
		if err := e.commit(); err != nil {
			return err
		}
		e.instructLauncher()
		e.maintainJournal()
	}
	return e.failure
}

// await waits for something to do, and then runs the requests that are ready.
func (e *Engine) await(ctx context.Context, timer *time.Timer) {
	if e.again || e.failure != nil || e.journal.Pending() > 0 {
		e.nudge()
	}
	var alarm <-chan time.Time
	if !e.alarm.IsZero() {
		timer.Reset(time.Until(e.alarm))
		alarm = timer.C
	}
	launchers := e.launchers
	if e.launcher != nil {
		launchers = nil
	}
	var first *request
	var arrived *launcher
	select {
	case first = <-e.requests:
	case arrived = <-launchers:
	case <-e.wake:
	case <-alarm:
	case <-ctx.Done():
	}
	e.tick()
	if fault := e.readFault.Load(); fault != nil {
		e.fail(*fault)
	}
	if arrived != nil {
		e.greet(arrived)
	}
	for next := first; len(e.waiting) < maxRequestsPerCycle; next = nil {
		if next == nil {
			select {
			case next = <-e.requests:
			default:
				return
			}
		}
		e.waiting = append(e.waiting, next)
		next.err = next.run()
	}
}

func (e *Engine) tick() { e.now, e.alarm, e.again = time.Now().UTC(), time.Time{}, false }

// nudge makes the loop run a cycle. Any goroutine may call it.
func (e *Engine) nudge() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// due reports whether t has come. If not, the loop runs again when it does.
func (e *Engine) due(t time.Time) bool {
	if !t.After(e.now) {
		return true
	}
	if e.alarm.IsZero() || t.Before(e.alarm) {
		e.alarm = t
	}
	return false
}

// reconcile draws the conclusions that follow from the state and the time, whatever changed them.
func (e *Engine) reconcile() {
	if !e.state.Sealed {
		e.noticeLauncherLoss()
		e.noticeShutdown()
		e.expireDialogs()
		e.followKeys()
		e.enforceBudget()
		e.enforceDeadlines()
		e.windDown()
		e.advanceStop()
		e.watchForgotten()
		e.manageSpace()
		e.watchVolume()
		e.tendHistory()
		e.supervise()
		e.dispatch()
		e.trackIdleness()
	}
	e.rest()
	e.depart()
}

// commit syncs what the cycle concluded, and only then lets it show.
func (e *Engine) commit() error {
	if e.failure == nil && e.journal.Pending() > 0 {
		start := time.Now()
		if e.fail(e.spool.Sync()); e.failure == nil {
			e.fail(e.journal.Commit())
		}
		e.syncTimes.observe(time.Since(start))
	}
	if e.failure == nil {
		for _, effect := range e.effects {
			effect()
		}
	}
	if e.transition && e.failure == nil {
		e.instructKeys()
		close(*e.changed.Swap(new(make(chan struct{}))))
	}
	for _, r := range e.waiting {
		if e.failure != nil {
			r.err = protocol.Errorf(protocol.CodeInternal, "the bridge is stopping: %v", e.failure)
		}
		close(r.done)
	}
	clear(e.effects)
	clear(e.waiting)
	e.effects, e.waiting, e.transition = e.effects[:0], e.waiting[:0], false
	return e.failure
}

// afterCommit runs effect once the cycle is synced. The state is then exactly what is on disk, and the
// effect must leave it so.
func (e *Engine) afterCommit(effect func()) { e.effects = append(e.effects, effect) }

// fail stops the engine for a fault that leaves the state ahead of the disk. A restart recovers.
func (e *Engine) fail(err error) {
	if err != nil && e.failure == nil {
		e.failure = fmt.Errorf("the journal failed: %w", err)
	}
}

// do runs fn on the engine's goroutine, unless the caller is fenced, and returns once all that fn recorded is synced.
func (e *Engine) do(ctx context.Context, fn func() error) error {
	r := &request{done: make(chan struct{})}
	r.run = func() error {
		if err := e.checkCaller(ctx); err != nil {
			return err
		}
		return fn()
	}
	select {
	case e.requests <- r:
		<-r.done
		return r.err
	case <-e.done:
		return protocol.Errorf(protocol.CodeUnavailable, "the bridge is shutting down")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// change is do for a call that answers with the state that it led to.
func (e *Engine) change(ctx context.Context, fn func() error) (view protocol.State, err error) {
	err = e.do(ctx, func() error {
		e.afterCommit(func() { view = e.view() })
		return fn()
	})
	return view, err
}
