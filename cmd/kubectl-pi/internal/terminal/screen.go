package terminal

import (
	"cmp"
	"io"
	"math"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	clearRow      = "\r\x1b[K"
	rowUp         = "\x1b[A"
	spinnerFrames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	spinInterval  = 100 * time.Millisecond
	// unbounded is the width of a file or a pipe.
	unbounded = math.MaxInt32
	// defaultColumns serves a terminal that does not know its size.
	defaultColumns = 80
)

// Screen is the standard streams. On a terminal it keeps a spinner or a line being typed below all
// output. It is safe for concurrent use. Call Close when done.
type Screen struct {
	In       *os.File
	out, err stream
	// tty is the stream that is drawn on: standard output if that is a terminal, else standard error.
	tty   *os.File
	fancy bool

	mu sync.Mutex
	// row is streamed text that no line feed has ended yet. It is drawn again as it grows, so that it
	// can break between words.
	row      string
	rowShown bool
	// midLine is set while plain standard output stands in the middle of a line.
	midLine bool
	// piped is set once standard output, which is no terminal, has been written to. It may well end up
	// on the same screen, where a spinner would erase it.
	piped    bool
	spinning string
	frame    int
	editor   *term.Terminal
	failure  error

	stop    chan struct{}
	spinner sync.WaitGroup
}

type stream struct {
	*os.File
	terminal bool
}

// NewScreen returns a Screen on the given streams.
func NewScreen(in, out, err *os.File) *Screen {
	s := &Screen{In: in, out: stream{out, isTerminal(out)}, err: stream{err, isTerminal(err)}, stop: make(chan struct{})}
	if s.out.terminal {
		s.tty = out
	} else if s.err.terminal {
		s.tty = err
	}
	if s.fancy = s.tty != nil && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"; s.fancy {
		s.spinner.Go(s.spin)
	}
	return s
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Interactive reports whether a person can be asked.
func (s *Screen) Interactive() bool { return s.err.terminal && s.TypedInput() }

// FullyInteractive reports whether standard output is on that person's terminal too.
func (s *Screen) FullyInteractive() bool { return s.out.terminal && s.Interactive() }

// TypedInput reports whether standard input is a terminal.
func (s *Screen) TypedInput() bool { return isTerminal(s.In) }

// Columns returns the width of standard output, which for a file or a pipe has no bound.
func (s *Screen) Columns() int { return s.columnsOf(s.out) }

// NoteColumns is Columns for standard error.
func (s *Screen) NoteColumns() int { return s.columnsOf(s.err) }

func (s *Screen) columnsOf(to stream) int {
	if !to.terminal {
		return unbounded
	}
	return s.ttyColumns()
}

func (s *Screen) ttyColumns() int {
	columns, _, _ := term.GetSize(int(s.tty.Fd()))
	return cmp.Or(max(columns, 0), defaultColumns)
}

// Print writes lines to standard output.
func (s *Screen) Print(lines ...Text) { s.printTo(s.out, lines) }

// Note writes lines to standard error.
func (s *Screen) Note(lines ...Text) { s.printTo(s.err, lines) }

func (s *Screen) printTo(to stream, lines []Text) {
	var joined strings.Builder
	for _, line := range lines {
		joined.WriteString(string(line) + "\n")
	}
	text := joined.String()
	if !s.fancy || !to.terminal {
		text = Clean(text)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endStream()
	s.put(to, text)
}

// Stream writes a piece of running text to standard output.
func (s *Screen) Stream(text string) {
	if text = Clean(text); text == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.drawn(s.out) {
		s.put(s.out, text)
		s.midLine = !strings.HasSuffix(text, "\n")
		return
	}
	rows := Wrap(s.row+text, s.ttyColumns()-1)
	last := len(rows) - 1
	s.row, rows[last] = rows[last], ""
	s.draw(strings.Join(rows, "\n"))
}

// EndStream ends the line that Stream left open, if it did.
func (s *Screen) EndStream() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endStream()
}

func (s *Screen) endStream() {
	if s.midLine {
		s.midLine = false
		s.write(s.out, "\n")
	}
	s.row, s.rowShown = "", false
}

// JSON writes JSON to standard output: byte for byte, unless that is a terminal.
func (s *Screen) JSON(data []byte) {
	if s.out.terminal {
		data = CleanJSON(data)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endStream()
	s.put(s.out, string(data))
}

// Spin shows what is being waited for, where a spinner is welcome. "" hides it.
func (s *Screen) Spin(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fancy && text != s.spinning && !s.piped {
		s.spinning = text
		s.draw("")
	}
}

func (s *Screen) spin() {
	ticker := time.NewTicker(spinInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
		}
		s.mu.Lock()
		if s.frame++; s.spinning != "" && s.editor == nil {
			s.draw("")
		}
		s.mu.Unlock()
	}
}

// Close leaves the cursor at the start of an empty row. It returns the first failure to write output.
func (s *Screen) Close() error {
	close(s.stop)
	s.spinner.Wait()
	s.Spin("")
	s.EndStream()
	return s.Err()
}

// Err returns the first failure to write standard output.
func (s *Screen) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

func (s *Screen) drawn(to stream) bool { return to.terminal && (s.fancy || s.editor != nil) }

func (s *Screen) put(to stream, text string) {
	if s.drawn(to) {
		s.draw(text)
		return
	}
	if to == s.out && !s.piped {
		if s.piped = true; s.spinning != "" {
			s.spinning = ""
			s.draw("")
		}
	}
	s.write(to, text)
}

func (s *Screen) write(to stream, text string) {
	if _, err := io.WriteString(to, text); to == s.out {
		s.failure = cmp.Or(s.failure, err)
	}
}

// draw puts whole lines above the open row and the spinner or editor, in one write.
func (s *Screen) draw(lines string) {
	text := clearRow
	if s.rowShown {
		text += rowUp + clearRow
	}
	text += lines
	if s.rowShown = s.row != ""; s.rowShown {
		text += s.row + "\n"
	}
	if s.editor != nil {
		_, _ = io.WriteString(s.editor, text)
		return
	}
	if s.spinning != "" {
		frames := []rune(spinnerFrames)
		text += string(Accent("%c ", frames[s.frame%len(frames)]) + Dim("%s", Fit(s.spinning, s.ttyColumns()-3)))
	}
	_, _ = io.WriteString(s.tty, text)
}
