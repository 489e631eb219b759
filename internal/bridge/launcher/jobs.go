package launcher

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/launcher/background"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

// The time between two scans for jobs, while there are some and while there are none.
const busyScanInterval, idleScanInterval = time.Second, 5 * time.Second

// jobWatch tells the bridge of the work in the background of one Pi.
type jobWatch struct {
	*process
	child int
	// over ends when Pi has exited or is being stopped. The list then stays as it is, to say which jobs end with Pi.
	over   context.Context
	listed signal

	mu     sync.Mutex
	runs   background.Runs
	finder *background.Finder
	jobs   []link.Job
}

// beforeSending sees each piece of output ahead of the bridge, which thus never takes the session for idle while a
// new job works or an aborted git's lock remains.
func (w *jobWatch) beforeSending(output []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.finder == nil {
		tree, _ := w.tree.Members()
		w.finder = background.NewFinder(w.child, tree)
	}
	if w.runs.Take(output) {
		w.locks.Settle()
		w.scanJobs()
	}
}

// run looks now and then, for jobs that end and for those that an extension starts by itself.
func (w *jobWatch) run() {
	for interval := idleScanInterval; ; {
		select {
		case <-time.After(interval):
		case <-w.listed:
			interval = busyScanInterval
			continue
		case <-w.over.Done():
			return
		}
		w.mu.Lock()
		w.scanJobs()
		if len(w.jobs) == 0 {
			interval = idleScanInterval
		}
		w.mu.Unlock()
	}
}

func (w *jobWatch) scanJobs() {
	if w.finder == nil || w.over.Err() != nil {
		return
	}
	tree, err := w.tree.Members()
	// A stop that began during the scan may have ended jobs already.
	if err != nil || w.over.Err() != nil {
		return
	}
	jobs := w.finder.Jobs(tree, w.runs.Active, time.Now())
	for i := range jobs {
		jobs[i].Command = printableHead(jobs[i].Command, link.MaxName)
	}
	if !slices.Equal(jobs, w.jobs) {
		w.jobs = jobs
		w.out.list(jobs)
		w.listed.raise()
	}
}

// printableHead returns at most the first limit bytes of text, made printable and on one line.
func printableHead(text string, limit int) string {
	clean, _ := appendPrintable(nil, []byte(strings.Join(strings.Fields(text), " ")))
	return strings.ToValidUTF8(string(clean[:min(len(clean), limit)]), "")
}
