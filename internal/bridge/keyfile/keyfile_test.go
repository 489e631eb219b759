package keyfile

import (
	"fmt"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

func TestFormatVersion1StillKnowsItsKeys(t *testing.T) {
	for key, want := range map[protocol.Key]bool{"first": true, "second": true, "uncounted": false, "other": false} {
		if got, err := Contains(disk.OS("testdata/v1"), 2, Hash(key)); got != want || err != nil {
			t.Errorf("%q: got %t, %v", key, got, err)
		}
	}
}

func TestNoPowerCutTakesAwayAKeyThatCounts(t *testing.T) {
	hashOf := func(n int64) uint64 { return Hash(protocol.Key(fmt.Sprint("key ", n))) }
	for seed := range uint64(20) {
		for step, crashed := 1, true; crashed; step++ {
			fsys, count := faultfs.New(seed), int64(0)
			fsys.CrashAt(step)
			for count < 6 && Append(fsys, count, []uint64{hashOf(count), hashOf(count + 1)}) == nil {
				count += 2
			}
			crashed, fsys = fsys.Crashed(), fsys.PowerCycle()
			if err := Append(fsys, count, []uint64{hashOf(count)}); err != nil {
				t.Fatal(err)
			}
			for n := range count + 2 {
				if got, err := Contains(fsys, count+1, hashOf(n)); got != (n <= count) || err != nil {
					t.Fatalf("seed %d, step %d, key %d of %d: got %t, %v", seed, step, n, count+1, got, err)
				}
			}
		}
	}
}
