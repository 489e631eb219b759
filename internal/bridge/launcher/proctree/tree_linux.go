package proctree

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	adoptsOrphans = true
	// clockTick is the unit of the times in /proc.
	clockTick = 10 * time.Millisecond
)

// On Linux the mark is the soft limit on file locks, which the kernel hands down but has not enforced since
// 2.4. Unlike a variable, it survives `env -i` and servers that overwrite their environment with a title.
func (m Mark) limit() uint64 { return 1<<40 + uint64(m) }

func markEnv(env []string, _ Mark) []string { return env }

func adoptDescendants(mark Mark) error {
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

// processTable reads no marks if m is nil.
func processTable(m *marks) ([]Process, error) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer func() { _ = proc.Close() }()
	names, err := proc.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	self := os.Getpid()
	buf := make([]byte, 4096)
	markShows := m != nil && hasMark(readProc(self, "limits", buf), m.mark)
	var table []Process
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		marked := markShows && m.has(pid, func() bool { return hasMark(readProc(pid, "limits", buf), m.mark) })
		if markShows && m.earlier[pid] {
			continue
		}
		p, ok := parseStat(pid, readProc(pid, "stat", buf))
		if !ok {
			continue
		}
		// Without marks, ending an exec session's orphan is the lesser harm, next to a tool that keeps writing.
		p.marked = marked || !markShows && p.Parent == self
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
func parseStat(pid int, stat []byte) (Process, bool) {
	const state, parent, group, flags, firstTime, lastTime, threads, start, pending = 0, 1, 2, 6, 11, 14, 17, 19, 28
	const exiting, sigkill = 0x4, 1 << (syscall.SIGKILL - 1) // PF_EXITING, and a bit of the pending signals
	nameStart, nameEnd := bytes.IndexByte(stat, '(')+1, bytes.LastIndexByte(stat, ')')
	fields := bytes.Fields(stat[nameEnd+1:])
	if len(fields) <= pending || nameStart > nameEnd {
		return Process{}, false
	}
	number := func(field int) int64 {
		n, _ := strconv.ParseInt(string(fields[field]), 10, 64)
		return n
	}
	p := Process{ID: ID{pid, number(start)}, Parent: int(number(parent)), Group: int(number(group)), Name: string(stat[nameStart:nameEnd])}
	for field := firstTime; field <= lastTime; field++ {
		p.CPU += time.Duration(number(field)) * clockTick
	}
	// A process shows as a zombie as soon as its first thread has ended, while the others may still run.
	p.dead = bytes.ContainsAny(fields[state], "ZX") && number(threads) <= 1
	p.dying = number(pending)&sigkill != 0 || number(flags)&exiting != 0 && number(threads) <= 1
	return p, true
}

func hasMark(limits []byte, mark Mark) bool {
	_, rest, _ := bytes.Cut(limits, []byte("\nMax file locks"))
	soft, _, _ := bytes.Cut(bytes.TrimLeft(rest, " "), []byte(" "))
	return string(soft) == strconv.FormatUint(mark.limit(), 10)
}
