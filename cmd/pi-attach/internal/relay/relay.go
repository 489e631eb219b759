// Package relay speaks Pi's protocol to a daemon, and the attach protocol to a bridge.
//
// One goroutine owns all state. It takes the daemon's commands (commands.go) and the bridge's records
// (records.go), and others report to it.
package relay

import (
	"bufio"
	"context"
	"io"
	"log"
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
	// ctx ends with the relay, and with it the helpers.
	ctx     context.Context
	helpers sync.WaitGroup
	reports chan func()
	failure error

	// bound is nil until a bridge is attached; opening is set while one is being, and switching if that is not Target's.
	bound              *attachment
	opening, switching bool
	// obstacle is why commands wait.
	obstacle string

	queue       []*command
	queuedBytes int
	arrivals    uint64
}

// Run relays until the input or ctx ends, which gives nil, or until the session is lost to it. It returns
// within a second of that even if the daemon has stopped reading, and the process must then exit.
func Run(ctx context.Context, options Options) error {
	life, stop := context.WithCancel(ctx)
	defer stop()
	r := &relay{Options: options, ctx: life, reports: make(chan func()), obstacle: "the session is starting"}
	r.view.out = bufio.NewWriterSize(options.Out, pipeBytes)

	in, ended := &intake{commands: make(chan *command, maxQueuedCommands), limit: maxQueuedBytes}, make(chan struct{})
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
		r.leave()
		r.helpers.Wait()
		done <- r.failure
	}()

	select {
	case err := <-done:
		return err
	case <-ended:
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(exitTime):
		return nil
	}
}

func (r *relay) start() {
	blank := false
	if previewer, ok := r.Backend.(Previewer); ok {
		r.Target, blank, r.failure = previewer.Name(r.ctx, r.Target)
	}
	if r.failure == nil && !blank {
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
		if r.bound != nil {
			arrivals = r.bound.arrivals
		}
		var tick <-chan time.Time
		if len(r.queue) > 0 || r.bound != nil && r.bound.waitsOnTime() {
			tick = ticker.C
		}
		select {
		case next := <-arrivals:
			r.arrive(next)
			for n := len(arrivals); n > 0 && r.failure == nil; n-- {
				r.arrive(<-arrivals)
			}
		case c, more := <-commands:
			if more {
				in.taken(c)
				r.take(c)
			} else {
				commands, drained = nil, time.After(drainTime)
			}
		case report := <-r.reports:
			report()
		case <-tick:
		case <-drained:
			return
		case <-r.ctx.Done():
			return
		}
		r.advance(time.Now())
		if r.flush() != nil {
			return
		}
	}
}

func (r *relay) owesAnswers() bool {
	return len(r.queue) > 0 || r.bound != nil && (len(r.bound.sent) > 0 || r.bound.unaccepted > 0)
}

// flush acknowledges only what the daemon has been given. It waits for more while records are at hand.
func (r *relay) flush() error {
	a := r.bound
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

// help runs work beside the loop, and then what it returns in the loop.
func (r *relay) help(work func() (report func())) {
	r.helpers.Go(func() { r.report(work()) })
}

func (r *relay) report(report func()) {
	select {
	case r.reports <- report:
	case <-r.ctx.Done():
	}
}

func (r *relay) leave() {
	if a := r.bound; a != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), exitTime)
		defer cancel()
		a.close(ctx, r.Config.AbortOnClose)
	}
}
