//go:build linux && mounts

package chaos

import (
	"os"
	"testing"
	"time"

	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestThePromisesHoldOnAVolumeThatFills(t *testing.T) {
	if bt.RerunInNamespace(t) {
		return
	}
	smallVolume := func(t *testing.T) string {
		volume := t.TempDir()
		bt.MountVolume(t, volume, "48m")
		return volume
	}
	runRounds(t, smallVolume, append([]fault{{"disk filled", (*round).fillDisk}}, processFaults...))
}

func (r *round) fillDisk() {
	ballast := bt.FillVolume(r.t, r.bridge.Dir)
	if r.random.IntN(2) == 0 {
		r.restartBridge()
	}
	// Nothing is waited for: how long the disk stays full is part of the fault.
	time.Sleep(time.Duration(r.random.IntN(200)) * time.Millisecond)
	bt.Must(r.t, os.Remove(ballast))
}
