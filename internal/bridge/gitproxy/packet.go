package gitproxy

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Git frames its messages as packets: four hexadecimal digits give a packet's length, themselves included, and a
// length of zero ends a list.
const (
	lengthSize = 4
	flush      = "0000"
	maxPacket  = 65520

	dataBand, errorBand = "\x01", "\x03"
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

// pieceReader yields the pieces that next returns, until that fails. A piece may come with the error.
type pieceReader struct {
	next    func() (string, error)
	pending string
	err     error
}

func (r *pieceReader) Read(into []byte) (int, error) {
	n := 0
	// Each read is flushed to git, so it takes as many pieces as fit.
	for n < len(into) {
		if r.pending == "" && r.err != nil {
			return n, r.err
		}
		if r.pending == "" {
			r.pending, r.err = r.next()
		}
		copied := copy(into[n:], r.pending)
		r.pending = r.pending[copied:]
		n += copied
	}
	return n, nil
}

// listReader yields the packets of one list as they were sent, and nothing after its end.
func listReader(from io.Reader) io.Reader {
	return &pieceReader{next: func() (string, error) {
		content, err := readPacket(from)
		switch {
		case errors.Is(err, errFlush):
			return flush, io.EOF
		case errors.Is(err, io.EOF):
			return "", io.ErrUnexpectedEOF
		case err != nil:
			return "", err
		}
		return packet(content), nil
	}}
}

// bandReader yields the data among packets that each start with the number of a band.
func bandReader(from io.Reader) io.Reader {
	return &pieceReader{next: func() (string, error) {
		content, err := readPacket(from)
		switch {
		case err != nil:
			return "", err
		case strings.HasPrefix(content, errorBand):
			return "", fmt.Errorf("the host says: %.200q", content[1:])
		case strings.HasPrefix(content, dataBand):
			return content[1:], nil
		}
		return "", nil
	}}
}
