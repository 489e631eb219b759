package providers

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"

	"github.com/tidwall/gjson"
)

const (
	// modelWindow is how much of a request is searched for its model. Pi puts it first.
	modelWindow = 4 << 10
	// maxUsageBytes bounds the object with a reply's counts, and maxCount each of them.
	maxUsageBytes = 16 << 10
	maxCount      = 1 << 32
)

// Google and Bedrock name the model in the path.
var (
	googleCall  = regexp.MustCompile(`/models/([^/:]+):\w+$`)
	bedrockCall = regexp.MustCompile(`/model/([^/]+)/[\w-]+$`)
)

// RequestedModel returns the id of the model that a request is for, or nothing. The body can still be read whole.
func RequestedModel(r *http.Request) string {
	for _, call := range []*regexp.Regexp{googleCall, bedrockCall} {
		if match := call.FindStringSubmatch(r.URL.EscapedPath()); match != nil {
			model, _ := url.PathUnescape(match[1]) // It has just been escaped.
			return model
		}
	}
	body := bufio.NewReaderSize(r.Body, modelWindow)
	r.Body = struct {
		io.Reader
		io.Closer
	}{body, r.Body}
	// An error comes again when the body is sent.
	start, _ := body.Peek(modelWindow)
	return gjson.GetBytes(start, "model").Str
}

// Tokens are counted as Pi counts them: no token is of two kinds.
type Tokens struct {
	Input      int64 `json:"input,omitempty"`
	Output     int64 `json:"output,omitempty"`
	CacheRead  int64 `json:"cacheRead,omitempty"`
	CacheWrite int64 `json:"cacheWrite,omitempty"`
}

// Total sums the kinds.
func (t Tokens) Total() int64 { return t.prompt() + t.Output }

// Plus adds kind by kind.
func (t Tokens) Plus(more Tokens) Tokens {
	return Tokens{t.Input + more.Input, t.Output + more.Output, t.CacheRead + more.CacheRead, t.CacheWrite + more.CacheWrite}
}

func (t Tokens) prompt() int64 { return t.Input + t.CacheRead + t.CacheWrite }

// CountTokens returns a reply's body, unchanged. Before it hands over the bytes that report tokens, it calls add with
// those that are new. It takes streams and whole replies, in any of Pi's wire formats, and keeps little of either.
// What a reply has left unreported when it ends or is closed is estimated.
func CountTokens(body io.ReadCloser, path string, prompt *Prompt, add func(Tokens)) io.ReadCloser {
	c := &counter{body: body, prompt: prompt, add: add, name: []byte(`"usage"`)}
	if googleCall.MatchString(path) {
		c.name = []byte(`"usageMetadata"`)
		// Google tells only at the end how much of the prompt was cached, and so cheap.
		c.awaited = []byte(`"finishReason"`)
	}
	return c
}

// counter needs no knowledge of a format's framing: inside a JSON string, the quotes of name would be escaped.
type counter struct {
	body   io.ReadCloser
	prompt *Prompt
	add    func(Tokens)
	name   []byte
	// awaited is text that has yet to be seen. The counts are due from the first report after it, or at the reply's end.
	awaited []byte
	due     bool
	// window is the text that has not been dealt with.
	window          []byte
	reported, added Tokens
	// unreported measures what the model has written since its output was last reported.
	unreported textMeter
	ended      bool
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.body.Read(p)
	c.unreported.add(p[:n])
	c.window = append(c.window, p[:n]...)
	c.window = append(c.window[:0], c.scan(c.window)...)
	if err != nil {
		c.end(errors.Is(err, io.EOF))
	} else if c.due {
		c.flush()
	}
	return n, err
}

func (c *counter) Close() error {
	c.end(false)
	return c.body.Close()
}

// end adds the estimates. A whole reply needs none if it has counts, or if no model wrote it.
func (c *counter) end(whole bool) {
	if c.ended {
		return
	}
	c.ended = true
	if !whole || c.reported == (Tokens{}) && c.unreported.size > 0 {
		if c.reported.prompt() == 0 {
			c.reported.Input = c.prompt.Estimate().Input
		}
		c.reported.Output += estimate(c.unreported.size)
	}
	c.flush()
}

// scan returns the end of text that may be the start of some counts.
func (c *counter) scan(text []byte) []byte {
	for {
		before, after, found := bytes.Cut(text, c.name)
		if bytes.Contains(before, c.awaited) {
			c.awaited = nil
		}
		if !found {
			return text[max(len(text)-len(c.name), 0):]
		}
		text = text[len(before):]
		value := bytes.TrimLeft(after, ": \t\r\n")
		if len(value) > 0 && value[0] != '{' {
			text = value
			continue
		}
		var usage json.RawMessage
		err := json.NewDecoder(bytes.NewReader(value)).Decode(&usage)
		incomplete := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if incomplete && len(text) < maxUsageBytes {
			return text
		}
		text = value[len(usage):]
		c.note(readUsage(gjson.ParseBytes(usage)), text)
		c.due = c.awaited == nil
	}
}

// note takes a report, which may repeat the ones before it or leave out what they said, and the text after it.
func (c *counter) note(t Tokens, after []byte) {
	if t.prompt() > 0 {
		c.reported.Input, c.reported.CacheRead, c.reported.CacheWrite = t.Input, t.CacheRead, t.CacheWrite
	}
	if t.Output > c.reported.Output {
		c.reported.Output = t.Output
		c.unreported = textMeter{}
		c.unreported.add(after)
	}
}

// flush takes nothing back. Where a report moves tokens to another kind, they stay as they were counted.
func (c *counter) flush() {
	left := max(c.reported.prompt()-c.added.prompt(), 0)
	take := func(reported, added int64) int64 {
		n := min(max(reported-added, 0), left)
		left -= n
		return n
	}
	more := Tokens{
		Input:      take(c.reported.Input, c.added.Input),
		CacheRead:  take(c.reported.CacheRead, c.added.CacheRead),
		CacheWrite: take(c.reported.CacheWrite, c.added.CacheWrite),
		Output:     c.reported.Output - c.added.Output,
	}
	c.added = c.added.Plus(more)
	if more != (Tokens{}) {
		c.add(more)
	}
}

func readUsage(usage gjson.Result) Tokens {
	// count returns the first of the fields that is set.
	count := func(paths ...string) int64 {
		for _, path := range paths {
			if n := usage.Get(path).Num; n > 0 {
				return int64(min(n, maxCount))
			}
		}
		return 0
	}
	// OpenAI's formats and Google's count cached tokens in the prompt too. Anthropic's, Bedrock's and Pi's own do not.
	readInPrompt := count("prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens",
		"input_tokens_details.cached_tokens", "cachedContentTokenCount")
	writtenInPrompt := count("prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens")
	t := Tokens{
		Input:      max(count("prompt_tokens", "input_tokens", "promptTokenCount", "inputTokens", "input")-readInPrompt-writtenInPrompt, 0),
		Output:     count("completion_tokens", "output_tokens", "candidatesTokenCount", "outputTokens", "output") + count("thoughtsTokenCount"),
		CacheRead:  readInPrompt,
		CacheWrite: writtenInPrompt,
	}
	// A gateway may add Anthropic's fields to OpenAI's.
	if !usage.Get("prompt_tokens").Exists() {
		t.CacheRead += count("cache_read_input_tokens", "cacheReadInputTokens", "cacheRead")
		t.CacheWrite += count("cache_creation_input_tokens", "cacheWriteInputTokens", "cacheWrite")
	}
	return t
}
