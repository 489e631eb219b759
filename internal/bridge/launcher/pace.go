package launcher

import "time"

const (
	rest = 5 * time.Millisecond
	// Each read adds its size, up to maxCounted, to a level that drains at a byte each drainTime, which is
	// about 2,000 frames a second. Resting starts at busyLevel.
	maxCounted = 8 << 10
	drainTime  = 1700 * time.Nanosecond
	busyLevel  = 3 * maxCounted
	// floodTime is how long no rest follows a read that found the pipe nearly full.
	floodTime = 30 * time.Millisecond
)

// pace says when to let Pi's output gather in the pipe. At thousands of frames a second, waking the bridge,
// the disk and a client for each few would take the processor from Pi. In a flood a rest would make Pi wait.
type pace struct {
	pipeBytes     int
	level         int64
	read, flooded time.Time
}

// after returns how long to rest after a read of n bytes.
func (p *pace) after(n int, now time.Time) time.Duration {
	drained := int64(now.Sub(p.read) / drainTime)
	p.level = max(p.level-drained, 0) + int64(min(n, maxCounted))
	p.level = min(p.level, 2*busyLevel)
	p.read = now
	if n >= p.pipeBytes/8*7 {
		p.flooded = now
	}
	if p.level < busyLevel || now.Sub(p.flooded) < floodTime {
		return 0
	}
	return rest
}
