package bridgetest

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

func readProcesses() (map[int]processEntry, error) {
	names, err := os.ReadDir("/proc")
	table := map[int]processEntry{}
	for _, name := range names {
		if pid, err := strconv.Atoi(name.Name()); err == nil {
			if entry, ok := readProcess(pid); ok {
				table[pid] = entry
			}
		}
	}
	return table, err
}

func readProcess(pid int) (processEntry, bool) {
	// These count from the first field after the command's name; see proc_pid_stat(5).
	const state, parent, threads, startTime = 0, 1, 17, 19
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) <= startTime {
		return processEntry{}, false
	}
	// The first thread can end before the others, which still hold the process's locks.
	entry := processEntry{zombie: fields[state] == "Z" && fields[threads] == "1", stopped: fields[state] == "T"}
	entry.parent, _ = strconv.Atoi(fields[parent])
	entry.birth, _ = strconv.ParseUint(fields[startTime], 10, 64)
	return entry, true
}
