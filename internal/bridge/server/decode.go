package server

import (
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// maxCommandMessageBytes leaves room for a command's envelope.
const maxCommandMessageBytes = protocol.MaxFrameBytes + 16<<10

// member reads a message in place, as it may be 64 MiB. The result shares its memory.
func member(data []byte, name string) gjson.Result {
	return gjson.Get(unsafe.String(unsafe.SliceData(data), len(data)), name)
}

// keyOf finds the key of a message, even of one that is malformed or cut short, so that its sender
// learns which operation was refused.
func keyOf(data []byte) protocol.Key {
	key := member(data, "key").Str
	return protocol.Key([]byte(key[:min(len(key), protocol.MaxHelloBytes)]))
}

// decode reads a client's message. A command's frame shares memory with data.
func decode(data []byte) (protocol.Message, error) {
	if err := checkJSON("message", data); err != nil {
		return nil, err
	}
	switch op := member(data, "op").Str; {
	case op == "command":
		frame := member(data, "frame")
		return &protocol.Command{Key: keyOf(data), Frame: data[frame.Index : frame.Index+len(frame.Raw)]}, nil
	case op == "revert" && member(data, "turn").Type == gjson.Null:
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
