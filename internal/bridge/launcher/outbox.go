package launcher

import (
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

const (
	// maxStamps bounds the memory that tiny reads cost. Further reads share the last one's time.
	maxStamps = 16 << 10
	// Reads this close together go out as one message when the sender is behind.
	stampResolution = time.Millisecond
)

// signal wakes one waiter, now or at its next wait.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// stamp says when the output that ends at end, and starts at the previous stamp's end, was read.
type stamp struct {
	end   int64
	nanos int64
}

// outbox holds what the bridge has yet to learn about one process, in the order that it must learn it:
// progress, the latest jobs, unconfirmed output, the exit.
type outbox struct {
	process    uint64
	moreToSend signal // raised when there is more to send
	room       signal // raised when output was confirmed

	mu       sync.Mutex
	progress []link.Message
	jobs     []link.Job
	lists    int // how often jobs has changed
	ring     []byte
	head     int   // where in ring the byte at offset base is
	base     int64 // the oldest offset held
	end      int64
	stamps   []stamp
	exit     *link.Exited
}

// position is how much of an outbox has been sent on one connection.
type position struct {
	progress int
	lists    int
	offset   int64
	exit     bool
}

func newOutbox(process uint64, ring []byte, moreToSend signal) *outbox {
	return &outbox{process: process, ring: ring, moreToSend: moreToSend, room: newSignal()}
}

func (o *outbox) report(progress link.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.progress = append(o.progress, progress)
	o.moreToSend.raise()
}

func (o *outbox) list(jobs []link.Job) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.jobs = jobs
	o.lists++
	o.moreToSend.raise()
}

func (o *outbox) finish(exit link.Exited) {
	o.mu.Lock()
	defer o.mu.Unlock()
	exit.Process, exit.Offset = o.process, o.end
	o.exit = &exit
	o.moreToSend.raise()
}

func (o *outbox) finished() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.exit != nil
}

func (o *outbox) held() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.end - o.base
}

// full is only for the goroutine that fills the ring, and so may widen it.
func (o *outbox) full() bool { return o.held() == int64(len(o.ring)) }

// grow moves a full ring's output to one with room for n bytes more.
func (o *outbox) grow(n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ring = slices.Concat(o.ring[o.head:], o.ring[:o.head], make([]byte, n))
	o.head = 0
}

// space returns where the next output goes. It is only for the goroutine that fills the ring, which must not be full.
func (o *outbox) space() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	held := int(o.end - o.base)
	if held == 0 {
		// While the bridge keeps up, this leaves most of the ring untouched, and so out of RSS.
		o.head = 0
	}
	tail := (o.head + held) % len(o.ring)
	return o.ring[tail:min(len(o.ring), tail+len(o.ring)-held)]
}

// add takes the first n bytes of space for output that was read at a time.
func (o *outbox) add(n int, at time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.end += int64(n)
	if len(o.stamps) < maxStamps {
		o.stamps = append(o.stamps, stamp{nanos: at.UnixNano()})
	}
	o.stamps[len(o.stamps)-1].end = o.end
	o.moreToSend.raise()
}

func (o *outbox) confirm(offset int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	offset = min(offset, o.end)
	if offset <= o.base {
		return
	}
	o.head = (o.head + int(offset-o.base)) % len(o.ring)
	o.base = offset
	o.stamps = slices.Delete(o.stamps, 0, o.stampAt(offset))
	o.room.raise()
}

func (o *outbox) stampAt(offset int64) int {
	return sort.Search(len(o.stamps), func(i int) bool { return o.stamps[i].end > offset })
}

// resume returns the position from which to answer r.
func (o *outbox) resume(r link.Resume) position {
	if r.Process == o.process {
		o.confirm(r.Offset)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if r.Process != o.process {
		return position{progress: len(o.progress), lists: o.lists, offset: o.end, exit: o.exit != nil}
	}
	return position{progress: max(len(o.progress)-1, 0), offset: o.base}
}

// next returns the message at a position and moves past it, or returns nil if there is none yet. An Output's
// data is part of the ring, which keeps it until it is confirmed.
func (o *outbox) next(at *position) link.Message {
	o.mu.Lock()
	defer o.mu.Unlock()
	at.offset = max(at.offset, o.base)
	switch {
	case at.progress < len(o.progress):
		at.progress++
		return o.progress[at.progress-1]
	case at.lists < o.lists:
		at.lists = o.lists
		return link.Background{Process: o.process, Jobs: o.jobs}
	case at.offset < o.end:
		output := o.outputAt(at.offset)
		at.offset += int64(len(output.Data))
		return output
	case o.exit != nil && !at.exit:
		at.exit = true
		return *o.exit
	default:
		return nil
	}
}

func (o *outbox) outputAt(offset int64) link.Output {
	stamps := o.stamps[o.stampAt(offset):]
	nanos, end := stamps[0].nanos, stamps[0].end
	for _, s := range stamps[1:] {
		if s.nanos-nanos > int64(stampResolution) {
			break
		}
		end = s.end
	}
	start := (o.head + int(offset-o.base)) % len(o.ring)
	size := min(int(end-offset), link.MaxOutput, len(o.ring)-start)
	return link.Output{Process: o.process, Offset: offset, Time: time.Unix(0, nanos), Data: o.ring[start : start+size]}
}
