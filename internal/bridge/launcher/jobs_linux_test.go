package launcher_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

func TestAJobIsListedBeforeItsTurnEndsAndAgainAfterResumeUntilItIsGone(t *testing.T) {
	t.Parallel()
	b, _ := running(t, shell(`mkfifo fifo; echo ready; read line
		(sh -c 'echo $$ >job; read x <fifo' "$(printf '\033[2J\n%0999d' 0)" &)
		read line; echo '{"type":"agent_settled"}'; exec cat`))
	b.awaitOutput("ready\n")
	b.send(command(1, "\n"))
	pid := b.pidIn("job")
	b.send(command(2, "\n"))
	job := expect[link.Background](b).Jobs[0]
	b.awaitOutput("agent_settled")
	equal(t, "the job", job.PID, pid)
	equal(t, "its command", job.Command, (`sh -c echo $$ >job; read x <fifo \x1b[2J ` + strings.Repeat("0", 999))[:link.MaxName])

	b.connect()
	expect[link.Started](b)
	equal(t, "the job after Resume", expect[link.Background](b).Jobs[0], job)

	check(t, syscall.Kill(pid, syscall.SIGKILL))
	equal(t, "the number of jobs", len(expect[link.Background](b).Jobs), 0)
}
