package relay

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

type object = map[string]any

func encode(value object) []byte {
	data, _ := json.Marshal(value) // Callers pass plain values and checked JSON.
	return data
}

func text(frame []byte, path string) string { return gjson.GetBytes(frame, path).Str }

// Replace returns a copy of frame with another value at path, or frame itself if it has none there.
func Replace(frame []byte, path string, value []byte) []byte {
	if !gjson.GetBytes(frame, path).Exists() {
		return frame
	}
	replaced, _ := sjson.SetRawBytes(frame, path, value) // It fails only for a malformed path.
	return replaced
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
	rest, _ := sjson.DeleteBytes(frame, path) // It fails only for a malformed path.
	return rest
}

// withMember adds a member to an object that has some. Of two with one name Pi takes the last.
func withMember(frame []byte, member string) []byte {
	return slices.Concat(frame[:len(frame)-1], []byte(","+member+"}"))
}

func response(c *command, members object) []byte {
	members["type"] = rpc.TypeResponse
	if c.kind != "" {
		members["command"] = c.kind
	}
	if len(c.id) > 0 {
		members["id"] = c.id
	}
	return encode(members)
}
