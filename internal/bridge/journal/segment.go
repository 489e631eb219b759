package journal

import (
	"fmt"
	"path"
	"sort"
	"strings"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

const (
	segmentSuffix = ".seg"
	// seekPointSpacing bounds what a new reader near the end has to skip.
	seekPointSpacing = 32 << 10
)

// Segment describes one file of the journal. Last is First-1 if it has no record.
type Segment struct {
	First, Last uint64
	Size        int64
}

// segmentID is what a segment's name says.
type segmentID struct {
	index uint64
	first uint64
	base  int64
}

func (id segmentID) fileName() string {
	return fmt.Sprintf("%010d-%016d-%016d%s", id.index, id.first, id.base, segmentSuffix)
}

func (id segmentID) start() position { return position{offset: headerSize, next: id.first} }

func parseSegmentName(name string) (id segmentID, ok bool) {
	_, err := fmt.Sscanf(name, "%10d-%16d-%16d", &id.index, &id.first, &id.base)
	return id, err == nil && id.fileName() == name && id.index > 0 && id.first > 0 && id.base >= 0
}

// segment is a file of an open journal. Journal.mu guards what can change.
type segment struct {
	segmentID
	name       string
	end        position // after the mark of the last synced commit
	seekPoints seekPoints

	// Readers share one handle, so that trimming can close it and a stuck
	// reader can't keep a removed file's space.
	shared  disk.File
	readers int
}

// listing is the content of a journal's directory.
type listing struct {
	// segments stops short of any gap. The end of the last one is not yet known.
	segments []*segment
	gap      *DamageError
	temps    []string
}

func list(fsys disk.FS, dir string) (listing, error) {
	var l listing
	files, err := fsys.ReadDir(dir)
	if err != nil {
		return l, err
	}
	for _, file := range files {
		switch name := file.Name(); {
		case strings.HasSuffix(name, segmentSuffix+disk.TempSuffix):
			l.temps = append(l.temps, path.Join(dir, name))
		case strings.HasSuffix(name, segmentSuffix) && !strings.HasPrefix(name, ".") && l.gap == nil:
			l.add(dir, name)
		}
	}
	return l, nil
}

func (l *listing) add(dir, file string) {
	name := path.Join(dir, file)
	id, ok := parseSegmentName(file)
	if !ok {
		l.gap = &DamageError{Segment: name, Reason: "the name is not that of a segment"}
		return
	}
	if n := len(l.segments); n > 0 {
		prev := l.segments[n-1]
		if id.index != prev.index+1 || id.first < prev.first || id.base <= prev.base {
			l.gap = &DamageError{Segment: prev.name, Reason: "the segment after it is missing"}
			return
		}
		prev.end = position{offset: id.base - prev.base, next: id.first}
	}
	l.segments = append(l.segments, &segment{segmentID: id, name: name})
}

// seekPoints are places from which a reader may start, in order.
type seekPoints []position

// note adds p if it is far enough from the last one.
func (l *seekPoints) note(p position) {
	if n := len(*l); n == 0 || p.offset-(*l)[n-1].offset >= seekPointSpacing {
		*l = append(*l, p)
	}
}

// seek returns the latest known place from which record seq lies ahead.
func (s *segment) seek(seq uint64) position {
	i := sort.Search(len(s.seekPoints), func(i int) bool { return s.seekPoints[i].next > seq })
	if i == 0 {
		return s.start()
	}
	return s.seekPoints[i-1]
}
