package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pi-operator/pi-operator/internal/bridge/launcher/proctree"
)

const groupPollInterval = 10 * time.Millisecond

// childExit is how a child ended. It serves as the error of a tool that failed.
type childExit struct {
	at          time.Time
	code        int
	signal      string
	outOfMemory bool
	stderr      string
}

func (e *childExit) Error() string {
	if e.signal != "" {
		return "ended by " + e.signal
	}
	return fmt.Sprintf("exit status %d", e.code)
}

// runTool runs a command other than Pi to its end, which comes early if ctx ends.
func (p *process) runTool(ctx context.Context, args, env []string, stdout *os.File) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	child, err := p.tree.Spawn(args, mergeEnv(p.env, env), [3]*os.File{null, stdout, p.stderr.pipe.w})
	_ = null.Close()
	if err != nil {
		return err
	}
	end := p.await(ctx, child)
	end.stderr = p.stderr.takeTail()
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%w: %w", context.Cause(ctx), end)
	case end.code != 0:
		return end
	default:
		return nil
	}
}

// await waits for child to end, and stops it when ctx ends.
func (p *process) await(ctx context.Context, child *proctree.Child) *childExit {
	oom := watchOOM(os.DirFS("/"))
	ticker := time.NewTicker(oomMemory)
	defer ticker.Stop()
	for {
		select {
		case <-child.Done():
			end := childExitOf(child.Status())
			// A wrapper script reports its child's SIGKILL as an exit status.
			killed := end.signal == "SIGKILL" || end.code == 128+int(syscall.SIGKILL)
			end.outOfMemory = killed && oom.recentKill()
			return end
		case <-ticker.C:
			oom.tick()
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return p.terminate(child, time.After(stopGrace))
			}
			return p.terminate(child, nil)
		}
	}
}

// terminate gives child until a Stop's deadline, or its own, to end after SIGTERM. It waits for the child's
// whole group, because a wrapper script dies at once while the Pi behind it is still saving its session.
func (p *process) terminate(child *proctree.Child, deadline <-chan time.Time) *childExit {
	p.tree.Terminate(child)
	poll := time.NewTicker(groupPollInterval)
	defer poll.Stop()
	exited := child.Done()
	for waiting := true; waiting && (exited != nil || child.SignalGroup(0)); {
		select {
		case <-exited:
			exited = nil
		case <-poll.C:
		case <-deadline:
			waiting = false
		case <-p.killDue.Done():
			waiting = false
		}
	}
	if exited != nil {
		child.SignalGroup(syscall.SIGKILL)
	}
	return childExitOf(child.Status())
}

func childExitOf(status syscall.WaitStatus) *childExit {
	end := &childExit{at: time.Now(), code: status.ExitStatus()}
	if status.Signaled() {
		end.signal = cmp.Or(unix.SignalName(status.Signal()), status.Signal().String())
	}
	return end
}

// mergeEnv returns base with added on top. A name must stand once, as programs differ on which of two wins.
func mergeEnv(base, added []string) []string {
	merged := make([]string, 0, len(base)+len(added))
	index := map[string]int{}
	for _, variable := range slices.Concat(base, added) {
		name, _, _ := strings.Cut(variable, "=")
		if i, ok := index[name]; ok {
			merged[i] = variable
			continue
		}
		index[name] = len(merged)
		merged = append(merged, variable)
	}
	return merged
}
