package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/endpoint"
)

// EntriesQuery selects a page of entries. Its zero value is the start of the current conversation.
type EntriesQuery struct {
	Conversation string
	After        protocol.EntryID
	Limit        int
}

// TimelineQuery selects a page of the timeline. Its zero value is the end of the current conversation.
type TimelineQuery struct {
	Conversation string
	Before       protocol.EntryID
	Limit        int
}

// PageQuery selects a page of tools or commands. Its zero value is the current conversation's first.
type PageQuery struct {
	Conversation string
	Offset       int
	Limit        int
}

// ExportQuery selects what to export. Its zero value is all of the current conversation.
type ExportQuery struct {
	Conversation string
	// Turn, if set, selects the history through the end of that turn.
	Turn protocol.TurnNumber
}

// Info sums up a conversation; "" means the current one.
func (c *Client) Info(ctx context.Context, conversation string) (*protocol.SessionInfo, error) {
	return fetch[protocol.SessionInfo](ctx, c, endpoint.Get(protocol.PathInfo, "conversation", conversation))
}

// Conversations returns up to limit conversations that follow the one with the id after, or the
// first ones. A limit of 0 leaves it to the bridge.
func (c *Client) Conversations(ctx context.Context, after string, limit int) (*protocol.ConversationPage, error) {
	return fetch[protocol.ConversationPage](ctx, c, endpoint.Get(protocol.PathConversations, "after", after, "limit", limit))
}

// Entries returns entries as Pi wrote them.
func (c *Client) Entries(ctx context.Context, q EntriesQuery) (*protocol.EntryPage, error) {
	return fetch[protocol.EntryPage](ctx, c, endpoint.Get(protocol.PathEntries, "conversation", q.Conversation, "after", q.After, "limit", q.Limit))
}

// Timeline returns the active branch in brief.
func (c *Client) Timeline(ctx context.Context, q TimelineQuery) (*protocol.TimelinePage, error) {
	return fetch[protocol.TimelinePage](ctx, c, endpoint.Get(protocol.PathTimeline, "conversation", q.Conversation, "before", q.Before, "limit", q.Limit))
}

// Tools sums up the calls of each tool.
func (c *Client) Tools(ctx context.Context, q PageQuery) (*protocol.ToolPage, error) {
	return fetch[protocol.ToolPage](ctx, c, q.request(protocol.PathTools))
}

// Commands returns Pi's slash commands.
func (c *Client) Commands(ctx context.Context, q PageQuery) (*protocol.CommandPage, error) {
	return fetch[protocol.CommandPage](ctx, c, q.request(protocol.PathCommands))
}

func (q PageQuery) request(path string) endpoint.Request {
	return endpoint.Get(path, "conversation", q.Conversation, "offset", q.Offset, "limit", q.Limit)
}

// Export streams a session file that Pi opens. The caller closes it.
func (c *Client) Export(ctx context.Context, q ExportQuery) (io.ReadCloser, error) {
	return c.endpoint().Open(ctx, endpoint.Get(protocol.PathExport, "conversation", q.Conversation, "turn", q.Turn))
}

// Import gives a session that has no turns the history in one of Pi's session files.
func (c *Client) Import(ctx context.Context, sessionFile io.Reader) (*protocol.State, error) {
	return fetch[protocol.State](ctx, c, endpoint.Request{Method: http.MethodPost, Path: protocol.PathImport, Stream: sessionFile})
}

// Reply returns the whole reply of a turn that has ended, where Turn.Reply may be cut short.
func (c *Client) Reply(ctx context.Context, number protocol.TurnNumber) (string, error) {
	return c.reply(ctx, fmt.Sprintf("%s/%d", protocol.PathTurns, number))
}

// SubmissionReply is Reply for the turn submitted under name, which may have started no run.
func (c *Client) SubmissionReply(ctx context.Context, name string) (string, error) {
	return c.reply(ctx, submissionPath(name))
}

func (c *Client) reply(ctx context.Context, turnPath string) (string, error) {
	answer, err := fetch[protocol.Reply](ctx, c, endpoint.Get(turnPath+protocol.ReplySuffix))
	if err != nil {
		return "", err
	}
	return answer.Reply, nil
}

// submissionPath escapes dots too, as the name ".." would otherwise change the path.
func submissionPath(name string) string {
	return protocol.PathSubmissions + "/" + strings.ReplaceAll(url.PathEscape(name), ".", "%2E")
}
