// Package faultfs is an in-memory disk.FS for tests, which fails as disks do.
//
// Killing a process leaves the page cache whole, so it proves nothing about
// syncing. Here a power cut drops, tears and reorders whatever was not synced:
//
//	fsys := faultfs.New(seed)
//	fsys.CrashAt(17)         // the 17th change, and every call after it, fails
//	runUntilError(fsys)
//	fsys = fsys.PowerCycle() // or Restart, to keep the page cache
//	recoverAndCheck(fsys)
//
// The same seed and the same calls give the same losses. Directories themselves
// are durable at once, and can't be renamed.
package faultfs

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

// ErrCrashed is the cause of every failure after a crash.
var ErrCrashed = errors.New("simulated crash")

// FS is one process's view of a simulated volume. It is safe for concurrent use.
// After a crash it and its files fail for good, so that goroutines left over
// from the dead process can't touch what its successor sees.
type FS struct {
	vol *volume

	// vol.mu guards these.
	crashed   bool
	ops       int
	crashIn   countdown
	failWrite countdown
	failSync  countdown
	open      map[*file]struct{}
}

var _ disk.FS = (*FS)(nil)

type volume struct {
	mu       sync.Mutex
	rand     *rand.Rand
	capacity int64
	dirs     map[string]bool
	names    map[string]*inode
	durable  map[string]*inode
	unsynced []link
}

// countdown fires at its nth tick, and never if it is 0.
type countdown int

func (c *countdown) tick() bool {
	if *c <= 0 {
		return false
	}
	*c--
	return *c == 0
}

// New returns an empty volume of unlimited capacity.
func New(seed uint64) *FS {
	vol := &volume{
		rand:     rand.New(rand.NewPCG(seed, 0)),
		capacity: math.MaxInt64,
		dirs:     map[string]bool{".": true},
		names:    map[string]*inode{},
		durable:  map[string]*inode{},
	}
	return vol.mount()
}

func (v *volume) mount() *FS { return &FS{vol: v, open: map[*file]struct{}{}} }

func (f *FS) lock() (unlock func()) {
	f.vol.mu.Lock()
	return f.vol.mu.Unlock
}

// Ops returns how many operations this FS has been asked for. An operation is a
// call that changes or syncs something; reads don't count.
func (f *FS) Ops() int {
	defer f.lock()()
	return f.ops
}

// CrashAt crashes the process in the nth operation from now, counting from 1.
// A write that is hit is made in part. 0 disarms.
func (f *FS) CrashAt(n int) {
	defer f.lock()()
	f.crashIn = countdown(n)
}

// Crash crashes the process now.
func (f *FS) Crash() {
	defer f.lock()()
	f.crashed = true
}

// Crashed reports whether the process has crashed.
func (f *FS) Crashed() bool {
	defer f.lock()()
	return f.crashed
}

// FailWriteAt makes the nth write from now fail with EIO, part-way. 0 disarms.
func (f *FS) FailWriteAt(n int) {
	defer f.lock()()
	f.failWrite = countdown(n)
}

// FailSyncAt makes the nth Sync or SyncDir from now fail with EIO. 0 disarms. As
// on Linux, reads still see the writes that a failed Sync lost, and no later Sync
// stores them.
func (f *FS) FailSyncAt(n int) {
	defer f.lock()()
	f.failSync = countdown(n)
}

// SetCapacity limits the total size of the files; growth past it fails with
// ENOSPC. SetCapacity(Used()) fills the volume. A negative size lifts the limit.
func (f *FS) SetCapacity(size int64) {
	defer f.lock()()
	if size < 0 {
		size = math.MaxInt64
	}
	f.vol.capacity = size
}

// Used returns the total size of the files, with those removed but still open.
func (f *FS) Used() int64 {
	defer f.lock()()
	return f.used()
}

func (f *FS) used() int64 {
	var total int64
	for _, node := range f.vol.names {
		total += int64(len(node.cache))
	}
	counted := map[*inode]bool{}
	for file := range f.open {
		if node := file.node; node.removed && !counted[node] {
			counted[node] = true
			total += int64(len(node.cache))
		}
	}
	return total
}

// OpenFiles returns the number of files that have not been closed.
func (f *FS) OpenFiles() int {
	defer f.lock()()
	return len(f.open)
}

// Restart crashes the process, if it still runs, and returns the volume as the
// next one finds it after a kill: nothing is lost, and nothing more is synced.
func (f *FS) Restart() *FS {
	f.Crash()
	return f.vol.mount()
}

// PowerCycle crashes the process, if it still runs, and returns the volume as it
// is after a power cut, with a random part of what was not synced.
func (f *FS) PowerCycle() *FS {
	defer f.lock()()
	f.crashed = true
	f.vol.cutPower()
	return f.vol.mount()
}

// operate counts an operation, and fails if the process does not survive it.
func (f *FS) operate() error {
	if !f.crashed {
		f.ops++
		f.crashed = f.crashIn.tick()
	}
	return f.alive()
}

func (f *FS) alive() error {
	if f.crashed {
		return ErrCrashed
	}
	return nil
}

// room returns the size up to which node can grow.
func (f *FS) room(node *inode) int64 {
	if f.vol.capacity == math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(len(node.cache)) + max(0, f.vol.capacity-f.used())
}

func (f *FS) syncFault() error {
	if f.failSync.tick() {
		return syscall.EIO
	}
	return nil
}

// PowerCuts returns how many power cuts a test is to simulate: the value of
// CHAOS_POWER_CUTS, or fallback if that is not set.
func PowerCuts(fallback int) (int, error) {
	value := os.Getenv("CHAOS_POWER_CUTS")
	if value == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("CHAOS_POWER_CUTS must be a positive number, not %q", value)
	}
	return n, nil
}
