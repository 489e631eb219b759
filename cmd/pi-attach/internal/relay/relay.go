// Package relay speaks Pi's protocol to a daemon, and the attach protocol to a bridge.
//
// One goroutine owns all state. It takes the daemon's commands (commands.go) and the bridge's records
// (records.go), and others report to it.
package relay

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
)

// Daemons send SIGKILL a second after they ask Pi to end.
const (
	drainTime = 500 * time.Millisecond
	exitTime  = 800 * time.Millisecond
)

// errQuit ends the relay without a fault.
var errQuit = errors.New("an extension has ended Pi")

const tickInterval = 50 * time.Millisecond

// Options is what a relay works with.
type Options struct {
	Config  *config.Config
	Backend Backend
	Index   handles.Index
	Target  handles.Target
	In      io.Reader
	Out     io.Writer
	Log     *log.Logger
}

type relay struct {
	Options
	view view
	// ctx ends with the relay, and with it the workers.
	ctx     context.Context
	workers sync.WaitGroup
	reports chan func()
	failure error
	// lingering tells Run that the loop is not stuck, but waits for a new Pi's answers.
	lingering chan struct{}

	// attached is nil until there is a bridge. opening is set while one is being attached, and switching if that is not Target's.
	attached           *attachment
	opening, switching bool
	// blank is set if no bridge can be at work on Target, and unnamed if no other process can know of it.
	blank, unnamed bool
	// obstacle is why commands wait.
	obstacle string

	queue       []*command
	queuedBytes int
	arrivals    uint64
}

// Run relays until the input or ctx ends or Pi quits, which gives nil, or until the session is lost to it. It
// returns within a second of that even if the daemon has stopped reading, and the process must then exit.
func Run(ctx context.Context, options Options) error {
	life, stop := context.WithCancel(ctx)
	defer stop()
	r := &relay{Options: options, ctx: life, reports: make(chan func()), lingering: make(chan struct{}, 1), obstacle: "the session is starting"}
	r.view.out = bufio.NewWriterSize(options.Out, pipeBytes)

	in := &intake{commands: make(chan *command, maxQueuedCommands), limit: maxQueuedBytes}
	ended := make(chan struct{})
	// Nothing can interrupt a read of stdin, so this goroutine ends with the process.
	go func() {
		in.read(options.In)
		close(ended)
	}()
	done := make(chan error, 1)
	go func() {
		r.start()
		r.loop(in)
		_ = r.view.out.Flush() // The daemon may be gone.
		stop()
		if r.attached != nil {
			r.leave(r.attached, r.Config.AbortOnClose)
		}
		r.workers.Wait()
		if errors.Is(r.failure, errQuit) {
			r.failure = nil
		}
		done <- r.failure
	}()

	select {
	case err := <-done:
		return err
	case <-ended:
	case <-ctx.Done():
	}
	for {
		select {
		case err := <-done:
			return err
		case <-r.lingering:
		case <-time.After(exitTime):
			return nil
		}
	}
}

func (r *relay) start() {
	previewer, lazy := r.Backend.(Previewer)
	if lazy {
		r.Target, r.blank, r.failure = previewer.Name(r.ctx, r.Target)
	} else {
		r.blank = r.Target.Bridge == ""
		r.unnamed = r.Target.Handle == handles.Handle{}
	}
	if r.failure == nil && (!lazy || !r.blank) {
		r.open(r.Target, nil)
	}
}

func (r *relay) loop(in *intake) {
	commands := in.commands
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	var drained <-chan time.Time
	for r.failure == nil && (commands != nil || r.owesAnswers()) {
		var arrivals <-chan arrival
		if r.attached != nil {
			arrivals = r.attached.arrivals
		}
		var tick <-chan time.Time
		if len(r.queue) > 0 || r.attached != nil && r.attached.waitsOnTime() {
			tick = ticker.C
		}
		select {
		case next := <-arrivals:
			r.handleArrival(next)
			for n := len(arrivals); n > 0 && r.failure == nil; n-- {
				r.handleArrival(<-arrivals)
			}
		case c, more := <-commands:
			if more {
				in.taken(c)
				r.handleCommand(c)
			} else {
				commands, drained = nil, time.After(drainTime)
			}
		case report := <-r.reports:
			report()
		case <-tick:
		case <-drained:
			if !r.mayLinger(time.Now()) {
				r.refuseWaiting("stdin ended before Pi answered")
				return
			}
			drained = time.After(drainTime)
		case <-r.ctx.Done():
			return
		}
		r.advance(time.Now())
		if r.flush() != nil {
			return
		}
	}
}

// mayLinger lets a script that pipes reads into a new Pi have their answers, as it would from Pi. For any other
// conversation a late attachment could fence the daemon's successor.
func (r *relay) mayLinger(now time.Time) bool {
	a, waiting := r.attached, r.queue
	if a != nil {
		waiting = slices.AppendSeq(slices.Clone(waiting), maps.Values(a.sent))
	}
	hopeless := func(c *command) bool { return !c.kind.IsRead() || now.Sub(c.arrived) > r.Config.StartTimeout.Duration }
	if !r.unnamed || r.switching || a != nil && a.used || slices.ContainsFunc(waiting, hopeless) {
		return false
	}
	select {
	case r.lingering <- struct{}{}:
	default:
	}
	return true
}

func (r *relay) owesAnswers() bool {
	return len(r.queue) > 0 || r.attached != nil && (len(r.attached.sent) > 0 || r.attached.unaccepted > 0)
}

// flush acknowledges only what the daemon has been given. It waits for more while records are at hand.
func (r *relay) flush() error {
	a := r.attached
	if a != nil && len(a.arrivals) > 0 && r.view.out.Buffered() < pipeBytes/2 {
		return nil
	}
	if err := r.view.out.Flush(); err != nil {
		return err
	}
	if a != nil && a.shown != nil {
		_ = a.session.Ack(a.shown) // A refused ack costs only disk space, and a fence arrives by itself.
		a.shown = nil
	}
	return nil
}

// runOffLoop runs work beside the loop, and then what it returns in the loop.
func (r *relay) runOffLoop(work func() (report func())) {
	r.workers.Go(func() { r.report(work()) })
}

// report gives false if the relay has ended.
func (r *relay) report(report func()) bool {
	select {
	case r.reports <- report:
		return true
	case <-r.ctx.Done():
		return false
	}
}

// leave closes an attachment, even after the relay has ended.
func (r *relay) leave(a *attachment, abort bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), exitTime)
	defer cancel()
	a.close(ctx, abort)
}
