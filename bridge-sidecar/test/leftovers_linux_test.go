package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/mockmodel"
)

// spawner starts a helper that waits on its stdin, as an MCP server does, and with /delegate a detached child Pi.
const spawner = `import { spawn } from "node:child_process";
export default function (pi) {
	pi.on("agent_start", () => { spawn("cat", [], { detached: true }); });
	pi.registerCommand("delegate", { handler: async () => {
		const args = [process.argv[1], "--no-session", "--model", process.env.MODEL, "-p", "gate child 1"];
		spawn(process.execPath, args, { detached: true, stdio: "ignore" }).unref();
	} });
}`

func TestWhatToolsAndExtensionsLeaveWorkingIsListedAndHelpersAreNot(t *testing.T) {
	t.Parallel()
	b := bt.New(t, bt.Options{})
	extension := filepath.Join(t.TempDir(), "spawner.js")
	bt.Must(t, os.WriteFile(extension, []byte(spawner), 0o600))
	b.PiArgs, b.Env = []string{"--extension", extension}, []string{"MODEL=" + mockmodel.Name}
	b.Start()
	writer := b.Writer()
	isIdle := func(s *protocol.State) bool { return len(s.Background) == 0 && !s.IdleSince.IsZero() }

	bt.Succeeded(t, writer.Run("bash true"))
	bt.Equal(t, "the jobs beside a helper", len(b.State().Background), 0)

	bt.Succeeded(t, writer.Run("bash sh -c 'until [ -e done ]; do sleep 0.1; done' >/dev/null 2>&1 &"))
	jobs := b.State().Background
	bt.Equal(t, "the number of jobs", len(jobs), 1)
	bt.Mentions(t, jobs[0].Command, "until [ -e done ]")
	bt.Must(t, os.WriteFile(filepath.Join(b.Workspace, "done"), nil, 0o600))
	b.AwaitState("the job has ended", func(s *protocol.State) bool { return len(s.Background) == 0 })

	writer.Call(client.Prompt("/delegate"))
	bt.Equal(t, "the number of jobs", len(b.State().Background), 1)
	b.AwaitGate("child")
	writer.Detach()
	bt.Equal(t, "whether the session is idle", isIdle(b.State()), false)
	b.Model.Release("child")
	b.AwaitState("the session is idle", isIdle)
}

func TestGitWorksAfterAnAbortDuringACommit(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	writer := b.Writer()
	writer.Prompt(`bash git init -q; git config user.name test; git config user.email test@example.com
		echo 1 >file; git add file; git commit -qm first; echo 2 >file; GIT_EDITOR='touch editing; sleep 60; :' git commit -a`)
	bt.Eventually(t, "git holds its lock", func() bool {
		_, err := os.Stat(filepath.Join(b.Workspace, "editing"))
		return err == nil
	})
	writer.Send(bt.Command(`{"type":"abort"}`))
	bt.Equal(t, "the outcome", writer.AwaitTurn().Outcome, protocol.OutcomeAborted)
	bt.Equal(t, "the jobs", len(b.State().Background), 0)
	result := writer.Call(bt.Command(`{"type":"bash","command":"git add file && echo added"}`))
	bt.Equal(t, "the output", result.Get("data.output").Str, "added\n")
}
