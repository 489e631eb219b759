package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

// Report describes the intact part of a journal.
type Report struct {
	Segments []Segment
	// First and Last are as for a Journal.
	First, Last    uint64
	Records, Notes uint64
	Size           int64
	// Torn is the size of a torn tail, which Open would cut.
	Torn int64
	// Damage is what ends the intact part, or nil.
	Damage *DamageError
}

// Verify checks every segment and changes nothing. It gives the records and notes
// of each whole commit to visit, if not nil. It stops at the first damage, which
// it returns as a *DamageError beside the report of what precedes it.
func Verify(fsys disk.FS, dir string, visit func(Entry) error) (Report, error) {
	report, err := scanSegments(fsys, dir, visit, func(*segmentScan) error { return nil })
	if err == nil && report.Damage != nil {
		return report, report.Damage
	}
	return report, err
}

// Salvage copies the whole commits that precede any damage from dir in one tree
// to dir in another, where there must be no journal yet. The copy is a sound
// journal, and the report describes it; Report.Damage says what cut it short.
func Salvage(from, to disk.FS, dir string) (Report, error) {
	if err := to.MkdirAll(dir); err != nil {
		return Report{}, err
	}
	l, err := list(to, dir)
	if err != nil {
		return Report{}, err
	}
	if len(l.segments) > 0 || l.gap != nil {
		return Report{}, fmt.Errorf("the destination already has a journal in %s: %w", dir, os.ErrExist)
	}
	report, err := scanSegments(from, dir, nil, func(s *segmentScan) error { return s.copyTo(to) })
	if err == nil && len(report.Segments) == 0 {
		return report, fmt.Errorf("nothing precedes the damage: %w", report.Damage)
	}
	return report, err
}

// scanSegments calls each for every segment that has a whole commit, up to any damage.
func scanSegments(fsys disk.FS, dir string, visit func(Entry) error, each func(*segmentScan) error) (Report, error) {
	var report Report
	l, err := list(fsys, dir)
	if err != nil {
		return report, err
	}
	if len(l.segments) == 0 && l.gap == nil {
		return report, errNoJournal(dir)
	}
	for _, seg := range l.segments {
		file, err := fsys.OpenFile(seg.name, os.O_RDONLY)
		if err != nil {
			return report, err
		}
		s, err := scanSegment(file, seg)
		if errors.As(err, &report.Damage) {
			err = nil
		}
		if err == nil && s.committed.offset > 0 {
			err = errors.Join(report.add(s, visit), each(s))
		}
		_ = file.Close()
		if err != nil || report.Damage != nil {
			return report, err
		}
	}
	report.Damage = l.gap
	return report, nil
}

func (r *Report) add(s *segmentScan, visit func(Entry) error) error {
	seg := Segment{First: s.seg.first, Last: s.committed.next - 1, Size: s.committed.offset + controlSize}
	r.Segments = append(r.Segments, seg)
	r.First, r.Last = r.Segments[0].First, seg.Last
	r.Records = r.Last + 1 - r.First
	r.Size += seg.Size
	r.Torn = s.tornTo - s.tornFrom
	return s.visit(func(k kind, e Entry) error {
		if k == kindNote {
			r.Notes++
		}
		if k == kindCheckpoint || visit == nil {
			return nil
		}
		return visit(e)
	})
}

// copyTo copies the whole commits and ends them with a mark, never a seal, as
// the segment may be the last of the copy.
func (s *segmentScan) copyTo(to disk.FS) error {
	commits := io.NewSectionReader(s.file, 0, s.committed.offset)
	mark := appendControl(nil, s.committed, s.salt, kindMark, s.salt)
	return disk.WriteFrom(to, s.seg.name, io.MultiReader(commits, bytes.NewReader(mark)))
}
