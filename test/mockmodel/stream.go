package mockmodel

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

type object = map[string]any

// Delta is the text of the delta numbered i, from 0, in an answer to "deltas" or "gate".
func Delta(i int) string { return "w" + strconv.Itoa(i) + " " }

// stream writes one answer as server-sent events. Once the client has gone, ctx ends and it writes nothing more.
type stream struct {
	ctx     context.Context
	w       http.ResponseWriter
	serial  int
	started bool
}

func (s *stream) say(text string, promptTokens int) {
	s.chunk(object{"content": text}, nil, nil)
	s.finish("stop", promptTokens)
}

func (s *stream) deltas(from, to int, pause time.Duration) {
	for i := from; i < to && s.ctx.Err() == nil; i++ {
		s.chunk(object{"content": Delta(i)}, nil, nil)
		if pause > 0 {
			select {
			case <-time.After(pause):
			case <-s.ctx.Done():
			}
		}
	}
}

// comments keeps the connection busy until the client goes.
func (s *stream) comments() {
	s.chunk(object{}, nil, nil)
	for ticks := time.Tick(100 * time.Millisecond); s.ctx.Err() == nil; <-ticks {
		s.write(": still there")
	}
}

func (s *stream) callBash(command string) {
	call := object{
		"index": 0, "id": fmt.Sprint("call_", s.serial), "type": "function",
		"function": object{"name": "bash", "arguments": encode(object{"command": command})},
	}
	s.chunk(object{"tool_calls": []object{call}}, nil, nil)
}

func (s *stream) finish(reason string, promptTokens int) {
	s.chunk(object{}, reason, object{"prompt_tokens": promptTokens, "completion_tokens": 5})
	s.event("[DONE]")
}

func (s *stream) chunk(delta object, finishReason, usage any) {
	if !s.started {
		s.started = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.chunk(object{"role": "assistant"}, nil, nil)
	}
	s.event(encode(object{
		"id": fmt.Sprint("mock-", s.serial), "model": "mock", "usage": usage,
		"choices": []object{{"index": 0, "delta": delta, "finish_reason": finishReason}},
	}))
}

func (s *stream) event(data string) { s.write("data: " + data) }

func (s *stream) write(line string) {
	if s.ctx.Err() != nil {
		return
	}
	_, _ = fmt.Fprintf(s.w, "%s\n\n", line)
	_ = http.NewResponseController(s.w).Flush()
}

func encode(value object) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Every value here is a string, a number, or made of them.
	}
	return string(data)
}
