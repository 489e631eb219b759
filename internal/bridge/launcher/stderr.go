package launcher

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
)

// logPump copies what children write into its pipe to the launcher's log, made printable, and keeps the end.
type logPump struct {
	pipe *pipe
	done chan struct{}

	mu      sync.Mutex
	raw     [4096]byte
	pending int // bytes at the start of raw that wait for the rest of their character
	clean   []byte
	tail    []byte
}

func startLogPump() (*logPump, error) {
	from, err := openPipe()
	if err != nil {
		return nil, err
	}
	l := &logPump{pipe: from, done: make(chan struct{})}
	go func() {
		defer close(l.done)
		// The pump holds the writing end too, so only close ends this.
		for from.raw.Read(func(fd uintptr) bool { return l.copySome(fd) > 0 }) == nil {
			continue
		}
	}()
	return l, nil
}

func (l *logPump) close() {
	l.pipe.close()
	<-l.done
}

func (l *logPump) copySome(fd uintptr) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	n, _ := readNow(fd, l.raw[l.pending:])
	if n == 0 {
		return 0
	}
	var rest []byte
	l.clean, rest = appendPrintable(l.clean[:0], l.raw[:l.pending+n])
	l.pending = copy(l.raw[:], rest)
	// A log that can't be written is no reason to disturb Pi.
	_, _ = os.Stderr.Write(l.clean)
	l.tail = append(l.tail, l.clean...)
	l.tail = slices.Delete(l.tail, 0, max(len(l.tail)-link.MaxDetail, 0))
	return n
}

// takeTail returns the end of what was written since the last call, what is still in the pipe included.
func (l *logPump) takeTail() string {
	_ = l.pipe.raw.Control(func(fd uintptr) {
		for left, n := link.MaxLeftOver, 1; left > 0 && n > 0; left -= n {
			n = l.copySome(fd)
		}
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	tail := string(l.tail)
	l.tail = l.tail[:0]
	if tail != "" && !strings.HasSuffix(tail, "\n") {
		_, _ = os.Stderr.WriteString("\n")
	}
	return strings.TrimSpace(strings.ToValidUTF8(tail, ""))
}

// appendPrintable appends text with everything that a terminal would obey spelled out. It returns the start of
// an unfinished last character as rest.
func appendPrintable(dst, text []byte) (_, rest []byte) {
	for utf8.FullRune(text) {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '\n' || r == '\t':
			dst = append(dst, text[0])
		case size == 1 && (r == utf8.RuneError || unicode.IsControl(r)):
			dst = fmt.Appendf(dst, `\x%02x`, text[0])
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst, text
}

// printableTail returns at most the last limit bytes of text, made printable.
func printableTail(text string, limit int) string {
	clean, _ := appendPrintable(nil, []byte(text))
	return strings.ToValidUTF8(string(clean[max(len(clean)-limit, 0):]), "")
}
