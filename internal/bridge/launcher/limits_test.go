package launcher

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

func TestOnlyARecentKillInTheCgroupCountsAsOutOfMemory(t *testing.T) {
	for name, c := range map[string]struct{ membership, file string }{
		"v2":                {"0::/pod/pi\n", "sys/fs/cgroup/pod/pi/memory.events"},
		"v2 in a namespace": {"0::/\n", "sys/fs/cgroup/memory.events"},
		"v1":                {"5:cpu:/\n4:memory:/pod/pi\n0::/\n", "sys/fs/cgroup/memory/pod/pi/memory.oom_control"},
		"v1 in a container": {"4:memory:/pod/pi\n", "sys/fs/cgroup/memory/memory.oom_control"},
	} {
		counters := &fstest.MapFile{Data: []byte("oom_kill_disable 0\noom_kill 2\n")}
		w := watchOOM(fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.membership)}, c.file: counters})
		before := w.recentKill()
		counters.Data = []byte("oom_kill_disable 0\noom_kill 3\n")
		w.tick()
		soon := w.recentKill()
		w.tick()
		if later := w.recentKill(); before || !soon || later {
			t.Errorf("%s: a kill is seen before: %t, soon after: %t, long after: %t", name, before, soon, later)
		}
	}
}

func TestNoCommandPassesOneThatOverflowedTheBacklog(t *testing.T) {
	in := &inbox{arrived: newSignal(), backlog: maxBacklog - 1}
	if err := in.take(link.Command{Number: 1, Size: 2, Body: strings.NewReader("a\n")}); !errors.Is(err, errBacklog) {
		t.Fatalf("got %v, want %v", err, errBacklog)
	}
	if err := in.take(link.Command{Number: 2, Size: 1, Body: strings.NewReader("\n")}); err != nil || in.highest() != 0 {
		t.Fatalf("the next command got %v, and the highest taken is %d", err, in.highest())
	}
}

func TestOutputReadAByteAtATimeCostsBoundedMemory(t *testing.T) {
	const size = 2 * maxStamps
	out := newOutbox(1, make([]byte, size), newSignal())
	for range size {
		out.add(1, time.Now())
	}
	var at position
	for out.next(&at) != nil {
		continue
	}
	if len(out.stamps) > maxStamps || at.offset != size {
		t.Fatalf("%d stamps were kept, and %d bytes sent", len(out.stamps), at.offset)
	}
}
