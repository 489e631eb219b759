// Package sessionfile reads Pi's session files. Tools that a model wrote can change them, so nothing
// here trusts a file's kind, size or content, and no line has to fit in memory.
package sessionfile

import (
	"bufio"
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"unicode/utf8"
)

// Limits on a session file.
const (
	MaxFileBytes = 4 << 30
	MaxLineBytes = 256 << 20
	// MaxEntries bounds the entries of one conversation.
	MaxEntries = 2_000_000

	// wholeLineBytes is the longest line that a Scanner holds as it is.
	wholeLineBytes = 64 << 10
	// keptStringBytes is how much of each string it keeps of a longer line, and maxAbridgedBytes
	// how much of such a line in all.
	keptStringBytes  = 32 << 10
	maxAbridgedBytes = 64 << 20
	// grownBytes is where an abridged line gets all the room that it may need. Growing on in steps
	// would leave several times its size behind as garbage.
	grownBytes = 8 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum continues the checksum crc, which starts as 0, over data.
func Checksum(crc uint32, data []byte) uint32 { return crc32.Update(crc, castagnoli, data) }

// Line is one line of a file, without its LF or CRLF.
type Line struct {
	// Number counts from 1 at the place where the scan began.
	Number       int
	Offset, Size int64
	// End is where the next line starts.
	End        int64
	Terminated bool
	Checksum   uint32
	// JSON is the line itself if Whole is set, and otherwise the line with its long strings cut
	// short. It is empty if TooLong is set.
	JSON    []byte
	Whole   bool
	TooLong bool

	cuts []cut
}

// cut is where in an abridged line bytes are left out, and how many.
type cut struct {
	at   int
	size int64
}

// Blank reports whether the line holds nothing but white space, or the zeros that a power cut leaves.
func (l Line) Blank() bool { return !l.TooLong && len(bytes.Trim(l.JSON, " \t\r\x00")) == 0 }

// Scanner reads a part of a file line by line.
type Scanner struct {
	r    *bufio.Reader
	end  int64
	line Line
	err  error
}

// NewScanner reads r between two offsets.
func NewScanner(r io.ReaderAt, from, to int64) *Scanner {
	section := io.NewSectionReader(r, from, to-from)
	return &Scanner{r: bufio.NewReaderSize(section, int(min(to-from+1, wholeLineBytes))), end: to, line: Line{End: from}}
}

// Line returns the line that Scan read. Its JSON is valid until the next Scan.
func (s *Scanner) Line() Line { return s.line }

// Err returns the error, if any, that made Scan stop.
func (s *Scanner) Err() error { return s.err }

// Scan reads the next line, and reports whether there was one.
func (s *Scanner) Scan() bool {
	line := Line{Number: s.line.Number + 1, Offset: s.line.End, End: s.line.End, Whole: true}
	short := abridger{maxBytes: int(min(maxAbridgedBytes+wholeLineBytes, s.end-line.Offset))}
	for more := true; more; {
		chunk, err := s.r.ReadSlice('\n')
		more = errors.Is(err, bufio.ErrBufferFull)
		if more {
			line.Whole = false
			// A CR may be the first half of the line's end.
			if chunk[len(chunk)-1] == '\r' && s.r.UnreadByte() == nil {
				chunk = chunk[:len(chunk)-1]
			}
		} else if err != nil && err != io.EOF {
			s.err = err
			return false
		}
		line.End += int64(len(chunk))
		line.Terminated = err == nil
		if line.Terminated {
			chunk = bytes.TrimSuffix(chunk[:len(chunk)-1], []byte{'\r'})
		}
		line.Size += int64(len(chunk))
		line.Checksum = Checksum(line.Checksum, chunk)
		switch {
		case line.Whole:
			line.JSON = chunk
		case line.Size > MaxLineBytes || len(short.out) > maxAbridgedBytes:
			line.JSON, line.TooLong = nil, true
		default:
			short.write(chunk)
			line.JSON, line.cuts = short.out, short.cuts
		}
	}
	s.line = line
	return line.End > line.Offset
}

// abridger copies JSON but for the ends of long strings. Its output is valid only if its input is.
type abridger struct {
	// maxBytes is the most that out can come to.
	maxBytes int
	out      []byte
	cuts     []cut
	inString bool
	kept     int
	skipping bool
	// escape is -1 after a backslash, and then the hex digits of a \u that are still to come.
	escape int
}

func (a *abridger) write(chunk []byte) {
	if len(a.out) > grownBytes && cap(a.out) < a.maxBytes {
		a.out = append(make([]byte, 0, a.maxBytes), a.out...)
	}
	for _, c := range chunk {
		if !a.inString {
			// A run of zeros is a hole in the file, and may be of any size.
			if c != 0 || len(a.out) == 0 || a.out[len(a.out)-1] != 0 {
				a.out = append(a.out, c)
			}
			a.inString = c == '"'
			a.kept, a.skipping = 0, false
			continue
		}
		if !a.skipping && a.kept >= keptStringBytes && a.escape == 0 && utf8.RuneStart(c) {
			a.skipping = true
			a.cuts = append(a.cuts, cut{at: len(a.out)})
		}
		valid := a.advance(c)
		switch {
		case !a.skipping || !a.inString:
			a.out = append(a.out, c)
			a.kept++
		case !valid && a.out[len(a.out)-1] != 0:
			a.out = append(a.out, 0)
		default:
			a.cuts[len(a.cuts)-1].size++
		}
	}
}

// advance takes a byte inside a string, and reports whether JSON allows it there.
func (a *abridger) advance(c byte) bool {
	switch {
	case a.escape > 0:
		a.escape--
		return bytes.IndexByte([]byte("0123456789abcdefABCDEF"), c) >= 0
	case a.escape < 0:
		a.escape = 0
		if c == 'u' {
			a.escape = 4
		}
		return bytes.IndexByte([]byte(`"\/bfnrtu`), c) >= 0
	case c == '\\':
		a.escape = -1
	case c == '"':
		a.inString = false
	}
	return c >= ' '
}
