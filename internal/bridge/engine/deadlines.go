package engine

import (
	"cmp"
	"time"
)

// Deadlines bound what could otherwise wait for ever. A zero field takes its default.
type Deadlines struct {
	// ModelSilenceTimeout is how long a model call may make no progress.
	ModelSilenceTimeout time.Duration
	// DialogTimeout is how long a dialog outside any turn stays open.
	DialogTimeout time.Duration
	// BackgroundTimeout is how long jobs keep a session from being idle once its other work has ended.
	BackgroundTimeout time.Duration
	// ContainerExitWait is how long the manager has to say how Pi's container ended.
	ContainerExitWait time.Duration
}

// WithDefaults fills in the fields that are zero.
func (d Deadlines) WithDefaults() Deadlines {
	return Deadlines{
		ModelSilenceTimeout: cmp.Or(d.ModelSilenceTimeout, 10*time.Minute),
		DialogTimeout:       cmp.Or(d.DialogTimeout, time.Hour),
		BackgroundTimeout:   cmp.Or(d.BackgroundTimeout, 12*time.Hour),
		ContainerExitWait:   cmp.Or(d.ContainerExitWait, 10*time.Second),
	}
}
