package relay

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync/atomic"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

const pipeBytes = 64 << 10

var errLineTooLong = fmt.Errorf("the line is longer than %d bytes", protocol.MaxFrameBytes)

// intake reads commands ahead of a loop that may be stuck in a write, so that the end of the input is noticed.
type intake struct {
	commands chan *command
	limit    int64
	// size is that of the commands in the channel.
	size atomic.Int64
}

func (in *intake) read(input io.Reader) {
	defer close(in.commands)
	for line, err := range lines(input) {
		c := parseCommand(line, err)
		if in.size.Load()+int64(len(c.frame)) > in.limit {
			c.frame, c.invalid = nil, fmt.Sprintf("over %d bytes of commands would be waiting; read the output", in.limit)
		}
		in.size.Add(int64(len(c.frame)))
		in.commands <- c
	}
}

func (in *intake) taken(c *command) { in.size.Add(-int64(len(c.frame))) }

// lines yields each line, the last one even if it is not ended, and errLineTooLong in place of one past the limit.
func lines(input io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		reader := bufio.NewReaderSize(input, pipeBytes)
		var line []byte
		var refusal error
		for {
			piece, err := reader.ReadSlice('\n')
			if refusal == nil {
				line = append(line, bytes.TrimSuffix(piece, []byte("\n"))...)
			}
			if len(line) > protocol.MaxFrameBytes {
				line, refusal = nil, errLineTooLong
			}
			if errors.Is(err, bufio.ErrBufferFull) {
				continue
			}
			if (err == nil || len(line) > 0 || refusal != nil) && !yield(line, refusal) || err != nil {
				return
			}
			line, refusal = nil, nil
		}
	}
}

// writeFrame writes one line of ASCII. Some daemons decode each chunk of a pipe by itself, and some
// end a line at U+2028. In JSON only a string can hold other characters, so escaping them changes no value.
// A failed write shows at the next Flush.
func writeFrame(out *bufio.Writer, frame []byte) {
	for len(frame) > 0 {
		n := asciiPrefix(frame)
		_, _ = out.Write(frame[:n])
		if frame = frame[n:]; len(frame) == 0 {
			break
		}
		r, size := utf8.DecodeRune(frame)
		frame = frame[size:]
		escaped := out.AvailableBuffer()
		if high, low := utf16.EncodeRune(r); high != utf8.RuneError {
			escaped, r = appendEscape(escaped, high), low
		}
		_, _ = out.Write(appendEscape(escaped, r))
	}
	_ = out.WriteByte('\n')
}

func appendEscape(out []byte, r rune) []byte {
	const digits = "0123456789abcdef"
	return append(out, '\\', 'u', digits[r>>12&15], digits[r>>8&15], digits[r>>4&15], digits[r&15])
}

func asciiPrefix(data []byte) (n int) {
	for n+8 <= len(data) && binary.LittleEndian.Uint64(data[n:])&0x8080808080808080 == 0 {
		n += 8
	}
	for n < len(data) && data[n] < utf8.RuneSelf {
		n++
	}
	return n
}
