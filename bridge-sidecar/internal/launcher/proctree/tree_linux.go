package proctree

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// On Linux the mark is the soft limit on file locks, which the kernel hands down but has not enforced since
// 2.4. Unlike a variable, it survives `env -i` and servers that overwrite their environment with a title.
func (m Mark) limit() uint64 { return 1<<40 + uint64(m) }

func markEnv(env []string, _ Mark) []string { return env }

func becomeKeeper(mark Mark) error {
	// This closes /proc/PID/fd, /proc/PID/mem and ptrace to tools, which run as the same user.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("close the launcher to debuggers: %w", err)
	}
	// Either of the next two is enough to find descendants, and sandboxed kernels may lack one.
	adopts := os.Getpid() == 1 || unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil
	err := unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: mark.limit(), Max: unix.RLIM_INFINITY})
	if err != nil && !adopts {
		return fmt.Errorf("mark the launcher's processes: %w", err)
	}
	return nil
}

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

func processTable(mark Mark) ([]process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	self := os.Getpid()
	buf := make([]byte, 4096)
	markShows := hasMark(readProc(self, "limits", buf), mark)
	var table []process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		p, ok := parseStat(pid, readProc(pid, "stat", buf))
		if !ok {
			continue
		}
		if markShows {
			p.marked = hasMark(readProc(pid, "limits", buf), mark)
		} else {
			// Ending an exec session's orphan is the lesser harm, next to a tool that keeps writing.
			p.marked = p.parent == self
		}
		table = append(table, p)
	}
	return table, nil
}

// readProc returns nothing for a process that has gone.
func readProc(pid int, name string, buf []byte) []byte {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	n, _ := unix.Read(fd, buf)
	_ = unix.Close(fd)
	return buf[:max(n, 0)]
}

// parseStat reads /proc/PID/stat. The fields follow the program's name, which may hold any character.
func parseStat(pid int, stat []byte) (process, bool) {
	const state, parent, group, threads = 0, 1, 2, 17
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= threads {
		return process{}, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(string(fields[field]))
		return n
	}
	// A process shows as a zombie as soon as its first thread has ended, while the others may still run.
	dead := bytes.ContainsAny(fields[state], "ZX") && number(threads) <= 1
	return process{pid: pid, parent: number(parent), group: number(group), dead: dead}, true
}

func hasMark(limits []byte, mark Mark) bool {
	_, rest, _ := bytes.Cut(limits, []byte("\nMax file locks"))
	soft, _, _ := bytes.Cut(bytes.TrimLeft(rest, " "), []byte(" "))
	return string(soft) == strconv.FormatUint(mark.limit(), 10)
}
