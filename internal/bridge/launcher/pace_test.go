package launcher

import (
	"testing"
	"time"
)

func TestOnlyAStreamOfManySmallWritesIsLeftToGather(t *testing.T) {
	const frame, pipe = 290, 128 << 10
	// rests plays a second in which Pi writes a frame at each interval, and returns the time spent resting.
	rests := func(p *pace, now *time.Time, interval time.Duration) (total time.Duration) {
		for end, pause := now.Add(time.Second), time.Duration(0); now.Before(end); total += pause {
			gap := max(pause, interval)
			*now = now.Add(gap)
			pause = p.after(min(frame*int(gap/interval), pipe), *now)
		}
		return total
	}
	// One pace goes through all the cases, so each also shows that it leaves the state before.
	p, now := &pace{pipeBytes: pipe}, time.Unix(1, 0)
	for _, c := range []struct {
		name        string
		interval    time.Duration
		least, most time.Duration
	}{
		{"a model's own pace", 10 * time.Millisecond, 0, 0},
		{"twenty thousand frames a second", 50 * time.Microsecond, 990 * time.Millisecond, 2 * time.Second},
		{"a thousand a second", time.Millisecond, 0, 100 * time.Millisecond},
		{"a flood", 2 * time.Microsecond, 0, 200 * time.Millisecond},
	} {
		if got := rests(p, &now, c.interval); got < c.least || got > c.most {
			t.Errorf("%s: rested for %s, want %s to %s", c.name, got, c.least, c.most)
		}
	}
}
