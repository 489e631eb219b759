package main

import (
	"fmt"
	"io"
	"unicode"
)

// plainText writes control codes as escapes. Messages quote Pi and its pod, and often end up on a terminal.
type plainText struct{ io.Writer }

func (w plainText) Write(message []byte) (int, error) {
	var text []byte
	for _, r := range string(message) {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			text = fmt.Appendf(text, `\u%04x`, r)
		} else {
			text = append(text, string(r)...)
		}
	}
	_, err := w.Writer.Write(text)
	return len(message), err
}
