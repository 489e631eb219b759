package relay

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The types of Pi's frames that the relay treats apart.
const (
	typeResponse     = "response"
	typeAgentStart   = "agent_start"
	typeAgentEnd     = "agent_end"
	typeAgentSettled = "agent_settled"
	typeTurnStart    = "turn_start"
	typeTurnEnd      = "turn_end"
	typeMessageStart = "message_start"
	typeDelta        = "message_update"
	typeMessageEnd   = "message_end"
	typeToolStart    = "tool_execution_start"
	typeToolUpdate   = "tool_execution_update"
	typeToolEnd      = "tool_execution_end"
	typeUIRequest    = "extension_ui_request"
	typeUIResponse   = "extension_ui_response"
)

type object = map[string]any

func encode(value object) []byte {
	data, _ := json.Marshal(value) // Callers pass plain values and checked JSON.
	return data
}

func frameType(frame []byte) string {
	if bytes.HasPrefix(frame, []byte(`{"type":"`+typeDelta+`"`)) {
		return typeDelta
	}
	return text(frame, "type")
}

func text(frame []byte, path string) string { return gjson.GetBytes(frame, path).Str }

// Replace returns a copy of frame with another value at path, or frame itself if it has none there.
func Replace(frame []byte, path string, value []byte) []byte {
	old := gjson.GetBytes(frame, path)
	if old.Index == 0 {
		return frame
	}
	return slices.Concat(frame[:old.Index], value, frame[old.Index+len(old.Raw):])
}

// withID gives a frame the daemon's request id in place of the bridge's, or none.
func withID(frame []byte, id json.RawMessage) []byte {
	if len(id) > 0 {
		return Replace(frame, "id", id)
	}
	return Remove(frame, "id")
}

// Remove returns a copy of frame without the member at path, or frame itself if it has none there.
func Remove(frame []byte, path string) []byte {
	old, name := gjson.GetBytes(frame, path), path[strings.LastIndex(path, ".")+1:]
	start := bytes.LastIndex(frame[:old.Index], []byte(`"`+name+`"`))
	if start < 0 {
		return frame
	}
	before, after := bytes.TrimSpace(frame[:start]), bytes.TrimSpace(frame[old.Index+len(old.Raw):])
	if rest, more := bytes.CutPrefix(after, []byte(",")); more {
		return slices.Concat(before, rest)
	}
	return slices.Concat(bytes.TrimSuffix(before, []byte(",")), after)
}

// withMember adds a member to an object that has some. Of two with one name Pi takes the last.
func withMember(frame []byte, member string) []byte {
	return slices.Concat(frame[:len(frame)-1], []byte(","+member+"}"))
}

func response(c *command, members object) []byte {
	members["type"] = typeResponse
	if c.kind != "" {
		members["command"] = c.kind
	}
	if len(c.id) > 0 {
		members["id"] = c.id
	}
	return encode(members)
}
