package gitproxy

import (
	"errors"
	"fmt"
	"io"
	"strconv"
)

// Git frames its messages as packets: four hexadecimal digits give a packet's length, themselves included, and a
// length of zero ends a list.
const (
	lengthSize = 4
	flush      = "0000"
	maxPacket  = 65520
)

var errFlush = errors.New("the list of packets has ended")

// readPacket reads nothing beyond the packet. It returns errFlush at the end of a list.
func readPacket(from io.Reader) (string, error) {
	var digits [lengthSize]byte
	if _, err := io.ReadFull(from, digits[:]); err != nil {
		return "", err
	}
	if string(digits[:]) == flush {
		return "", errFlush
	}
	length, err := strconv.ParseUint(string(digits[:]), 16, 16)
	if err != nil || length < lengthSize || length > maxPacket {
		return "", fmt.Errorf("%q is not the length of a packet of git's", digits)
	}
	content := make([]byte, length-lengthSize)
	_, err = io.ReadFull(from, content)
	return string(content), err
}

func packet(content string) string { return fmt.Sprintf("%04x%s", len(content)+lengthSize, content) }

// skipList reads up to the end of a list.
func skipList(from io.Reader) error {
	for {
		_, err := readPacket(from)
		if errors.Is(err, errFlush) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// listReader yields the packets of one list as they were sent, and nothing after its end.
type listReader struct {
	from    io.Reader
	pending string
	ended   bool
}

func (l *listReader) Read(into []byte) (int, error) {
	n := 0
	for n < len(into) && (l.pending != "" || !l.ended) {
		if l.pending == "" {
			if err := l.next(); err != nil {
				return n, err
			}
		}
		copied := copy(into[n:], l.pending)
		l.pending = l.pending[copied:]
		n += copied
	}
	if l.ended && l.pending == "" {
		return n, io.EOF
	}
	return n, nil
}

func (l *listReader) next() error {
	content, err := readPacket(l.from)
	switch {
	case errors.Is(err, errFlush):
		l.pending, l.ended = flush, true
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	case err != nil:
		return err
	default:
		l.pending = packet(content)
	}
	return nil
}
