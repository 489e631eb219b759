package launcher_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

// detachedTool leaves an orphan with a session of its own and no environment, which holds Pi's stdout.
const detachedTool = `(env -i "$(command -v setsid)" sh -c 'echo $$ >tool; exec sleep 60' &); `

// runs is false for a zombie too, since reaping another launcher's orphans is up to the machine's init.
func runs(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && !strings.Contains(string(status), "(zombie)")
}

func TestPisExitIsNoticedWithoutEOFAndItsLeftoversAreGoneByThen(t *testing.T) {
	t.Parallel()
	bystander := exec.Command("sleep", "60")
	check(t, bystander.Start())
	defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()
	b, l := running(t, shell(detachedTool+`exec cat`))
	tool := b.pidIn("tool")
	check(t, syscall.Kill(l.pi, syscall.SIGKILL))
	equal(t, "the signal", b.awaitExit().Signal, "SIGKILL")
	equal(t, "whether the tool is left, if only as a zombie", alive(tool), false)
	equal(t, "whether a bystander runs", runs(bystander.Process.Pid), true)
}

func TestPiDiesWithAKilledLauncherAndASuccessorEndsItsTools(t *testing.T) {
	t.Parallel()
	b, l := running(t, shell(detachedTool+`trap '' TERM; exec sleep 60`))
	tool := b.pidIn("tool")
	l.signal(syscall.SIGKILL)
	l.exitCode()
	eventually(t, "Pi is dead", func() bool { return !runs(l.pi) })
	equal(t, "whether the tool outlived its launcher", runs(tool), true)
	b.launch([]string{"cat"})
	b.connect()
	equal(t, "whether the tool runs beside the successor", runs(tool), false)
}

func TestAToolCannotWriteToPisStdinThroughProc(t *testing.T) {
	t.Parallel()
	b, _ := running(t, shell(`(echo forged >/proc/$$/fd/0) || echo refused; echo tried; exec cat`))
	b.send(command(1, "real\n"))
	b.awaitOutput("real\n")
	equal(t, "the output", string(b.output), "refused\ntried\nreal\n")
}

func TestAToolCannotReachTheLaunchersFilesThroughProc(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	cmd := b.launcherCommand(shell(`readlink /proc/$PPID/fd/0 || echo refused`))
	if os.Getuid() == 0 {
		// Root may read everything in /proc, and others may not be able to reach the test's binary.
		const nobody = 65534
		check(t, exec.Command("cp", cmd.Path, b.path("launcher")).Run())
		check(t, exec.Command("chown", "-R", fmt.Sprint(nobody), b.dir).Run())
		cmd.Path = b.path("launcher")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	b.run(cmd)
	b.connect()
	b.start(link.Start{Process: 1})
	b.awaitExit()
	equal(t, "the output", string(b.output), "refused\n")
}
