package test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestAForksVolumeThatNamesNoSourceStillSaysWhichTurnItInherited(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]*protocol.ForkOrigin{"branch": {Turn: 2}, "review": nil} {
		c := newChat(t, bridgetest.Options{Pod: true, Flags: []string{"--await-seed", "--state", string(protocol.LifecycleClosed)}})
		c.ok(os.MkdirAll(c.Dir, 0o700))
		c.ok(exec.Command("tar", "--no-same-owner", "-xzf", "../../test/e2e/testdata/stored/v1/"+name+".tar.gz", "-C", c.Dir).Run())
		c.Start()
		state := c.State()
		bridgetest.Equal(t, "whether it awaits a seed", state.AwaitingSeed, false)
		bridgetest.Equal(t, "the origin of "+name, state.History.ForkedFrom, want)
	}
}
