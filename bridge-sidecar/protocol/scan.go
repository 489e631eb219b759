package protocol

import (
	"bytes"
	"slices"
	"strings"
	"time"
)

// frameScanner decodes the one shape that nearly all records have, as AppendHead writes it, without
// reading the frame: the bridge has checked that already. The records of a batch share their allocations.
type frameScanner struct {
	// lines is how many are left to decode, the current one included.
	lines   int
	records []Record
	cursors strings.Builder
	// middle is what lay between the last cursor and its frame, which frames that left Pi together share.
	middle []byte
	time   time.Time
	turn   uint64
}

// scan returns nil for any other input.
func (s *frameScanner) scan(line []byte) *Record {
	rest, ok := bytes.CutPrefix(line, []byte(`{"op":"record","seq":`))
	if !ok {
		return nil
	}
	seq, rest := cutNumber(rest)
	cursor, rest, _ := cutText(rest, `,"cursor":"`)
	if s.middle == nil || !bytes.HasPrefix(rest, s.middle) {
		s.middle = s.scanMiddle(rest)
	}
	start, end := len(s.middle), len(rest)-1
	if s.middle == nil || end-start < len("{}") || rest[end] != '}' {
		return nil
	}
	r := s.allocate(cursor)
	r.Seq, r.Time, r.Turn = seq, s.time, TurnNumber(s.turn)
	r.Kind, r.Frame = KindFrame, rest[start:end:end]
	return r
}

func (s *frameScanner) scanMiddle(data []byte) []byte {
	stamp, rest, ok := cutText(data, `,"time":"`)
	if !ok || s.time.UnmarshalText(stamp) != nil {
		return nil
	}
	s.turn = 0
	if digits, ok := bytes.CutPrefix(rest, []byte(`,"turn":`)); ok {
		s.turn, rest = cutNumber(digits)
	}
	rest, ok = bytes.CutPrefix(rest, []byte(`,"kind":"frame","frame":`))
	if !ok {
		return nil
	}
	return data[:len(data)-len(rest)]
}

// maxShare bounds the records that one allocation serves, and so what one record can keep alive.
const maxShare = 128

func (s *frameScanner) allocate(cursor []byte) *Record {
	if len(s.records) == 0 {
		s.records = make([]Record, min(s.lines, maxShare))
		s.cursors.Reset()
		s.cursors.Grow(len(s.records) * min(len(cursor), MaxNameBytes))
	}
	r, start := &s.records[0], s.cursors.Len()
	s.cursors.Write(cursor)
	s.records, r.Cursor = s.records[1:], Cursor(s.cursors.String()[start:])
	return r
}

// splitRecord decodes any other record that ends with a frame, also without reading the frame, which
// may be large, or nested more deeply than encoding/json allows.
func splitRecord(data []byte) (*Record, bool) {
	if !bytes.HasPrefix(data, []byte(`{"op":"record",`)) {
		return nil, false
	}
	head, rest, ok := bytes.Cut(data, []byte(`,"frame":`))
	end := len(rest) - 1
	if !ok || end < len("{}") || rest[end] != '}' {
		return nil, false
	}
	record := new(Record)
	if err := record.UnmarshalJSON(append(slices.Clip(head), '}')); err != nil {
		return nil, false
	}
	record.Frame = rest[:end:end]
	return record, record.Kind == KindFrame || record.Kind == KindCommand
}

// cutNumber reads at most 18 digits, so that it can't overflow.
func cutNumber(data []byte) (n uint64, rest []byte) {
	i := 0
	for ; i < min(len(data), 18) && '0' <= data[i] && data[i] <= '9'; i++ {
		n = n*10 + uint64(data[i]-'0')
	}
	return n, data[i:]
}

// cutText reads a string with no escapes after prefix. On failure rest is empty.
func cutText(data []byte, prefix string) (text, rest []byte, ok bool) {
	if len(data) < len(prefix) || string(data[:len(prefix)]) != prefix {
		return nil, nil, false
	}
	data = data[len(prefix):]
	end := bytes.IndexByte(data, '"')
	if end < 0 || bytes.IndexByte(data[:end], '\\') >= 0 {
		return nil, nil, false
	}
	return data[:end], data[end+1:], true
}
