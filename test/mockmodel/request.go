package mockmodel

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	recordedTextLimit = 4000
	summaryPrompt     = "You are a context summarization assistant."
)

// Request is one conversation that the model was sent.
type Request struct {
	Bytes    int       `json:"bytes"`
	Messages []Message `json:"messages"`
	APIKey   string    `json:"apiKey,omitempty"`
	// Summary tells Pi's request for a compaction summary from a turn's.
	Summary bool `json:"summary,omitempty"`
}

// Message keeps the first 4000 bytes of a message's text, and the ids of its tool calls.
type Message struct {
	Role      string   `json:"role"`
	Text      string   `json:"text"`
	ToolCalls []string `json:"toolCalls,omitempty"`
}

// Texts returns, in order, the text of each message with the role: "user", "assistant" or "tool".
func (r Request) Texts(role string) []string {
	var texts []string
	for _, message := range r.Messages {
		if message.Role == role {
			texts = append(texts, message.Text)
		}
	}
	return texts
}

// Contains reports whether any message holds text.
func (r Request) Contains(text string) bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return strings.Contains(m.Text, text) })
}

// parseRequest also returns, uncut, the last prompt and the message to answer.
func parseRequest(body []byte, format format) (request Request, prompt string, last Message, err error) {
	if !json.Valid(body) {
		return request, prompt, last, errors.New("the body is not JSON")
	}
	request.Bytes = len(body)
	for _, message := range format.messages(gjson.ParseBytes(body)) {
		message.Role = strings.Clone(message.Role)
		for i, id := range message.ToolCalls {
			message.ToolCalls[i] = strings.Clone(id)
		}
		switch message.Role {
		case "user":
			prompt, last = message.Text, message
		case "tool":
			last = message
		case "system", "developer":
			request.Summary = request.Summary || strings.Contains(message.Text, summaryPrompt)
		}
		message.Text = cut(message.Text, recordedTextLimit)
		request.Messages = append(request.Messages, message)
	}
	if last.Role == "" {
		return request, prompt, last, errors.New("there is no user or tool message to answer")
	}
	return request, prompt, last, nil
}

func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var text strings.Builder
	for _, part := range content.Array() {
		if words := part.Get("text"); words.Exists() {
			text.WriteString(words.Str)
		} else {
			text.WriteString("[" + part.Get("type").Str + "]")
		}
	}
	return text.String()
}

// cut copies, so that a recorded request does not keep its whole body alive.
func cut(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(limit, len(text))], ""))
}
