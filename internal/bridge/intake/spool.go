package intake

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/jsonscan"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

const (
	spoolName = "line" + disk.TempSuffix
	// edgeBytes is how far from each end of a line of junk a frame may start.
	edgeBytes = 64 << 10
	// maxLongSearches bounds the passes over a whole line.
	maxLongSearches = 4
)

// spool holds the one line that is too long for memory, until its end arrives. The journal says how much of
// it counts.
type spool struct {
	file disk.File
	// tail is the end of a line that is past the limit, of which the file keeps only the start.
	tail     []byte
	unsynced bool
}

func (s *spool) open(fsys disk.FS) (err error) {
	if s.file, err = fsys.OpenFile(spoolName, os.O_RDWR|os.O_CREATE); err != nil {
		s.file = nil
		return err
	}
	return fsys.SyncDir(".")
}

// writeAt stores a part of the line.
func (s *spool) writeAt(data []byte, offset int64) error {
	kept := min(int64(len(data)), max(protocol.MaxFrameBytes-offset, 0))
	if kept > 0 {
		s.unsynced = true
		if _, err := s.file.WriteAt(data[:kept], offset); err != nil {
			return err
		}
	}
	if excess := data[kept:]; len(excess) > 0 {
		s.tail = append(s.tail, excess...)
		s.tail = s.tail[:copy(s.tail, s.tail[max(0, len(s.tail)-edgeBytes):])]
	}
	return nil
}

// sync makes what was written durable.
func (s *spool) sync() error {
	if !s.unsynced {
		return nil
	}
	s.unsynced = false
	return s.file.Sync()
}

// section returns a part of the stored line.
func (s *spool) section(from, to int64) *io.SectionReader {
	return io.NewSectionReader(s.file, from, to-from)
}

// holds reports whether the file has all that it should of a line of that size.
func (s *spool) holds(size int64) bool {
	stored, err := s.file.Size()
	return err == nil && stored >= min(size, protocol.MaxFrameBytes)
}

// findFrame is rpc.FindFrame for a stored line that is within the limit.
func (s *spool) findFrame(size int64) (int64, error) {
	head, err := io.ReadAll(s.section(0, min(size, edgeBytes)))
	if err != nil {
		return 0, err
	}
	for i, start := range append([]int{0}, rpc.FrameStarts(head)...) {
		if i > maxLongSearches {
			break
		}
		err := jsonscan.CheckReader(s.section(int64(start), size), rpc.MaxDepth)
		if !errors.Is(err, jsonscan.ErrSyntax) && !errors.Is(err, jsonscan.ErrTooDeep) {
			return int64(start), err
		}
	}
	tail, err := io.ReadAll(s.section(max(0, size-edgeBytes), size))
	if start := rpc.FindFrame(tail); start >= 0 {
		return size - int64(len(tail)-start), err
	}
	return -1, err
}

// trailingFrame returns the frame that a line past the limit ends with, if it is junk and then a frame.
func (s *spool) trailingFrame() []byte {
	if start := rpc.FindFrame(s.tail); start >= 0 {
		return bytes.Clone(s.tail[start:])
	}
	return nil
}

// clear gives the space back. The journal must no longer count any of it.
func (s *spool) clear() error {
	s.tail = nil
	return s.file.Truncate(0)
}
