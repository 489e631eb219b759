package history

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/logfile"
)

// Frame is a frame of Pi's, with the number and time of its record. One with no Data only says how
// far the journal was read.
type Frame struct {
	Seq  uint64
	Time time.Time
	Data []byte
}

// A frame is stored as seq:u64 nanos:i64 data, little-endian.
const frameHeadBytes = 16

func (f Frame) encode() []byte {
	out := le.AppendUint64(make([]byte, 0, frameHeadBytes+len(f.Data)), f.Seq)
	out = le.AppendUint64(out, uint64(f.Time.UnixNano()))
	return append(out, f.Data...)
}

func decodeFrame(data []byte) (Frame, error) {
	if len(data) < frameHeadBytes {
		return Frame{}, fmt.Errorf("%w: a frame is cut short", ErrDamaged)
	}
	return Frame{Seq: le.Uint64(data), Time: time.Unix(0, int64(le.Uint64(data[8:]))).UTC(), Data: data[frameHeadBytes:]}, nil
}

func (s *Store) framesName(turn protocol.TurnNumber) string {
	return s.name(fmt.Sprintf("turn-%06d.log", turn))
}

// KeepFrames durably adds to the frames that are kept of a turn. more is given the Seq of the last
// one, or 0, and yields those that follow.
func (s *Store) KeepFrames(turn protocol.TurnNumber, more func(after uint64) iter.Seq2[Frame, error]) error {
	if err := s.FS.MkdirAll(s.Dir); err != nil {
		return err
	}
	var last uint64
	log, err := logfile.Open(s.FS, s.framesName(turn), func(_ int64, data []byte) error {
		frame, err := decodeFrame(data)
		last = frame.Seq
		return err
	})
	if err != nil {
		return markDamage(err)
	}
	defer log.Close()
	for frame, err := range more(last) {
		if err == nil {
			_, err = log.Append(frame.encode())
		}
		if err != nil {
			return err
		}
	}
	return log.Sync()
}

// KeptFrames yields the frames that are kept of a turn. Each is valid until the next.
func (s *Store) KeptFrames(turn protocol.TurnNumber) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		log, err := logfile.OpenReadOnly(s.FS, s.framesName(turn), func(_ int64, data []byte) error {
			frame, err := decodeFrame(data)
			if err == nil && !yield(frame, nil) {
				return fs.SkipAll
			}
			return err
		})
		switch {
		case err == nil:
			_ = log.Close() // it was only read
		case !errors.Is(err, fs.SkipAll) && !errors.Is(err, fs.ErrNotExist):
			yield(Frame{}, markDamage(err))
		}
	}
}

// DropFrames is for a turn that a copy holds. What it can't remove only takes up space.
func (s *Store) DropFrames(turn protocol.TurnNumber) { _ = s.FS.Remove(s.framesName(turn)) }

// Held returns those of the anchors whose entries are in a copy, and would be after a power cut.
func (s *Store) Held(anchors []protocol.TurnEntries) (map[protocol.TurnEntries]bool, error) {
	held := map[protocol.TurnEntries]bool{}
	wanted := map[string]map[protocol.EntryID][]protocol.TurnEntries{}
	for _, anchor := range anchors {
		if anchor.Last == "" {
			held[anchor] = true
			continue
		}
		if wanted[anchor.ConversationID] == nil {
			wanted[anchor.ConversationID] = map[protocol.EntryID][]protocol.TurnEntries{}
		}
		wanted[anchor.ConversationID][anchor.Last] = append(wanted[anchor.ConversationID][anchor.Last], anchor)
	}
	for _, r := range s.list() {
		if wanted[r.ID] == nil {
			continue
		}
		view, err := s.view(r, true)
		if err == nil {
			err = s.syncCopy(r.Number)
		}
		if errors.Is(err, ErrDamaged) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, row := range view.rows {
			for _, anchor := range wanted[r.ID][row.id] {
				held[anchor] = true
			}
		}
	}
	return held, nil
}
