package journal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

var crashOptions = Options{SegmentSize: 2500}

// trial runs a random writer on a faulty disk, and holds each recovery against
// what the writer was told.
type trial struct {
	t    *testing.T
	name string
	rand *rand.Rand
	fsys *faultfs.FS
	cuts int

	confirmed []string // every entry that a commit or a recovery vouched for
	records   []string // the records among them
	doubtful  []string // the commit that failed
	trimLimit uint64
}

func newTrial(t *testing.T, seed uint64, step int) *trial {
	return &trial{
		t:    t,
		name: fmt.Sprintf("seed %d, step %d", seed, step),
		rand: rand.New(rand.NewPCG(seed, 1)),
		fsys: faultfs.New(seed<<16 + uint64(step)),
	}
}

func (c *trial) fatalf(format string, args ...any) {
	c.t.Helper()
	c.t.Fatalf("%s: %.600s", c.name, fmt.Sprintf(format, args...))
}

func (c *trial) confirm(entries []string) {
	c.confirmed = append(c.confirmed, entries...)
	for _, entry := range entries {
		if seq, data, _ := strings.Cut(entry, ":"); seq != "0" {
			c.records = append(c.records, data)
		}
	}
}

// live is one process: it recovers, then writes until the first failure.
func (c *trial) live(commits int) error {
	var tr transcript
	j, err := Open(c.fsys, dir, crashOptions, &tr)
	if err != nil {
		return err
	}
	defer func() { _ = j.Close() }()
	c.checkRecovery(tr)
	c.checkRecords(j)
	for range commits {
		if err := c.commit(j); err != nil {
			return err
		}
		if err := c.maintain(j); err != nil {
			return err
		}
	}
	return nil
}

func (c *trial) commit(j *Journal) error {
	if c.rand.IntN(2) == 0 {
		if err := j.Reserve(2000); err != nil {
			return err
		}
	}
	var entries []string
	for range 1 + c.rand.IntN(3) {
		// Few sizes, so that entries often line up with those of a lost commit.
		data := strings.Repeat(fmt.Sprintf("%08x", c.rand.Uint32()), []int{1, 63, 63, 140}[c.rand.IntN(4)])
		var seq uint64
		switch c.rand.IntN(4) {
		case 0:
			j.Note([]byte(data))
		case 1:
			seq = j.AppendFrom(int64(len(data)), strings.NewReader(data))
		default:
			seq = j.Append([]byte(data))
		}
		entries = append(entries, fmt.Sprintf("%d:%s", seq, data))
		if c.rand.IntN(8) == 0 {
			j.enc.flush() // as when a commit outgrows the buffer
		}
	}
	if err := j.Commit(); err != nil {
		c.doubtful = entries
		return err
	}
	c.confirm(entries)
	return nil
}

func (c *trial) maintain(j *Journal) error {
	if j.ShouldRoll() {
		if err := j.Roll([]byte(strconv.Itoa(len(c.confirmed))), int64(c.rand.IntN(2)*1000)); err != nil {
			return err
		}
	}
	if len(j.Segments()) < 3 {
		return nil
	}
	c.trimLimit = max(c.trimLimit, j.Last()-c.rand.Uint64N(min(j.Last(), 4)+1))
	return j.TrimThrough(c.trimLimit)
}

func (c *trial) checkRecovery(got []string) {
	from := 0
	if len(got) > 0 && strings.HasPrefix(got[0], "checkpoint:") {
		var err error
		from, err = strconv.Atoi(strings.TrimPrefix(got[0], "checkpoint:"))
		if err != nil || from > len(c.confirmed) {
			c.fatalf("recovered %q, which was never written", got[0])
		}
		got = got[1:]
	}
	if len(got) > len(c.confirmed[from:]) {
		c.confirm(c.doubtful)
	}
	c.doubtful = nil
	if want := c.confirmed[from:]; !slices.Equal(got, want) {
		c.fatalf("recovered %d entries, want %d:\n%.12q\n%.12q", len(got), len(want), got, want)
	}
}

func (c *trial) checkRecords(j *Journal) {
	if j.First() > c.trimLimit+1 || j.Last() != uint64(len(c.records)) {
		c.fatalf("holds %d to %d, want at least %d to %d", j.First(), j.Last(), c.trimLimit+1, len(c.records))
	}
	if c.fsys.Crashed() {
		return
	}
	r := newReader(c.t, j, j.First()-1)
	if got, err := drain(r); err != nil || !slices.Equal(got, c.records[j.First()-1:]) {
		c.fatalf("read %.12q, %v", got, err)
	}
	if _, err := Verify(c.fsys, dir, nil); err != nil {
		c.fatalf("Verify: %v", err)
	}
}

func (c *trial) cutPower() {
	c.fsys = c.fsys.PowerCycle()
	c.cuts++
}

// finish checks that the journal recovers once the faults have stopped.
func (c *trial) finish() {
	c.fsys.SetCapacity(-1)
	for _, commits := range []int{1, 0} {
		c.cutPower()
		if err := c.live(commits); err != nil {
			c.fatalf("with no fault: %v", err)
		}
	}
}

// mishap runs a process into a random fault, early enough to hit recovery often.
func (c *trial) mishap() {
	switch c.rand.IntN(6) {
	case 0:
		c.fsys.FailWriteAt(1 + c.rand.IntN(8))
	case 1, 2:
		c.fsys.FailSyncAt(1 + c.rand.IntN(6))
	case 3:
		c.fsys.SetCapacity(c.fsys.Used() + c.rand.Int64N(2000))
	default:
		c.fsys.CrashAt(1 + c.rand.IntN(14))
	}
	err := c.live(c.rand.IntN(5))
	if err != nil && !c.fsys.Crashed() && !disk.IsFull(err) && !strings.Contains(err.Error(), "input/output error") {
		c.fatalf("unexpected failure: %v", err)
	}
	c.fsys.SetCapacity(-1)
	if c.rand.IntN(2) == 0 {
		c.cutPower()
	} else {
		c.fsys = c.fsys.Restart()
	}
}

func TestPowerCutsLoseNothingConfirmed(t *testing.T) {
	t.Parallel()
	want, err := faultfs.PowerCuts(1500)
	check(t, err)
	cuts := 0
	for seed := uint64(1); cuts < want; seed++ {
		// Each seed's first life is run again and again, to crash at every step of it.
		for step, crashed := 1, true; crashed; step++ {
			c := newTrial(t, seed, step)
			c.fsys.CrashAt(step)
			err := c.live(10)
			crashed = c.fsys.Crashed()
			if err != nil && !crashed {
				c.fatalf("with no fault: %v", err)
			}
			c.rand = rand.New(rand.NewPCG(seed, uint64(step)))
			if c.rand.IntN(3) == 0 {
				c.fsys = c.fsys.Restart()
			} else {
				c.cutPower()
			}
			for range c.rand.IntN(5) {
				c.mishap()
			}
			c.finish()
			cuts += c.cuts
		}
	}
	t.Logf("simulated %d power cuts", cuts)
}
