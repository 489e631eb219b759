package faults

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// eachFile visits all below some folders of the volume.
func eachFile(t *testing.T, b *bt.Bridge, folders []string, visit func(path string, mode fs.FileMode)) {
	t.Helper()
	for _, folder := range folders {
		bt.Must(t, filepath.Walk(filepath.Join(b.Dir, folder), func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				visit(path, info.Mode().Perm())
			}
			return err
		}))
	}
}

func TestAnyUserOfTheGroupCanUseAPodsFiles(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	w := b.Writer()
	w.Send(&protocol.Launch{Files: []protocol.LaunchFile{{Path: "skills/a.md", Content: []byte("a")}}})
	b.AwaitPiAfter(1)
	w.Run("one")
	b.Stop()
	groupIsAsOwner := func(path string, mode fs.FileMode) {
		if mode>>3&0o7 != mode>>6 {
			t.Errorf("%s has the mode %v", path, mode)
		}
	}
	eachFile(t, b, []string{"bridge", "launch", "reserve", "home", "sessions/.launcher.lock"}, groupIsAsOwner)

	// As an earlier release left them.
	own := []string{"bridge", "launch"}
	eachFile(t, b, own, func(path string, mode fs.FileMode) { bt.Must(t, os.Chmod(path, mode&0o700)) })
	b.StartBridge()
	b.Stop()
	eachFile(t, b, own, groupIsAsOwner)
}

func TestALocalBridgesFilesArePrivate(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.Writer().Run("one")
	b.Stop()
	eachFile(t, b, []string{"bridge"}, func(path string, mode fs.FileMode) {
		if mode&0o077 != 0 && filepath.Base(path) != "lock" {
			t.Errorf("%s has the mode %v", path, mode)
		}
	})
}
