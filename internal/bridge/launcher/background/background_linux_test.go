package background

import (
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/launcher/proctree"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

// No process has these ids.
const launcher, wrapper, pi = 1 << 23, 1<<23 + 1, 1<<23 + 2

// scene has real processes, in a family tree and on a clock that the test sets.
type scene struct {
	*testing.T
	tree   []proctree.Process
	finder *Finder
	now    time.Time
}

func newScene(t *testing.T) *scene {
	s := &scene{T: t, now: time.Now()}
	s.imagine(wrapper, launcher, "sh")
	s.imagine(pi, wrapper, "pi")
	s.imagine(pi+1, launcher, "sleep") // left by a setup step
	s.finder = NewFinder(wrapper, s.tree)
	return s
}

func (s *scene) imagine(pid, parent int, name string) {
	s.tree = append(s.tree, proctree.Process{ID: proctree.ID{PID: pid}, Parent: parent, Name: name})
}

func (s *scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) start(parent int, cmd *exec.Cmd) int {
	s.Helper()
	s.check(cmd.Start())
	s.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	s.imagine(cmd.Process.Pid, parent, "program")
	return cmd.Process.Pid
}

func waiter() *exec.Cmd { return exec.Command("tail", "-f", os.DevNull) }

func (s *scene) helper() int {
	cmd := exec.Command("cat")
	_, err := cmd.StdinPipe()
	s.check(err)
	return s.start(pi, cmd)
}

// pass lets time go by outside a run, in which the newest process uses some of a processor.
func (s *scene) pass(d time.Duration, percent int) {
	for range d / time.Second {
		s.now = s.now.Add(time.Second)
		s.tree[len(s.tree)-1].CPU += time.Second * time.Duration(percent) / 100
		s.finder.Jobs(s.tree, false, s.now)
	}
}

func (s *scene) want(inRun bool, want ...int) {
	s.Helper()
	var got []int
	for _, job := range s.finder.Jobs(s.tree, inRun, s.now) {
		got = append(got, job.PID)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the jobs are %v, want %v", got, want)
	}
}

func TestAnOrphanIsWorkHoweverQuietAndPisChildIsOnceItsRunIsOver(t *testing.T) {
	s := newScene(t)
	s.want(false)
	orphan := s.start(launcher, waiter())
	s.want(true, orphan)
	s.now = s.now.Add(time.Second)
	child := s.start(pi, waiter())
	s.want(true, orphan)
	s.pass(2*restAfter, 0)
	s.want(false, orphan, child)
	s.want(true, orphan, child)
}

func TestAHelperIsWorkOnlyWhileItIsBusyOutsideARun(t *testing.T) {
	s := newScene(t)
	helper := s.helper()
	s.want(false)
	s.pass(window, 100) // It starts up.
	s.pass(2*window, 1)
	s.want(true)
	s.tree[len(s.tree)-1].CPU += time.Minute
	s.pass(3*window, 0)
	s.want(false)

	s.pass(2*window, 50)
	s.want(false, helper)
	s.pass(restAfter+window, 0)
	s.want(false)

	s.imagine(pi+2, helper, "pi")
	s.want(false, helper)
}

func TestAnOrphanThatListensStopsBeingWorkWhileItIsAtRest(t *testing.T) {
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": "@" + t.TempDir()} {
		s := newScene(t)
		listener, err := net.Listen(network, address)
		s.check(err)
		socket, err := listener.(interface{ File() (*os.File, error) }).File()
		s.check(err)
		cmd := waiter()
		cmd.ExtraFiles = []*os.File{socket}
		server := s.start(launcher, cmd)
		_, _ = socket.Close(), listener.Close()

		s.want(false, server)
		s.pass(restAfter+window, 0)
		s.want(false)
		s.pass(2*window, 50)
		s.want(false, server)
	}
}

func TestTheListOfJobsIsBounded(t *testing.T) {
	s := newScene(t)
	for i := range 2 * link.MaxJobs {
		s.imagine(pi+2+i, launcher, "sleep")
	}
	if jobs := s.finder.Jobs(s.tree, false, s.now); len(jobs) != link.MaxJobs {
		t.Fatalf("%d jobs are listed", len(jobs))
	}
}

func TestARunIsFollowedWhereverTheOutputIsCut(t *testing.T) {
	padding := strings.Repeat(`{"text":"{\"type\":\"agent_settled\"}"}`+"\n", 3)
	for size := 1; size < 200; size++ {
		var runs Runs
		take := func(text string) (ends bool) {
			for piece := range slices.Chunk([]byte(text), size) {
				ends = runs.Take(piece) || ends
			}
			return ends
		}
		if take(padding+`{"type":"agent_start"}`+padding) || !runs.Active {
			t.Fatalf("in pieces of %d, the run does not go on", size)
		}
		if !take(padding+`{"type":"agent_settled","aborted":false}`) || runs.Active {
			t.Fatalf("in pieces of %d, the run does not end", size)
		}
	}
}
