package launcher

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// oomMemory is how long, at the least, a kill for lack of memory is held against a child that dies. It is
// short so that a tool killed an hour ago does not explain Pi's death now.
const oomMemory = 5 * time.Second

// oomWatch follows the number of processes that the kernel has killed in the launcher's memory cgroup.
type oomWatch struct {
	root         fs.FS
	file         string
	older, newer int64
}

// watchOOM finds the counter under root, which is the root of the file system. Without one, it sees no kills.
func watchOOM(root fs.FS) *oomWatch {
	w := &oomWatch{root: root}
	membership, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(fields) < 3:
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			w.find("sys/fs/cgroup/memory", fields[2], "memory.oom_control")
		case fields[1] == "":
			w.find("sys/fs/cgroup", fields[2], "memory.events")
		}
	}
	w.newer = w.kills()
	w.older = w.newer
	return w
}

// find also tries the mount itself, which is the container's own group when /proc shows the host's path.
func (w *oomWatch) find(mount, group, name string) {
	for _, file := range []string{path.Join(mount, group, name), path.Join(mount, name)} {
		if _, err := fs.Stat(w.root, file); err == nil && w.file == "" {
			w.file = file
		}
	}
}

func (w *oomWatch) kills() int64 {
	counters, _ := fs.ReadFile(w.root, w.file)
	for line := range strings.Lines(string(counters)) {
		if count, ok := strings.CutPrefix(line, "oom_kill "); ok {
			n, _ := strconv.ParseInt(strings.TrimSpace(count), 10, 64)
			return n
		}
	}
	return 0
}

// tick forgets the kills from before the previous tick.
func (w *oomWatch) tick() { w.older, w.newer = w.newer, w.kills() }

func (w *oomWatch) recentKill() bool { return w.kills() > w.older }
