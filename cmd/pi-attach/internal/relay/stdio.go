package relay

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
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
			if err != nil && len(line) == 0 && refusal == nil {
				return
			}
			if !yield(line, refusal) || err != nil {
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
	for {
		at := slices.IndexFunc(frame, func(c byte) bool { return c >= utf8.RuneSelf })
		if at < 0 {
			break
		}
		_, _ = out.Write(frame[:at])
		r, size := utf8.DecodeRune(frame[at:])
		for _, unit := range utf16.AppendRune(nil, r) {
			escape := append(out.AvailableBuffer(), `\u`...)
			_, _ = out.Write(hex.AppendEncode(escape, []byte{byte(unit >> 8), byte(unit)}))
		}
		frame = frame[at+size:]
	}
	_, _ = out.Write(frame)
	_ = out.WriteByte('\n')
}
