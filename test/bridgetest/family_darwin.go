package bridgetest

import "golang.org/x/sys/unix"

// SSTOP and SZOMB in sys/proc.h.
const stoppedState, zombieState = 4, 5

func readProcesses() (map[int]processEntry, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := map[int]processEntry{}
	for _, row := range rows {
		table[int(row.Proc.P_pid)] = entryOf(&row)
	}
	return table, err
}

func readProcess(pid int) (processEntry, bool) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return processEntry{}, false
	}
	return entryOf(row), true
}

func entryOf(row *unix.KinfoProc) processEntry {
	return processEntry{
		parent: int(row.Eproc.Ppid), birth: uint64(row.Proc.P_starttime.Nano()),
		zombie: row.Proc.P_stat == zombieState, stopped: row.Proc.P_stat == stoppedState,
	}
}
