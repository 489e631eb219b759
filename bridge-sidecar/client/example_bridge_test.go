package client_test

import (
	"log"
	"os"
	"slices"

	"github.com/pi-operator/pi-operator/test/bridgetest"
)

// runBridge gives an example a real bridge, with the stand-in for Pi.
func runBridge() (dir string, stop func()) {
	t := new(exampleT)
	return bridgetest.Start(t, bridgetest.Options{StandIn: true}).Dir, t.cleanUp
}

// exampleT stands in for the *testing.T that an example lacks.
type exampleT struct {
	cleanups []func()
}

func (*exampleT) Helper()                         {}
func (*exampleT) Failed() bool                    { return false }
func (*exampleT) Logf(format string, args ...any) { log.Printf(format, args...) }
func (t *exampleT) Cleanup(f func())              { t.cleanups = append(t.cleanups, f) }

func (t *exampleT) Errorf(format string, args ...any) { t.Fatalf(format, args...) }

func (t *exampleT) Fatalf(format string, args ...any) {
	t.cleanUp()
	log.Fatalf(format, args...)
}

func (t *exampleT) TempDir() string {
	dir, err := os.MkdirTemp("", "example")
	bridgetest.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (t *exampleT) cleanUp() {
	cleanups := t.cleanups
	t.cleanups = nil
	for _, f := range slices.Backward(cleanups) {
		f()
	}
}
