package proctree

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS has no subreaper and shows no other process's limits, so the mark is a variable. An orphan that has
// also dropped its environment escapes.
func (m Mark) variable() string { return fmt.Sprintf("PI_OPERATOR_MARK=%08x", uint32(m)) }

func markEnv(env []string, mark Mark) []string { return append(slices.Clip(env), mark.variable()) }

func becomeKeeper(Mark) error { return nil }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func processTable(mark Mark) ([]process, error) {
	const zombie = 5 // SZOMB in sys/proc.h
	procs, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	if err != nil {
		return nil, err
	}
	variable := []byte("\x00" + mark.variable() + "\x00")
	table := make([]process, 0, len(procs))
	for i := range procs {
		info := &procs[i]
		pid := int(info.Proc.P_pid)
		// This fails for a process that has just gone, which then counts as unmarked.
		argsAndEnv, _ := unix.SysctlRaw("kern.procargs2", pid)
		table = append(table, process{
			pid: pid, parent: int(info.Eproc.Ppid), group: int(info.Eproc.Pgid),
			marked: bytes.Contains(argsAndEnv, variable), dead: info.Proc.P_stat == zombie,
		})
	}
	return table, nil
}
