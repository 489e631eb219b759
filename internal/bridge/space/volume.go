package space

import (
	"math"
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

// Volume returns the figures that clients see.
func (m *Manager) Volume() protocol.Volume {
	return protocol.Volume{CapacityBytes: m.usage.CapacityBytes, UsedBytes: max(m.usage.CapacityBytes-m.usage.FreeBytes, 0), Space: m.level}
}

// freeBytes is plenty on a volume that does not tell.
func (m *Manager) freeBytes() int64 {
	if m.usage.CapacityBytes == 0 {
		return math.MaxInt64
	}
	return m.usage.FreeBytes
}

// room is freeBytes, or less where inodes are what is short.
func (m *Manager) room() int64 {
	if m.usage.CapacityBytes == 0 {
		return math.MaxInt64
	}
	return min(m.usage.FreeBytes, m.usage.FreeFiles*bytesPerFile)
}

func (m *Manager) measure() {
	if m.Usage != nil {
		m.usage = m.Usage()
	}
}

// WatchVolume keeps the figures fresh, the reserve as large as it can be, and room for a Pi that works.
func (m *Manager) WatchVolume(blocked protocol.FullCause) {
	s := m.state
	if s.Lifecycle() == protocol.LifecycleArchived {
		m.warnOfReserve(m.Reserve.Dissolve())
	}
	working := s.Busy() || s.Resting() == "" && !s.Pi.Ready()
	changed := working != m.working
	if changed {
		m.working, m.reserveAtStart = working, 0
	}
	interval := measureAtRest
	if working || m.level == protocol.SpaceFull {
		interval = measureAtWork
	}
	periodic := changed || !m.measuredAt.Add(interval).After(m.tx.Now)
	if working && (periodic || m.level == protocol.SpaceFull) {
		m.keepHeadroom()
	} else if periodic {
		m.measure()
	}
	if periodic {
		m.measuredAt = m.tx.Now
	}
	// Output that waits for room comes before the reserve.
	if periodic && blocked != protocol.FullVolume {
		m.refillReserve()
	}
	if changed && working {
		m.reserveAtStart = m.Reserve.Bytes()
	}
	m.tx.WakeAt(m.measuredAt.Add(interval))
	if space := m.judgeLevel(); space != m.level {
		m.level, m.tx.Changed = space, true
		m.Log.Info("the volume's space has changed", "space", space, "freeBytes", m.usage.FreeBytes)
	}
}

func (m *Manager) judgeLevel() protocol.Space {
	switch {
	case m.room() < piHeadroom || m.state.Full == protocol.FullVolume:
		return protocol.SpaceFull
	case !m.Reserve.Whole() && m.room() <= refillAbove:
		return protocol.SpaceFull
	case m.room() < min(m.usage.CapacityBytes/10, maxLowBytes):
		return protocol.SpaceLow
	}
	return ""
}

// keepHeadroom measures the volume, and draws on the reserve for what Pi lacks.
func (m *Manager) keepHeadroom() {
	m.measure()
	for m.room() < piHeadroom {
		if !m.drawOnReserve(m.reserveAtStart / 4 * 3) {
			return
		}
	}
}

// drawForJournal gives up a piece of the reserve, and reports whether it may.
func (m *Manager) drawForJournal() bool { return m.drawOnReserve(m.reserveAtStart / 2) }

func (m *Manager) drawOnReserve(floor int64) bool {
	if m.Reserve.Bytes() <= floor {
		return false
	}
	err := m.Reserve.Shrink()
	m.warnOfReserve(err)
	if err == nil {
		// Some file systems count freed space only a moment later.
		m.usage.FreeBytes += volume.PieceBytes
		m.usage.FreeFiles++
	}
	return true
}

func (m *Manager) refillReserve() {
	for !m.Reserve.Whole() && m.room() > refillAbove {
		if err := m.Reserve.Grow(); err != nil {
			m.warnOfReserve(err)
			return
		}
		m.usage.FreeBytes -= volume.PieceBytes
		m.usage.FreeFiles--
	}
}

// warnOfReserve only logs, since a session can do without its reserve.
func (m *Manager) warnOfReserve(err error) {
	if err != nil && !disk.IsFull(err) {
		m.Log.Warn("the volume's reserve can't be changed", "error", err)
	}
}

// ConfirmFull reports whether the volume is short of room, as a failed turn suggests. If so it frees some,
// as what the turn leaves has yet to be stored.
func (m *Manager) ConfirmFull() bool {
	m.measure()
	if m.judgeLevel() == "" {
		return false
	}
	m.keepHeadroom()
	return true
}
