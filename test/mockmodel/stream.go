package mockmodel

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

type object = map[string]any

// Delta is the text of the delta numbered i, from 0, in an answer to "deltas" or "gate".
func Delta(i int) string { return "w" + strconv.Itoa(i) + " " }

// format is a provider's wire format, for one request and its answer.
type format interface {
	messages(body gjson.Result) []Message
	begin(s *stream)
	text(s *stream, text string)
	call(s *stream, id, tool string, arguments object)
	// finish takes the reason in OpenAI's words.
	finish(s *stream, reason string)
}

// stream writes one answer as server-sent events. Once the client has gone, ctx ends and it writes nothing more.
type stream struct {
	ctx          context.Context
	w            http.ResponseWriter
	format       format
	serial       int
	promptTokens int
	started      bool
}

func (s *stream) begin() {
	if !s.started {
		s.started = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.format.begin(s)
	}
}

func (s *stream) text(text string) {
	s.begin()
	s.format.text(s, text)
}

func (s *stream) say(text string) {
	s.text(text)
	s.finish("stop")
}

// deltas keeps its pace as a model does. With a sleep after each, the pace would follow the reader's latency.
func (s *stream) deltas(from, to int, pause time.Duration) {
	ticks := time.Tick(pause)
	for i := from; i < to && s.ctx.Err() == nil; i++ {
		s.text(Delta(i))
		if pause > 0 {
			select {
			case <-ticks:
			case <-s.ctx.Done():
			}
		}
	}
}

// comments keeps the connection busy until the client goes.
func (s *stream) comments() {
	s.begin()
	for ticks := time.Tick(100 * time.Millisecond); s.ctx.Err() == nil; <-ticks {
		s.write(": still there")
	}
}

func (s *stream) callBash(command string) { s.call("bash", object{"command": command}) }

func (s *stream) call(tool string, arguments object) {
	s.begin()
	s.format.call(s, fmt.Sprint("call_", s.serial), tool, arguments)
	s.finish("tool_calls")
}

func (s *stream) finish(reason string) {
	s.begin()
	s.format.finish(s, reason)
}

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
