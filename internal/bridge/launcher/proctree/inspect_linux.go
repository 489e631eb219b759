package proctree

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

func (p Process) path(name string) string { return "/proc/" + strconv.Itoa(p.PID) + "/" + name }

// Args returns the first 4 KiB of the command line.
func (p Process) Args() []string { return words(readProc(p.PID, "cmdline", make([]byte, 4096))) }

// Dir returns the working directory, or nothing if it can't be seen.
func (p Process) Dir() string {
	dir, _ := os.Readlink(p.path("cwd"))
	return dir
}

// ReadsFromPeer tells whether stdin is a pipe or a socket.
func (p Process) ReadsFromPeer() bool {
	info, err := os.Stat(p.path("fd/0"))
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

func (p Process) files() ([]string, error) {
	entries, err := os.ReadDir(p.path("fd"))
	var files []string
	for _, entry := range entries {
		if file, err := os.Readlink(p.path("fd/" + entry.Name())); err == nil {
			files = append(files, file)
		}
	}
	return files, err
}

// HasOpen tells whether the process is seen to have any of the files open. Their paths must hold no link.
func (p Process) HasOpen(paths []string) bool {
	files, _ := p.files()
	return slices.ContainsFunc(files, func(file string) bool { return slices.Contains(paths, file) })
}

// listeners tells, for each of the kernel's tables of sockets, how to find the inodes of those that listen.
var listeners = []struct {
	table, listening string
	stateAt, inodeAt int
}{{"net/tcp", "0A", 3, 9}, {"net/tcp6", "0A", 3, 9}, {"net/unix", "00010000", 3, 6}}

// Listens tells whether the process waits for connections. One that hides its files is taken to, as ssh-agent does.
func (p Process) Listens() bool {
	files, err := p.files()
	if errors.Is(err, fs.ErrPermission) {
		return true
	}
	if !slices.ContainsFunc(files, func(file string) bool { return strings.HasPrefix(file, "socket:") }) {
		return false
	}
	for _, l := range listeners {
		table, _ := os.ReadFile(p.path(l.table))
		for line := range strings.Lines(string(table)) {
			row := strings.Fields(line)
			if len(row) > l.inodeAt && row[l.stateAt] == l.listening && slices.Contains(files, "socket:["+row[l.inodeAt]+"]") {
				return true
			}
		}
	}
	return false
}
