package server

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/jsonscan"
)

// maxCommandMessageBytes leaves room for a command's envelope.
const maxCommandMessageBytes = protocol.MaxFrameBytes + 16<<10

func opOf(data []byte) string { return gjson.GetBytes(data, "op").Str }

// frameOf returns a part of data and no copy, as a frame may be 64 MiB.
func frameOf(data []byte) []byte {
	for name, value := range jsonscan.Members(data) {
		if name == "frame" {
			return value
		}
	}
	return nil
}

// keyOf finds the key of a message, even of one that is malformed or cut short, so that its sender
// learns which operation was refused.
func keyOf(data []byte) protocol.Key {
	key := gjson.GetBytes(data, "key").Str
	return protocol.Key(strings.Clone(key[:min(len(key), protocol.MaxHelloBytes)]))
}

// decode reads a client's message. A command's frame shares memory with data.
func decode(data []byte) (protocol.Message, error) {
	if err := checkJSON("message", data); err != nil {
		return nil, err
	}
	switch op := opOf(data); {
	case op == "command":
		return &protocol.Command{Key: keyOf(data), Frame: frameOf(data)}, nil
	case op == "revert" && gjson.GetBytes(data, "turn").Type == gjson.Null:
		return nil, errRevertNeedsTurn()
	case op == "launch" && len(data) > 2*protocol.MaxLaunchBytes, op != "launch" && len(data) > protocol.MaxHelloBytes:
		return nil, protocol.Errorf(protocol.CodeTooLarge, "a message of %d bytes is too large for its op", len(data))
	}
	message, err := protocol.Unmarshal(data)
	if err != nil {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "%v", err)
	}
	return message, nil
}
