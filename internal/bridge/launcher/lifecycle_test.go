package launcher_test

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/launcher"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/podspec"
	"github.com/pi-operator/pi-operator/test/testenv"
)

func TestStartIsIgnoredWhilePiRunsAndForAnOldNumber(t *testing.T) {
	t.Parallel()
	b, _ := running(t, []string{"cat"})
	b.send(link.Start{Process: 2})
	b.send(link.Stop{Process: 1})
	equal(t, "the process that exited", expect[link.Exited](b).Process, 1)
	b.send(link.Start{Process: 1})
	b.send(link.Start{Process: 3})
	equal(t, "the next process", expect[link.Started](b).Process, 3)
}

func TestStopKillsOnTheEarliestDeadline(t *testing.T) {
	t.Parallel()
	b, _ := running(t, shell(`trap '' TERM; sleep 60 & echo $! >tool; wait`))
	tool := b.pidIn("tool")
	for _, grace := range []time.Duration{time.Hour, 20 * time.Millisecond, time.Hour} {
		b.send(link.Stop{Process: 1, Grace: grace})
	}
	exit := b.awaitExit()
	equal(t, "the signal", exit.Signal, "SIGKILL")
	equal(t, "out of memory", exit.OutOfMemory, false)
	equal(t, "whether the tool is alive", alive(tool), false)
}

func TestStopLetsAPiBehindAWrapperFinishSaving(t *testing.T) {
	t.Parallel()
	b, _ := running(t, shell(`sh -c 'trap "sleep 0.1; echo saved; exit" TERM; echo ready; while :; do sleep 0.05; done'; :`))
	b.awaitOutput("ready\n")
	b.send(link.Stop{Process: 1, Grace: patience})
	b.awaitExit()
	equal(t, "the output", string(b.output), "ready\nsaved\n")
}

func TestQuitStopsPiAndExitsCleanly(t *testing.T) {
	t.Parallel()
	b, l := running(t, []string{"cat"})
	b.send(link.Quit{})
	equal(t, "the signal", b.awaitExit().Signal, "SIGTERM")
	equal(t, "the launcher's status", l.exitCode(), 0)
}

func TestAfterSIGTERMPiRunsOnUntilQuit(t *testing.T) {
	t.Parallel()
	b, l := running(t, []string{"cat"}, "--grace=1h")
	l.signal(syscall.SIGTERM)
	expect[link.Terminating](b)
	equal(t, "Terminating in Hello", b.connect().Terminating, true)
	expect[link.Started](b)
	b.send(command(1, "still here\n"))
	b.awaitOutput("still here\n")
	b.send(link.Quit{})
	equal(t, "the launcher's status", l.exitCode(), 0)
}

func TestAfterSIGTERMPiIsStoppedWhenTheGraceIsOver(t *testing.T) {
	t.Parallel()
	b, l := running(t, []string{"cat"}, "--grace=20ms")
	l.signal(syscall.SIGTERM)
	expect[link.Terminating](b)
	equal(t, "the signal", b.awaitExit().Signal, "SIGTERM")
	equal(t, "the launcher's status", l.exitCode(), 0)
}

func TestAfterSIGTERMTheGraceEndsEarlyIfTheBridgeIsGone(t *testing.T) {
	t.Parallel()
	b, l := running(t, []string{"cat"}, "--grace=1h", "--unlinked-grace=20ms")
	l.signal(syscall.SIGTERM)
	expect[link.Terminating](b)
	b.send(command(1, "still here\n"))
	b.awaitOutput("still here\n")
	b.vanish()
	equal(t, "the launcher's status", l.exitCode(), 0)
	equal(t, "whether Pi is alive", alive(l.pi), false)
}

func TestSIGTERMEndsAnIdleLauncherAtOnce(t *testing.T) {
	t.Parallel()
	b, l := running(t, []string{"true"}, "--grace=1h")
	b.awaitExit()
	l.signal(syscall.SIGTERM)
	expect[link.Terminating](b)
	equal(t, "the launcher's status", l.exitCode(), 0)
}

func TestAnOrphanedLauncherStopsPiAndExits(t *testing.T) {
	t.Parallel()
	b, l := running(t, []string{"cat"}, "--orphan-timeout=1500ms")
	b.vanish()
	equal(t, "the launcher's status", l.exitCode(), 0)
	equal(t, "whether Pi is alive", alive(l.pi), false)
}

func TestASecondLauncherOnTheVolumeIsRefusedAndHarmsNothing(t *testing.T) {
	t.Parallel()
	b, _ := running(t, []string{"cat"})
	second := b.launch([]string{"cat"})
	equal(t, "the second launcher's status", second.exitCode(), launcher.ExitLocked)
	contains(t, "its log", second.logText(), "only one Pi may run on a volume")
	b.send(command(1, "still here\n"))
	b.awaitOutput("still here\n")
}

func TestStderrReachesTheLogHarmlessAndItsEndReachesTheBridge(t *testing.T) {
	t.Parallel()
	b, l := running(t, shell(`yes é | head -c 30000 >&2; printf 'a\033[2J\r\377b' >&2; exit 1`))
	const spelledOut = `a\x1b[2J\x0d\xffb`
	detail := b.awaitExit().Detail
	equal(t, "the detail, less the filler", strings.TrimLeft(detail, "é\n"), spelledOut)
	equal(t, "whether the detail is nearly as long as allowed", len(detail) > link.MaxDetail-4, true)
	contains(t, "the log", l.logText(), strings.Repeat("é\n", 100)+spelledOut+"\n")
}

