package proctree

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// macOS shows a process's files only through a C library, so most of these give the cautious answer.

// Args returns the command line.
func (p Process) Args() []string {
	// The count of the arguments is followed by the program's path, the arguments and the environment.
	const countSize = 4
	raw, _ := unix.SysctlRaw("kern.procargs2", p.PID)
	if len(raw) < countSize {
		return nil
	}
	count := int(binary.NativeEndian.Uint32(raw))
	_, rest, _ := bytes.Cut(raw[countSize:], []byte{0})
	args := bytes.SplitN(bytes.TrimLeft(rest, "\x00"), []byte{0}, count+1)
	return words(bytes.Join(args[:min(count, len(args))], []byte{0}))
}

// Dir returns nothing.
func (Process) Dir() string { return "" }

// ReadsFromPeer is true, as it is for a helper.
func (Process) ReadsFromPeer() bool { return true }

// HasOpen is false.
func (Process) HasOpen([]string) bool { return false }

// Listens is false.
func (Process) Listens() bool { return false }
