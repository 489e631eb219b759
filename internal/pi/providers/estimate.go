package providers

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"
	"unicode/utf8"
)

const (
	bytesPerToken = 4
	// maxWord is how much counts of a word. A longer one is an image in base64, which costs about this much at any size.
	maxWord = 8 << 10
	// maxField is above the length of each of textFields.
	maxField = 32
)

// textFields hold what a model writes, in Pi's wire formats. The rest of a stream is framing, and many times larger.
var textFields = map[string]bool{
	"content": true, "text": true, "delta": true, "refusal": true, "arguments": true, "partial_json": true, "input": true,
	"thinking": true, "reasoning": true, "reasoning_content": true, "reasoning_text": true,
}

func estimate(size int64) int64 { return (size + bytesPerToken - 1) / bytesPerToken }

// Prompt is a request's body, measured while it is sent.
type Prompt struct {
	io.ReadCloser
	word int
	size atomic.Int64
}

// MeasurePrompt replaces the request's body with the Prompt.
func MeasurePrompt(r *http.Request) *Prompt {
	prompt := &Prompt{ReadCloser: r.Body}
	r.Body = prompt
	return prompt
}

func (p *Prompt) Read(into []byte) (int, error) {
	n, err := p.ReadCloser.Read(into)
	var size int64
	for _, b := range into[:n] {
		p.word++
		if b == ' ' || b == '"' || b >= utf8.RuneSelf {
			p.word = 0
		}
		if p.word <= maxWord {
			size++
		}
	}
	p.size.Add(size)
	return n, err
}

// Estimate returns about how many tokens have been sent.
func (p *Prompt) Estimate() Tokens { return Tokens{Input: estimate(p.size.Load())} }

// textMeter measures the values of textFields in a reply. It goes by quotes alone, so any framing may lie between them.
type textMeter struct {
	size int64
	// current is the start of what has followed the last quote, and previous of what came before that quote.
	previous, current []byte
	inText, escaped   bool
}

func (m *textMeter) add(data []byte) {
	for _, b := range data {
		switch {
		case m.inText && (m.escaped || b != '"'):
			m.escaped = !m.escaped && b == '\\'
			m.size++
		case m.inText:
			m.inText = false
		case b == '"':
			m.inText = string(bytes.TrimSpace(m.current)) == ":" && textFields[string(m.previous)]
			m.previous, m.current = m.current, m.previous[:0]
		case len(m.current) < maxField:
			m.current = append(m.current, b)
		}
	}
}
