//go:build linux

package measure

import (
	"log"
	"os"

	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// Run is one round, or a whole group. It stands in for a test, so that the tests' harness can start the
// processes and end them afterwards.
type Run struct {
	*figures
	// Group outlives the round, for what is too costly to set up each time.
	Group    *Run
	cleanups []func()
	failed   bool
}

var _ bt.T = (*Run)(nil)

// Finish ends all that has been started so far.
func (r *Run) Finish() {
	for len(r.cleanups) > 0 {
		last := len(r.cleanups) - 1
		cleanup := r.cleanups[last]
		r.cleanups = r.cleanups[:last]
		cleanup()
	}
}

func (r *Run) Helper()                           {}
func (r *Run) Failed() bool                      { return r.failed }
func (r *Run) Cleanup(cleanup func())            { r.cleanups = append(r.cleanups, cleanup) }
func (r *Run) Logf(format string, args ...any)   { log.Printf(format, args...) }
func (r *Run) Errorf(format string, args ...any) { r.Fatalf(format, args...) }

func (r *Run) Fatalf(format string, args ...any) {
	log.Printf(format, args...)
	r.failed = true
	if r.Finish(); r.Group != nil {
		r.Group.Finish()
	}
	os.Exit(1)
}

func (r *Run) TempDir() string {
	dir, err := os.MkdirTemp("", "bench")
	bt.Must(r, err)
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Must returns value, or ends the run: Must(f())(r).
func Must[T any](value T, err error) func(*Run) T {
	return func(r *Run) T {
		bt.Must(r, err)
		return value
	}
}
