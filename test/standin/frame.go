package main

import (
	"bytes"
	"encoding/json"
	"io"
	"sync"
	"sync/atomic"
)

// object is a JSON object, as alternating keys and values. Unlike a map it keeps Pi's order of keys.
type object []any

func (o object) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, item := range o {
		if i%2 == 1 {
			text = append(text, ':')
		} else if i > 0 {
			text = append(text, ',')
		}
		text = append(text, encode(item)...)
	}
	return append(text, '}'), nil
}

// encode returns value as one line of JSON without its line feed. Like Pi, it leaves <, > and & as they are.
func encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	check(encoder.Encode(value))
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

// output is stdout. As in Pi, each frame is a write of its own.
type output struct {
	mu       sync.Mutex
	to       io.Writer
	bytewise atomic.Bool
}

func (o *output) emit(frame ...any) { o.write(append(encode(object(frame)), '\n')) }

func (o *output) write(text []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	step := len(text)
	if o.bytewise.Load() {
		step = 1
	}
	for ; len(text) > 0; text = text[step:] {
		_, err := o.to.Write(text[:step])
		check(err)
	}
}

func usage(input, output int) object {
	return object{
		"input", input, "output", output, "cacheRead", 0, "cacheWrite", 0, "totalTokens", input + output,
		"cost", object{"input", 0, "output", 0, "cacheRead", 0, "cacheWrite", 0, "total", 0},
	}
}

func textContent(text string) []object { return []object{{"type", "text", "text", text}} }

func update(event ...any) object {
	return object{"type", "message_update", "usage", usage(0, 0), "assistantMessageEvent", object(event)}
}
