package engine

import (
	"math"
	"regexp"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
)

// A tool can fill the volume, and only another tool can empty it. So the bridge keeps a reserve, and on a
// full volume gives up just enough of it for Pi to start and to run a turn. Within one stretch of work
// Pi gets at most a quarter, which a tool may take from it, and the journal what that leaves of a half. So
// the turn can end, and the next can run.
const (
	// piHeadroom is the free space that the reserve provides, and piNeedsFree the least with which Pi could be
	// counted on to save a turn.
	piHeadroom  = 2 << 20
	piNeedsFree = 1 << 20
	// refillAbove is the free space beyond which the reserve grows back.
	refillAbove = 2*piHeadroom + volume.PieceBytes
	// Space is low under a tenth of the volume, or under maxLowBytes of a large one.
	maxLowBytes = 5 << 30
	// bytesPerFile puts a lack of inodes on the same scale as a lack of bytes.
	bytesPerFile = 256 << 10

	measureAtWork = 2 * time.Second
	measureAtRest = 15 * time.Second
)

const volumeAdvice = "delete files with a prompt, or enlarge the volume"

// volumeWatch is what the engine knows of the volume. None of it is journaled.
type volumeWatch struct {
	usage      volume.Usage
	measuredAt time.Time
	space      protocol.Space
	// working is set while Pi starts or has work, and budget is then what the reserve held at the beginning.
	working bool
	budget  int64
}

func (w *volumeWatch) view() protocol.Volume {
	return protocol.Volume{CapacityBytes: w.usage.CapacityBytes, UsedBytes: max(w.usage.CapacityBytes-w.usage.FreeBytes, 0), Space: w.space}
}

// freeBytes is plenty on a volume that does not tell.
func (w *volumeWatch) freeBytes() int64 {
	if w.usage.CapacityBytes == 0 {
		return math.MaxInt64
	}
	return w.usage.FreeBytes
}

// room is freeBytes, or less where inodes are what is short.
func (w *volumeWatch) room() int64 {
	if w.usage.CapacityBytes == 0 {
		return math.MaxInt64
	}
	return min(w.usage.FreeBytes, w.usage.FreeFiles*bytesPerFile)
}

func (e *Engine) measureVolume() {
	if e.config.Usage != nil {
		e.volume.usage = e.config.Usage()
	}
}

// watchVolume keeps the figures fresh, the reserve as large as it can be, and room for a Pi that works.
func (e *Engine) watchVolume() {
	s, w := e.state, &e.volume
	if s.Lifecycle() == protocol.LifecycleArchived {
		e.warnOfReserve(e.config.Reserve.Dissolve())
	}
	working := s.Busy() || s.Resting() == "" && !s.Pi.Ready()
	changed := working != w.working
	if changed {
		w.working, w.budget = working, 0
	}
	interval := measureAtRest
	if working || w.space == protocol.SpaceFull {
		interval = measureAtWork
	}
	periodic := changed || !w.measuredAt.Add(interval).After(e.now)
	if working && (periodic || w.space == protocol.SpaceFull) {
		e.keepHeadroom()
	} else if periodic {
		e.measureVolume()
	}
	if periodic {
		w.measuredAt = e.now
		e.refillReserve()
	}
	if changed && working {
		w.budget = e.config.Reserve.Bytes()
	}
	e.due(w.measuredAt.Add(interval))
	if space := e.space(); space != w.space {
		w.space, e.transition = space, true
		e.config.Log.Info("the volume's space has changed", "space", space, "freeBytes", w.usage.FreeBytes)
	}
}

func (e *Engine) space() protocol.Space {
	switch w := &e.volume; {
	case w.room() < piHeadroom || e.state.Full == protocol.FullVolume:
		return protocol.SpaceFull
	case !e.config.Reserve.Whole() && w.room() <= refillAbove:
		return protocol.SpaceFull
	case w.room() < min(w.usage.CapacityBytes/10, maxLowBytes):
		return protocol.SpaceLow
	}
	return ""
}

// keepHeadroom measures the volume, and draws on the reserve for what Pi lacks.
func (e *Engine) keepHeadroom() {
	e.measureVolume()
	for e.volume.room() < piHeadroom {
		if !e.drawOnReserve(e.volume.budget / 4 * 3) {
			return
		}
	}
}

// drawForJournal gives up a piece of the reserve, and reports whether it may.
func (e *Engine) drawForJournal() bool { return e.drawOnReserve(e.volume.budget / 2) }

func (e *Engine) drawOnReserve(floor int64) bool {
	w, reserve := &e.volume, &e.config.Reserve
	if reserve.Bytes() <= floor {
		return false
	}
	err := reserve.Shrink()
	e.warnOfReserve(err)
	if err == nil {
		// Some file systems count freed space only a moment later.
		w.usage.FreeBytes += volume.PieceBytes
		w.usage.FreeFiles++
	}
	return true
}

func (e *Engine) refillReserve() {
	w, reserve := &e.volume, &e.config.Reserve
	// Output that waits for room comes first.
	for e.blocked != protocol.FullVolume && !reserve.Whole() && w.room() > refillAbove {
		if err := reserve.Grow(); err != nil {
			e.warnOfReserve(err)
			return
		}
		w.usage.FreeBytes -= volume.PieceBytes
		w.usage.FreeFiles--
	}
}

// warnOfReserve only logs, since a session can do without its reserve.
func (e *Engine) warnOfReserve(err error) {
	if err != nil && !disk.IsFull(err) {
		e.config.Log.Warn("the volume's reserve can't be changed", "error", err)
	}
}

var failedWrite = regexp.MustCompile(`\b(ENOSPC|EDQUOT)\b`)

// blameVolume names the volume as the cause of a failure that Pi reports like any other. The message alone
// proves nothing, as a provider or another file system can give the same.
func (e *Engine) blameVolume(v verdict) verdict {
	if v.outcome != protocol.OutcomeFailed || !failedWrite.MatchString(v.message) {
		return v
	}
	e.measureVolume()
	if e.space() == "" {
		return v
	}
	// What the turn leaves has yet to be stored.
	e.keepHeadroom()
	return verdict{protocol.OutcomeFailed, protocol.ReasonVolumeFull, "the volume is full; " + volumeAdvice + ". " + v.message}
}
