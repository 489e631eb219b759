package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	// closeLatency is how long a read may take to notice that its Input was closed.
	closeLatency = 50 * time.Millisecond
	readBytes    = 4 << 10
)

// Input is a line editor below the screen's output. Close it to give the terminal back.
type Input struct {
	// Lines gets each line that is entered; a paste counts as one. Ctrl-C and Ctrl-D close it.
	Lines <-chan string

	screen  *Screen
	saved   *term.State
	keys    keys
	closing chan struct{}
	closed  chan struct{}
}

// OpenInput starts the editor. The screen must be Interactive.
func (s *Screen) OpenInput(prompt Text) (*Input, error) { return s.openInput(prompt, false) }

// Ask is OpenInput for a question, which keys that were pressed before it was shown must not answer.
func (s *Screen) Ask(prompt Text) (*Input, error) { return s.openInput(prompt, true) }

func (s *Screen) openInput(prompt Text, discard bool) (*Input, error) {
	saved, err := term.MakeRaw(int(s.In.Fd()))
	if err != nil {
		return nil, fmt.Errorf("reading from the terminal: %w", err)
	}
	if discard {
		s.discardTyped()
	}
	lines := make(chan string)
	in := &Input{Lines: lines, screen: s, saved: saved, closing: make(chan struct{}), closed: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endStream()
	_, _ = io.WriteString(s.tty, clearRow)
	s.editor = term.NewTerminal(keyboard{in}, s.forTerminal(prompt))
	s.editor.SetBracketedPasteMode(true)
	in.resize()
	go in.read(lines)
	return in, nil
}

func (s *Screen) discardTyped() {
	for buffer := make([]byte, readBytes); ; {
		if ready, _ := s.awaitKey(0); !ready {
			return
		}
		if _, err := s.In.Read(buffer); err != nil {
			return // The editor's own read reports it.
		}
	}
}

// awaitKey uses select, since a blocked read of a terminal can't be interrupted and macOS can't poll one.
func (s *Screen) awaitKey(limit time.Duration) (bool, error) {
	fd := int(s.In.Fd())
	for {
		var readable unix.FdSet
		readable.Set(fd)
		ready, err := unix.Select(fd+1, &readable, nil, nil, new(unix.NsecToTimeval(limit.Nanoseconds())))
		if !errors.Is(err, unix.EINTR) {
			return ready > 0, err
		}
	}
}

func (s *Screen) forTerminal(text Text) string {
	if s.fancy {
		return string(text)
	}
	return Clean(string(text))
}

// SetPrompt changes what stands before the line being typed.
func (in *Input) SetPrompt(prompt Text) {
	s := in.screen
	s.mu.Lock()
	defer s.mu.Unlock()
	s.editor.SetPrompt(s.forTerminal(prompt))
	s.draw("")
}

// Close erases a line that was not entered, and restores the terminal.
func (in *Input) Close() {
	close(in.closing)
	<-in.closed
	s := in.screen
	s.mu.Lock()
	defer s.mu.Unlock()
	s.editor.SetBracketedPasteMode(false)
	s.editor = nil
	_, _ = io.WriteString(s.tty, "\r\x1b[J")
	if !s.fancy {
		s.endStream()
	}
	_ = term.Restore(int(s.In.Fd()), in.saved)
}

func (in *Input) read(lines chan<- string) {
	defer close(in.closed)
	defer close(lines)
	for {
		line, err := in.readLine()
		if err != nil {
			return
		}
		select {
		case lines <- line:
		case <-in.closing:
			return
		}
	}
}

// readLine holds the screen's lock except while it waits for a key, so that no output lands between
// the echo of Enter and the note that the open row is no longer just above the editor.
func (in *Input) readLine() (string, error) {
	s := in.screen
	s.mu.Lock()
	defer s.mu.Unlock()
	var pasted []string
	for {
		line, err := s.editor.ReadLine()
		if err != nil && !errors.Is(err, term.ErrPasteIndicator) {
			return "", err
		}
		s.endStream()
		if pasted = append(pasted, line); !in.keys.pasting {
			return strings.TrimRight(strings.Join(pasted, "\n"), "\n"), nil
		}
	}
}

func (in *Input) resize() {
	if columns, rows, err := term.GetSize(int(in.screen.tty.Fd())); err == nil && columns > 0 {
		_ = in.screen.editor.SetSize(columns, rows)
	}
}

// keyboard is the terminal as the editor sees it.
type keyboard struct{ *Input }

func (k keyboard) Write(p []byte) (int, error) { return k.screen.tty.Write(p) }

func (k keyboard) Read(p []byte) (int, error) {
	k.screen.mu.Unlock()
	defer k.resize()
	defer k.screen.mu.Lock()
	for {
		if n := k.keys.take(p); n > 0 {
			return n, nil
		}
		select {
		case <-k.closing:
			return 0, io.EOF
		default:
		}
		ready, err := k.screen.awaitKey(closeLatency)
		if ready {
			typed := make([]byte, readBytes)
			var n int
			n, err = k.screen.In.Read(typed)
			k.keys.unread = typed[:n]
		}
		if err != nil {
			return 0, err
		}
	}
}

// Confirm asks a question to which anything but yes is no. The screen must be Interactive.
func (s *Screen) Confirm(ctx context.Context, question string) (bool, error) {
	in, err := s.Ask(Bold("%s [y/N] ", question))
	if err != nil {
		return false, err
	}
	defer in.Close()
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case line := <-in.Lines:
		answer := strings.ToLower(strings.TrimSpace(line))
		return answer == "y" || answer == "yes", nil
	}
}
