package proctree

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS has no subreaper, so the tree's process groups are remembered instead.
const adoptsOrphans = false

// macOS shows no other process's limits, so the mark is a variable.
func (m Mark) variable() string { return fmt.Sprintf("PI_OPERATOR_MARK=%08x", uint32(m)) }

func markEnv(env []string, mark Mark) []string { return append(slices.Clip(env), mark.variable()) }

func adoptDescendants(Mark) error { return nil }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// processTable reads no marks if m is nil.
func processTable(m *marks) ([]Process, error) {
	const zombie = 5 // SZOMB in sys/proc.h
	procs, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	if err != nil {
		return nil, err
	}
	table := make([]Process, 0, len(procs))
	for i := range procs {
		info := &procs[i]
		p := Process{
			ID:     ID{int(info.Proc.P_pid), info.Proc.P_starttime.Nano()},
			Parent: int(info.Eproc.Ppid), Group: int(info.Eproc.Pgid),
			Name: unix.ByteSliceToString(info.Proc.P_comm[:]), dead: info.Proc.P_stat == zombie,
		}
		p.marked = m != nil && m.has(p.PID, func() bool { return hasMark(p.PID, m.mark) })
		if p.marked {
			// Only the command line shows a title.
			if args := p.Args(); len(args) > 0 {
				p.Name = path.Base(args[0])
			}
		}
		table = append(table, p)
	}
	return table, nil
}

// hasMark is false for a process that has just gone, and for one whose environment the system hides.
func hasMark(pid int, mark Mark) bool {
	argsAndEnv, _ := unix.SysctlRaw("kern.procargs2", pid)
	return bytes.Contains(argsAndEnv, []byte("\x00"+mark.variable()+"\x00"))
}
