package jsonscan

import (
	"bytes"
	"unicode/utf8"
)

const (
	// Lines are compared in blocks, over no more than their first maxShared bytes.
	block     = 16
	maxShared = 1 << 10
)

// Series checks lines that tend to begin alike, as the deltas of one message do. It does not scan again
// what a line shares with the one before it.
type Series struct {
	MaxDepth int

	previous []byte
	// paused is the scanner after the first scanned bytes of previous.
	paused  scanner
	scanned int
}

// Check gives what the function Check would.
func (s *Series) Check(line []byte) error {
	shared := s.remember(line)
	if shared < s.scanned || s.scanned == 0 {
		s.paused, s.scanned = scanner{open: s.paused.open[:0], maxDepth: s.MaxDepth}, 0
	}
	var err error
	if shared > s.scanned {
		if s.paused, err = s.paused.scan(line[s.scanned:shared]); err != nil {
			s.scanned = 0
			return err
		}
		s.scanned = shared
	}

	var stack [32]byte
	resumed := s.paused
	resumed.open = append(stack[:0], resumed.open...)
	if resumed, err = resumed.scan(line[shared:]); err == nil && (!resumed.complete() || !utf8.Valid(line)) {
		return ErrSyntax
	}
	return err
}

// remember makes line the previous one, and returns how much of it was there already.
func (s *Series) remember(line []byte) (shared int) {
	line = line[:min(len(line), maxShared)]
	if bytes.HasPrefix(line, s.previous[:s.scanned]) {
		shared = s.scanned
	}
	for end := shared + block; end <= min(len(line), len(s.previous)) && bytes.Equal(line[shared:end], s.previous[shared:end]); end += block {
		shared = end
	}
	s.previous = append(s.previous[:shared], line[shared:]...)
	return shared
}
