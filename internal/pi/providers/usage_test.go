package providers_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

func TestCountTokens(t *testing.T) {
	cached := providers.Tokens{Input: 10, Output: 5, CacheRead: 90}
	for name, c := range map[string]struct {
		path, reply string
		want        providers.Tokens
	}{
		"OpenAI's completions": {reply: `data: {"content":"\"usage\":{\"input\":9}","usage":null}` + "\n\n" +
			`data: {"usage":{"prompt_tokens":100,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":90},"cache_read_input_tokens":90}}`, want: cached},
		"OpenAI's responses, whole": {reply: "{\n  \"usage\" : {\n\"input_tokens\": 100, \"input_tokens_details\": {\"cached_tokens\": 90}, \"output_tokens\": 5}}", want: cached},
		"Anthropic's": {
			reply: `{"usage":{"input_tokens":10,"cache_read_input_tokens":90,"cache_creation_input_tokens":7,"output_tokens":1}} {"usage":{"output_tokens":5}}`,
			want:  providers.Tokens{Input: 10, Output: 5, CacheRead: 90, CacheWrite: 7},
		},
		"Google's": {path: "/v1beta/models/gemini:streamGenerateContent", reply: `{"args":{"usage":{"input":9}},"usageMetadata":{"promptTokenCount":100}}` +
			`{"finishReason":"STOP","usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":90,"candidatesTokenCount":2,"thoughtsTokenCount":3}}`, want: cached},
		"Google's, cut short": {path: "/models/gemini:streamGenerateContent", reply: `{"usageMetadata":{"promptTokenCount":100}}{"usageMeta`, want: providers.Tokens{Input: 100}},
		"Bedrock's":           {reply: "\x00\x00\x01\x02:event-type{\"usage\":{\"inputTokens\":10,\"outputTokens\":5,\"cacheReadInputTokens\":90}}\xfe\x22", want: cached},
		"Pi's own":            {reply: `{"usage":{"input":10,"output":5,"cacheRead":90,"cost":{"input":3}}}`, want: cached},
		"tokens that change their kind": {
			reply: `{"usage":{"input_tokens":100}}` + strings.Repeat(" ", 1000) + `{"usage":{"input_tokens":10,"cache_read_input_tokens":90}}`, want: providers.Tokens{Input: 100},
		},
		"nonsense": {reply: `"usage":{]"usage":{"input":-4,"output":"many"}"usage":{"x":"` + strings.Repeat("x", 17000) + `{"usage":{"output":1e300}}`, want: providers.Tokens{Output: 1 << 32}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{1, 7, 512} {
				// A byte at a time would only be slow there.
				if size < 512 && name == "nonsense" {
					continue
				}
				var sum providers.Tokens
				body := providers.CountTokens(io.NopCloser(strings.NewReader(c.reply)), c.path, new(providers.Prompt), func(more providers.Tokens) {
					sum = sum.Plus(more)
				})
				var passed strings.Builder
				_, err := io.CopyBuffer(&passed, body, make([]byte, size))
				must(t, err)
				equal(t, "the reply", passed.String(), c.reply)
				equal(t, "the tokens", sum, c.want)
			}
		})
	}
}

func TestWhatAReplyDoesNotReportIsEstimated(t *testing.T) {
	const (
		chunk   = `data: {"id":"chatcmpl-0123456789","choices":[{"delta":{"content": "a \"b\" "}}],"usage":null}` + "\n\n"
		started = `{"usage":{"input_tokens":7,"output_tokens":1}}`
		delta   = `{"delta":{"type":"text_delta","text":"12345678"}}`
	)
	words := strings.Repeat("abc ", 100)
	for name, c := range map[string]struct {
		request, reply string
		cut            bool
		want           providers.Tokens
	}{
		"no counts":            {words, chunk + chunk, false, providers.Tokens{Input: 100, Output: 4}},
		"cut before any text":  {words, "", true, providers.Tokens{Input: 100}},
		"cut between counts":   {words, started + delta + delta, true, providers.Tokens{Input: 7, Output: 5}},
		"cut after the counts": {words, started + delta + `{"usage":{"output_tokens":3}}`, true, providers.Tokens{Input: 7, Output: 3}},
		"counts before text":   {words, started + delta, false, providers.Tokens{Input: 7, Output: 1}},
		"no model's reply":     {words, `{"input_tokens":100}`, false, providers.Tokens{}},
		"an image":             {words + strings.Repeat("A", 1<<20), "", true, providers.Tokens{Input: 100 + 2048}},
	} {
		for _, size := range []int{1, 512} {
			prompt := providers.MeasurePrompt(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(c.request)))
			_, err := io.Copy(io.Discard, prompt)
			must(t, err)
			var sum providers.Tokens
			body := providers.CountTokens(io.NopCloser(strings.NewReader(c.reply)), "", prompt, func(more providers.Tokens) {
				sum.Input += more.Input
				sum.Output += more.Output
			})
			var read io.Reader = body
			if c.cut {
				read = io.LimitReader(body, int64(len(c.reply)))
			}
			_, err = io.CopyBuffer(new(strings.Builder), read, make([]byte, size))
			must(t, err)
			must(t, body.Close())
			equal(t, name, sum, c.want)
		}
	}
}

func TestRequestedModel(t *testing.T) {
	body := `{"model": "in/the body", "messages": "` + strings.Repeat("x", 10000) + `"}`
	for path, want := range map[string]string{
		"/v1/messages": "in/the body",
		"/v1beta/models/gemini-3.5:streamGenerateContent?alt=sse": "gemini-3.5",
		"/model/arn%3Aaws%2Fclaude/converse-stream":               "arn:aws/claude",
	} {
		request := httptest.NewRequest(http.MethodPost, path, iotest.HalfReader(strings.NewReader(body)))
		equal(t, "the model", providers.RequestedModel(request), want)
		sent, err := io.ReadAll(request.Body)
		must(t, err)
		equal(t, "the body is whole", string(sent) == body, true)
	}
}