func TestAClosedLogDoesNotDisturbPi(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	r, w, err := os.Pipe()
	check(t, err)
	defer w.Close()
	check(t, r.Close())
	cmd := b.launcherCommand(shell(`echo unread >&2; echo fine`))
	cmd.Stderr = w
	b.run(cmd)
	b.connect()
	b.start(link.Start{Process: 1})
	equal(t, "Pi's status", b.awaitExit().Code, 0)
}

func TestAMissingPiIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.launch([]string{b.path("pi")})
	b.connect()
	b.start(link.Start{Process: 1})
	exit := expect[link.Exited](b)
	equal(t, "the stage", exit.Stage, link.StageSpawn)
	contains(t, "the detail", exit.Detail, b.path("pi"))
	b.write("pi", "#!/bin/sh\n")
	b.start(link.Start{Process: 2})
	expect[link.Started](b)
}

func TestVersionComesFromThePackageOrElseFromAskingOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ manifest, answer, started, refused, asked string }{
		"package":         {manifest: `{"name":"@x/pi-coding-agent","version":"1.10.0"}`, started: "1.10.0"},
		"old package":     {manifest: `{"name":"@x/pi-coding-agent","version":"0.87.1"}`, refused: "0.87.1"},
		"foreign package": {manifest: `{"name":"other","version":"0.1.0"}`, answer: "1.3.0", started: "1.3.0", asked: "\n"},
		"old answer":      {answer: "1.2.9", refused: "1.2.9", asked: "\n"},
		"unreadable":      {answer: "nightly", asked: "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBridge(t)
			b.write("package/package.json", c.manifest)
			b.write("package/dist/bundle/cli", "#!/bin/sh\n[ \"$1\" != --version ] || { echo >>asked; echo "+c.answer+"; }\n")
			check(t, os.Symlink("package/dist/bundle/cli", b.path("pi")))
			b.launch([]string{b.path("pi"), "--mode", "rpc"})
			b.connect()
			for process := range uint64(2) {
				b.start(link.Start{Process: process + 1, MinVersion: "1.3.0"})
				if c.refused == "" {
					equal(t, "the version", expect[link.Started](b).Version, c.started)
					b.awaitExit()
					continue
				}
				exit := expect[link.Exited](b)
				equal(t, "the stage", exit.Stage, link.StageVersion)
				contains(t, "the detail", exit.Detail, "Pi "+c.refused+", and the oldest supported is 1.3.0")
			}
			equal(t, "the calls of --version", b.read("asked"), c.asked)
		})
	}
}

func TestRealPiAnswersThroughTheLauncher(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.prepared(podspec.Prepare{}, []string{testenv.Pi(t), "--mode", "rpc"})
	b.start(link.Start{Process: 1, Env: []string{"PI_OFFLINE=1"}, MinVersion: "1.3.0"})
	b.send(command(1, `{"type":"get_state"}`+"\n"))
	equal(t, "the version", expect[link.Started](b).Version, testenv.PiVersion())
	b.awaitOutput(`"sessionId"`)
	b.send(link.Stop{Process: 1, Grace: patience})
	equal(t, "Pi's status", b.awaitExit().Code, 128+int(syscall.SIGTERM))
}

func (b *bridge) prepared(spec podspec.Prepare, command []string) *launched {
	b.t.Helper()
	spec.AgentDir = b.path("agent")
	cmd := b.launcherCommand(command)
	cmd.Env = append(cmd.Env, "HOME="+b.path("home"), "TMPDIR="+b.dir, podspec.EnvPrepare+"="+spec.Encode())
	l := b.run(cmd)
	b.connect()
	return l
}

func TestAFailedSetupStepIsNamedAndTriedAgainAtTheNextStart(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	l := b.prepared(podspec.Prepare{Setup: []podspec.Step{
		{Name: "first", Command: shell(`echo "from $(echo first)"`)},
		{Name: "second", Command: shell(`[ -e mended ] || { echo not yet; exit 4; }`)},
	}}, shell(`printf %s "$PI_CODING_AGENT_DIR ${PI_OPERATOR_PREPARE-unset}"`))
	b.start(link.Start{Process: 1})
	equal(t, "the step", expect[link.Preparing](b).Step, "first")
	equal(t, "the step", expect[link.Preparing](b).Step, "second")
	exit := expect[link.Exited](b)
	equal(t, "the exit", exit, link.Exited{
		Process: 1, Time: exit.Time, Stage: link.StageSetup, Step: "second", Code: 4, Detail: "not yet\nexit status 4",
	})
	contains(t, "the log", l.logText(), "from first\n")

	b.write("mended", "")
	b.start(link.Start{Process: 2})
	equal(t, "the stage", b.awaitExit().Stage, link.StagePi)
	equal(t, "Pi's environment", string(b.output), b.path("agent")+" unset")
}

func TestASetupStepEndsOnItsTimeoutOrOnStop(t *testing.T) {
	t.Parallel()
	for want, timeout := range map[string]time.Duration{"timed out after 50ms": 50 * time.Millisecond, "stopped": 0} {
		b := newBridge(t)
		b.prepared(podspec.Prepare{Setup: []podspec.Step{{Name: "slow", Command: []string{"sleep", "60"}, Timeout: timeout}}}, []string{"cat"})
		b.start(link.Start{Process: 1})
		expect[link.Preparing](b)
		if timeout == 0 {
			b.send(link.Stop{Process: 1})
		}
		exit := expect[link.Exited](b)
		equal(t, "the step", exit.Step, "slow")
		contains(t, "the detail", exit.Detail, want)
	}
}
