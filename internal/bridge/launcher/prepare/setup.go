package prepare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

func (p *preparation) setUp(ctx context.Context, steps []podspec.Step) error {
	// A step that is taken out and later put back has changed.
	maps.DeleteFunc(p.agent.notes.Steps, func(name, _ string) bool {
		return !slices.ContainsFunc(steps, func(s podspec.Step) bool { return s.Name == name && s.When == podspec.OnChange })
	})
	if err := p.agent.saveNotes(); err != nil {
		return &Failure{Stage: link.StageSetup, Err: err}
	}
	for _, step := range steps {
		var err error
		switch step.When {
		case podspec.Always, "":
			err = p.runStep(ctx, step)
		case podspec.OnChange:
			err = p.runStepIfChanged(ctx, step)
		default:
			err = fmt.Errorf("when is %q; it must be %s or %s", step.When, podspec.Always, podspec.OnChange)
		}
		if err != nil {
			return &Failure{Stage: link.StageSetup, Step: step.Name, Err: err}
		}
	}
	return nil
}

func (p *preparation) runStepIfChanged(ctx context.Context, step podspec.Step) error {
	// No argument can hold a NUL, so different commands never join to the same text.
	fingerprint := file{content: []byte(strings.Join(step.Command, "\x00"))}.fingerprint()
	done := p.agent.notes.Steps
	if done[step.Name] == fingerprint {
		return nil
	}
	// A run that fails halfway may undo the earlier command's work, so going back to that must run it again.
	delete(done, step.Name)
	if err := p.agent.saveNotes(); err != nil {
		return err
	}
	if err := p.runStep(ctx, step); err != nil {
		return err
	}
	// The note must not outlive the step's files in a power cut. The workspace may be a volume of its own.
	if err := errors.Join(p.flush("."), p.flush(p.agent.root.Name())); err != nil {
		return err
	}
	done[step.Name] = fingerprint
	return p.agent.saveNotes()
}

func (p *preparation) runStep(ctx context.Context, step podspec.Step) error {
	if len(step.Command) == 0 {
		return errors.New("the step has no command")
	}
	if err := p.redirectStep(step); err != nil {
		return fmt.Errorf("point the step at the proxy for its keys: %w", err)
	}
	if step.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, step.Timeout, fmt.Errorf("timed out after %s", step.Timeout))
		defer cancel()
	}
	p.runner.Begin(step.Name)
	return p.runner.Run(ctx, step.Command, KeysEnvironment(p.pi.Env))
}
