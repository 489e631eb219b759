package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/launcher/prepare"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

const (
	// maxAnswer bounds what is kept of a command's output.
	maxAnswer     = 16 << 20
	answerTimeout = 5 * time.Second
)

var errStopped = errors.New("stopped before Pi started")

// process is the answer to one Start: the preparation, then Pi, then the end of all that they left behind.
type process struct {
	*host
	start  link.Start
	out    *outbox
	in     *inbox
	stderr *logPump

	spawned atomic.Bool
	dead    chan struct{} // closed once nothing of it runs, though its output may still be draining

	// stopping ends when SIGTERM is due, and killDue when SIGKILL is.
	stopping, killDue context.Context
	beginStop         context.CancelCauseFunc
	forceStop         context.CancelFunc
}

func newProcess(h *host, start link.Start, out *outbox) *process {
	p := &process{host: h, start: start, out: out, in: &inbox{arrived: newSignal()}, dead: make(chan struct{})}
	p.stopping, p.beginStop = context.WithCancelCause(context.Background())
	p.killDue, p.forceStop = context.WithCancel(context.Background())
	return p
}

// stop ends the process within grace, or by an earlier stop's deadline if that comes first.
func (p *process) stop(cause error, grace time.Duration) {
	p.beginStop(cause)
	time.AfterFunc(grace, p.forceStop)
}

func (p *process) run() {
	exit, err := p.prepareAndRun(p.stopping)
	if err != nil {
		p.reap()
		exit = failedExit(err)
	}
	p.in.close()
	exit.Step = printableTail(exit.Step, link.MaxName)
	exit.Detail = printableTail(exit.Detail, link.MaxDetail)
	p.out.finish(exit)
	attrs := []any{"process", p.start.Process, "code", exit.Code, "signal", exit.Signal, "outOfMemory", exit.OutOfMemory}
	if err != nil {
		p.log.Warn("Pi did not start", append(attrs, "stage", exit.Stage, "step", exit.Step, "error", err)...)
	} else {
		p.log.Info("Pi exited", attrs...)
	}
}

// prepareAndRun returns an error if Pi never ran.
func (p *process) prepareAndRun(ctx context.Context) (_ link.Exited, err error) {
	if p.stderr, err = startLogPump(); err != nil {
		return link.Exited{}, err
	}
	defer p.stderr.close()
	if p.preparation.Git != nil || len(p.preparation.Setup) > 0 {
		p.awaitKeys(ctx)
	}
	omissions, err := p.prepare(ctx)
	if err != nil {
		return link.Exited{}, err
	}
	// A setup step may have installed Pi, so its version is known only now.
	version, err := p.checkVersion(ctx)
	if err != nil {
		return link.Exited{}, &prepare.Failure{Stage: link.StageVersion, Err: err}
	}
	p.restoreCompiled(version)
	if ctx.Err() != nil {
		return link.Exited{}, context.Cause(ctx)
	}
	return p.runPi(ctx, link.Started{Process: p.start.Process, Version: version, Omissions: omissions})
}

func (p *process) prepare(ctx context.Context) ([]link.Omission, error) {
	dir, err := syscall.Getwd()
	if err != nil {
		return nil, fmt.Errorf("find Pi's working directory: %w", err)
	}
	program := programWords(p.command)
	args := piargs.Parse(slices.Concat(p.command[len(program):], p.start.Args))
	pi := prepare.Pi{Program: program, Args: args, Env: mergeEnv(p.env, p.start.Env), Dir: dir}
	omissions, err := prepare.Run(ctx, p.preparation, pi, p)
	for _, omission := range omissions {
		p.log.Warn(omission.Message, "reason", omission.Reason)
	}
	return omissions, err
}

// Begin implements prepare.Runner.
func (p *process) Begin(step string) {
	p.log.Info("Preparing", "process", p.start.Process, "step", step)
	p.out.report(link.Preparing{Process: p.start.Process, Step: printableTail(step, link.MaxName)})
}

