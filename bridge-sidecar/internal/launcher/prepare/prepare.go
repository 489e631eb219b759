// Package prepare readies the volume before each start of Pi: configuration, then the clone, then setup steps.
// It can be killed at any point and run again.
package prepare

import (
	"context"
	"errors"
	"fmt"

	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/link"
	"github.com/pi-operator/pi-operator/bridge-sidecar/podspec"
)

// Runner runs the commands of a preparation.
type Runner interface {
	// Begin announces a step that may take a while.
	Begin(step string)
	// Run runs a command with env added to its environment and its output in the log. It fails if the
	// command does, and ends the command when ctx ends.
	Run(ctx context.Context, args, env []string) error
}

// Failure is an error together with where it happened.
type Failure struct {
	// Stage is one of link's Stage constants.
	Stage string
	Step  string
	Err   error
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

// Run does what spec says. Its error is a *Failure.
func Run(ctx context.Context, spec podspec.Prepare, runner Runner) error {
	return run(ctx, spec, runner, syncFileSystem)
}

type preparation struct {
	runner Runner
	agent  *agentDir
	// flush makes all that a command has written under a directory durable.
	flush func(dir string) error
}

func run(ctx context.Context, spec podspec.Prepare, runner Runner, flush func(string) error) error {
	if spec.AgentDir == "" {
		if len(spec.ConfigDirs) == 0 && spec.Git == nil && len(spec.Setup) == 0 {
			return nil
		}
		return &Failure{Stage: link.StageConfig, Err: errors.New(podspec.EnvPrepare + " names no agentDir")}
	}
	agent, err := openAgentDir(spec.AgentDir)
	if err != nil {
		return &Failure{Stage: link.StageConfig, Err: fmt.Errorf("open Pi's agent directory: %w", err)}
	}
	defer agent.close()
	p := &preparation{runner: runner, agent: agent, flush: flush}

	if err := agent.configure(spec.ConfigDirs); err != nil {
		return &Failure{Stage: link.StageConfig, Err: err}
	}
	if spec.Git != nil {
		if err := p.clone(ctx, *spec.Git); err != nil {
			return &Failure{Stage: link.StageWorkspace, Step: cloneStep, Err: err}
		}
	}
	return p.setUp(ctx, spec.Setup)
}
