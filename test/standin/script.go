package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	banner = "Welcome to the stand-in\n"
	junk   = "\x1b[?25h"
	// usualFrame is the size of one of real Pi's deltas.
	usualFrame = 290
	// stampWidth is the number of digits in a time in Unix nanoseconds.
	stampWidth = 19
)

type words []string

func (w *words) next() string {
	word := (*w)[0]
	*w = (*w)[1:]
	return word
}

// number takes the next word if it is a number.
func (w *words) number(otherwise float64) float64 {
	if len(*w) > 0 {
		if n, err := strconv.ParseFloat((*w)[0], 64); err == nil {
			w.next()
			return n
		}
	}
	return otherwise
}

func milliseconds(n float64) time.Duration { return time.Duration(n * float64(time.Millisecond)) }

// perform acts out a prompt and returns the reply's final text. That leaves out the deltas, so that the size
// of the closing frames does not depend on them.
func (r *run) perform(prompt string) (text string, failed bool) {
	for script := words(strings.Fields(prompt)); len(script) > 0 && !r.isAborted(); {
		switch script.next() {
		case "deltas":
			count := int(script.number(1))
			r.stream(count, milliseconds(script.number(0)), int(script.number(usualFrame)))
			text = fmt.Sprint(count, " deltas")
		case "bursts":
			count := int(script.number(1))
			r.burst(count, int(script.number(1)))
			text = fmt.Sprint(count, " bursts")
		case "frame":
			r.stream(1, 0, int(script.number(usualFrame)))
			text = "1 frame"
		case "bytewise":
			r.out.bytewise.Store(true)
		case "banner":
			r.out.write([]byte(banner))
		case "line":
			if len(script) > 0 {
				r.out.write([]byte(script.next() + "\n"))
			}
		case "junk":
			r.junk = true
		case "dialog":
			text = fmt.Sprint("answer: ", r.confirm(milliseconds(script.number(0))))
		case "stubborn":
			r.stubborn.Store(true)
			r.hang()
		case "hang":
			r.hang()
		case "fail":
			failed = true
		case "exit":
			code := int(script.number(1))
			fmt.Fprintln(os.Stderr, strings.Join(script, " "))
			os.Exit(code)
		}
	}
	if text == "" && !r.isAborted() {
		text = "echo: " + prompt
		r.out.emit(delta(text)...)
	}
	return text, failed
}

func delta(text string) object { return update("type", "text_delta", "contentIndex", 0, "delta", text) }

// hang first says so, which gives a test something to wait for.
func (r *run) hang() {
	r.out.emit(delta("hanging")...)
	<-r.aborted
}

// blank returns a delta that is filled in over and over, so that a flood costs little but its writes. stamp
// puts the time in it.
func blank(size int) (frame []byte, stamp func()) {
	head, tail, _ := bytes.Cut(encode(delta("@")), []byte("@"))
	padding := max(size-len(head)-stampWidth-len(" ")-len(tail), 0)
	frame = slices.Concat(head, bytes.Repeat([]byte(" "), stampWidth+1), bytes.Repeat([]byte("x"), padding), tail, []byte("\n"))
	// This appends in place, over the spaces.
	return frame, func() { strconv.AppendInt(frame[:len(head)], time.Now().UnixNano(), 10) }
}

// burst puts many deltas in each write, as the producer of a stream would.
func (r *run) burst(count, deltas int) {
	frame, stamp := blank(usualFrame)
	var frames []byte
	for i := 0; i < count && !r.isAborted(); i++ {
		frames = frames[:0]
		for range deltas {
			stamp()
			frames = append(frames, frame...)
		}
		r.out.write(frames)
	}
}

func (r *run) stream(count int, pause time.Duration, size int) {
	frame, stamp := blank(size)
	for i := 0; i < count && !r.isAborted(); i++ {
		if pause > 0 {
			select {
			case <-time.After(pause):
			case <-r.aborted:
				return
			}
		}
		stamp()
		r.out.write(frame)
	}
}

func (r *run) confirm(timeout time.Duration) bool {
	id := newUUID()
	request := object{"type", "extension_ui_request", "id", id, "method", "confirm", "title", "Question", "message", "Go on?"}
	var expired <-chan time.Time
	if timeout > 0 {
		request, expired = append(request, "timeout", timeout.Milliseconds()), time.After(timeout)
	}
	answers := make(chan bool, 1)
	r.mu.Lock()
	r.dialog, r.answers = id, answers
	r.mu.Unlock()
	r.out.emit(request...)
	select {
	case confirmed := <-answers:
		return confirmed
	case <-expired:
		return false
	}
}
