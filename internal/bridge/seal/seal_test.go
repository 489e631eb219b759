package seal

import (
	"errors"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

func TestASealNamesEachFileThatChangedOrWent(t *testing.T) {
	fsys := disk.OS(t.TempDir())
	err := errors.Join(fsys.MkdirAll("journal"),
		disk.WriteFile(fsys, "journal/1", []byte("a")), disk.WriteFile(fsys, "turns", []byte("b")), disk.WriteFile(fsys, "kept", []byte("c")),
		Write(fsys), Verify(fsys),
		disk.WriteFile(fsys, "journal/1", []byte("A")), fsys.Remove("turns"))
	if err != nil {
		t.Fatal(err)
	}
	err = Verify(fsys)
	if err == nil || !strings.Contains(err.Error(), "journal/1") || !strings.Contains(err.Error(), "turns") || strings.Contains(err.Error(), "kept") {
		t.Errorf("Verify gave %v", err)
	}
}

func TestASealThatWasSeenSurvivesAPowerCut(t *testing.T) {
	seen := 0
	for seed := range uint64(20) {
		for step := 1; step <= 10; step++ {
			fsys := faultfs.New(seed)
			fsys.CrashAt(step)
			written := Write(fsys) == nil
			fsys = fsys.Restart()
			if exists, err := Exists(fsys); err != nil {
				t.Fatal(err)
			} else if !exists {
				continue
			}
			if !written {
				seen++
			}
			if err := Verify(fsys.PowerCycle()); err != nil {
				t.Fatalf("seed %d, killed at step %d: %v", seed, step, err)
			}
		}
	}
	if seen == 0 {
		t.Error("no kill fell between the seal's rename and its sync")
	}
}

func TestAPowerCutAtEachStepLeavesAWholeSealOrNone(t *testing.T) {
	for seed := range uint64(20) {
		for step, written := 1, false; !written; step++ {
			fsys := faultfs.New(seed)
			if err := disk.WriteFile(fsys, "turns", []byte("a")); err != nil {
				t.Fatal(err)
			}
			fsys.CrashAt(step)
			written = Write(fsys) == nil
			fsys = fsys.PowerCycle()
			exists, err := Exists(fsys)
			if err == nil && !exists && !written {
				err = Write(fsys)
			}
			if err = errors.Join(err, Verify(fsys)); err != nil {
				t.Fatalf("seed %d, cut at step %d: %v", seed, step, err)
			}
		}
	}
}
