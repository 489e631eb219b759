package faults

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		bt.Must(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600)))
	}
}

func bundleOf(t *testing.T, source *bt.Bridge) []byte {
	t.Helper()
	body, err := source.Manager.Fork(bt.Context(t), managerclient.ForkQuery{Workspace: true})
	bt.Must(t, err)
	defer body.Close()
	data, err := io.ReadAll(body)
	bt.Must(t, err)
	return data
}

// killMidSeed returns a source, and a fork that was killed after it was sent "repo/index.lock".
func killMidSeed(t *testing.T) (source, fork *bt.Bridge) {
	t.Helper()
	source = startPod(t)
	writeFiles(t, source.Workspace, map[string]string{"repo/index.lock": "", "repo/main.go": "copied", "z": strings.Repeat("z", 256<<10)})
	data := bundleOf(t, source)
	bt.Must(t, errors.Join(os.Remove(filepath.Join(source.Workspace, "repo/index.lock")), os.Remove(filepath.Join(source.Workspace, "z"))))

	fork = bt.New(t, bt.Options{StandIn: true, Pod: true, Flags: []string{"--await-seed"}})
	fork.Start()
	rest, stall := io.Pipe()
	sent, ctx := make(chan error, 1), bt.Context(t)
	go func() {
		sent <- errorOf(fork.Manager.SeedFrom(ctx, protocol.ForkOrigin{}, io.MultiReader(bytes.NewReader(data[:len(data)/2]), rest)))
	}()
	bt.Eventually(t, "the last file to be begun", func() bool {
		return errors.Is(fs.WalkDir(os.DirFS(fork.Workspace), ".", func(name string, _ fs.DirEntry, _ error) error {
			if filepath.Base(name) == "z" {
				return fs.ErrExist
			}
			return nil
		}), fs.ErrExist)
	})
	fork.KillAll()
	bt.Must(t, stall.Close())
	bt.Equal(t, "the seed failed", <-sent != nil, true)
	return source, fork
}

func TestASeedAfterACrashKeepsNothingOfTheFirst(t *testing.T) {
	t.Parallel()
	source, fork := killMidSeed(t)
	fork.Start()
	bt.Must(t, errorOf(fork.Manager.SeedFrom(bt.Context(t), protocol.ForkOrigin{}, bytes.NewReader(bundleOf(t, source)))))
	bt.Equal(t, "the workspace", contents(t, fork.Workspace), map[string]string{"repo/main.go": "copied"})
}

func TestAForksVolumeSaysWhereItCameFromAndTakesNoOtherHistory(t *testing.T) {
	t.Parallel()
	source := startPod(t)
	bt.Succeeded(t, source.Writer().Run("hello"))
	bt.Equal(t, "the origin of a session that is no fork", source.State().History.ForkedFrom, nil)
	writeFiles(t, source.Workspace, map[string]string{"web/app.js": "copied"})
	fork := bt.New(t, bt.Options{StandIn: true, Pod: true, Flags: []string{"--await-seed", "--workspace-mount", "web/node_modules"}})
	writeFiles(t, fork.Workspace, map[string]string{"web/node_modules/left": "mounted"})
	fork.Start()
	origin := protocol.ForkOrigin{Session: "review", BridgeID: source.State().Bridge.ID, Workspace: true}
	bt.Must(t, errorOf(fork.Manager.SeedFrom(bt.Context(t), origin, bytes.NewReader(bundleOf(t, source)))))
	bt.Equal(t, "the workspace", contents(t, fork.Workspace), map[string]string{"web/app.js": "copied", "web/node_modules/left": "mounted"})
	bt.Succeeded(t, fork.Writer().Run("in the fork"))

	fork.KillAll()
	fork.PodID += "+"
	fork.Start()
	_, err := fork.Manager.SeedFrom(bt.Context(t), protocol.ForkOrigin{Session: "other"}, bytes.NewReader(bundleOf(t, source)))
	bt.Refusal(t, err, protocol.CodeNotEmpty)
	origin.Turn = 1
	bt.Equal(t, "the origin", fork.State().History.ForkedFrom, &origin)
}

func TestASessionThatAdoptsTheVolumeOfAnUnfinishedForkFindsNoneOfItsFiles(t *testing.T) {
	t.Parallel()
	_, fork := killMidSeed(t)
	writeFiles(t, fork.Workspace, map[string]string{"mine": "kept"})
	fork.Flags = nil
	fork.Start()
	fork.AwaitPi()
	bt.Equal(t, "the workspace", contents(t, fork.Workspace), map[string]string{"mine": "kept"})
}
