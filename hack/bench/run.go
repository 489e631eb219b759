//go:build linux

package main

import (
	"log"
	"os"
	"slices"

	bt "github.com/pi-operator/pi-operator/internal/bridgetest"
)

// run is one round, or a whole group. It stands in for a test, so that the tests' harness can start the
// processes and end them afterwards.
type run struct {
	*figures
	// group outlives the round, for what is too costly to set up each time.
	group    *run
	cleanups []func()
	failed   bool
}

var _ bt.T = (*run)(nil)

func (r *run) finish() {
	for len(r.cleanups) > 0 {
		last := len(r.cleanups) - 1
		cleanup := r.cleanups[last]
		r.cleanups = slices.Delete(r.cleanups, last, last+1)
		cleanup()
	}
}

func (r *run) Helper()                           {}
func (r *run) Failed() bool                      { return r.failed }
func (r *run) Cleanup(cleanup func())            { r.cleanups = append(r.cleanups, cleanup) }
func (r *run) Logf(format string, args ...any)   { log.Printf(format, args...) }
func (r *run) Errorf(format string, args ...any) { r.Fatalf(format, args...) }

func (r *run) Fatalf(format string, args ...any) {
	log.Printf(format, args...)
	r.failed = true
	if r.finish(); r.group != nil {
		r.group.finish()
	}
	os.Exit(1)
}

func (r *run) TempDir() string {
	dir, err := os.MkdirTemp("", "bench")
	bt.Must(r, err)
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// must returns value, or ends the run: must(f())(r).
func must[T any](value T, err error) func(*run) T {
	return func(r *run) T {
		bt.Must(r, err)
		return value
	}
}