// Run implements prepare.Runner.
func (p *process) Run(ctx context.Context, args, env []string) error {
	return p.runTool(ctx, args, env, p.stderr.pipe.w)
}

// Output implements prepare.Runner.
func (p *process) Output(ctx context.Context, args, env []string) (string, error) {
	answer, err := openPipe()
	if err != nil {
		return "", err
	}
	defer answer.close()
	read := make(chan []byte)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(answer.r, maxAnswer))
		_, _ = io.Copy(io.Discard, answer.r)
		read <- text
	}()
	err = p.runTool(ctx, args, env, answer.w)
	_ = answer.w.Close()
	// Something that the command left running may hold the pipe open.
	_ = answer.r.SetReadDeadline(time.Now().Add(answerTimeout))
	return string(<-read), err
}

func (p *process) runPi(ctx context.Context, started link.Started) (link.Exited, error) {
	stdout, err := openStdoutPump(p.out)
	if err != nil {
		return link.Exited{}, err
	}
	defer stdout.close()
	stdin, piStdin, err := openStdin()
	if err != nil {
		return link.Exited{}, err
	}
	args, env := slices.Concat(p.command, p.start.Args), mergeEnv(p.env, p.start.Env)
	env = mergeEnv(env, prepare.KeysEnvironment(env))
	child, err := p.tree.Spawn(args, env, [3]*os.File{piStdin, stdout.w, p.stderr.pipe.w})
	_, _ = piStdin.Close(), stdout.w.Close()
	if err != nil {
		return link.Exited{}, errors.Join(err, stdin.Close())
	}
	p.spawned.Store(true)
	started.PID = child.PID
	started.ModelFlags, started.ThinkingFlags = rpc.ModelFlags(args[1:])
	p.out.report(started)

	over, endWatch := context.WithCancel(ctx)
	jobs := &jobWatch{process: p, child: child.PID, over: over, listed: newSignal()}
	var watching sync.WaitGroup
	watching.Go(jobs.run)
	stdout.beforeSending = jobs.beforeSending
	go stdout.run()
	written := make(chan uint64)
	go func() {
		p.awaitKeys(over)
		written <- p.in.feed(stdin)
	}()
	p.log.Info("Pi started", "process", p.start.Process, "pid", child.PID, "version", started.Version)

	end := p.await(ctx, child)
	endWatch()
	p.in.close()
	_ = stdin.Close()
	p.reap()
	exit := end.exited(link.StagePi)
	exit.Written = <-written
	exit.Detail = p.stderr.takeTail()
	if cause := context.Cause(ctx); errors.Is(cause, errBacklog) {
		exit.Detail = strings.TrimSpace(exit.Detail + "\n" + cause.Error())
	}
	stdout.drain()
	watching.Wait()
	return exit, nil
}

// reap kills whatever is left of the process.
func (p *process) reap() {
	if err := p.tree.Kill(); err != nil {
		p.log.Error("Could not end all that Pi left behind", "error", err)
	}
	close(p.dead)
}

// busy tells whether Pi is running or some of its output is unconfirmed.
func (p *process) busy() bool {
	return p.spawned.Load() && (!p.out.finished() || p.out.held() > 0)
}

func (e *childExit) exited(stage string) link.Exited {
	return link.Exited{Time: e.at, Stage: stage, Code: e.code, Signal: e.signal, OutOfMemory: e.outOfMemory}
}

// failedExit describes an error that kept Pi from running.
func failedExit(err error) link.Exited {
	end, failure := &childExit{at: time.Now(), code: -1}, &prepare.Failure{Stage: link.StageSpawn, Err: err}
	errors.As(err, &end)
	errors.As(err, &failure)
	exit := end.exited(failure.Stage)
	exit.Step = failure.Step
	exit.Detail = strings.TrimSpace(end.stderr + "\n" + failure.Err.Error())
	return exit
}
