package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// NewCommand returns one of Pi's RPC commands, such as "steer", with its other fields and a random key.
func NewCommand(commandType string, fields map[string]any) (*protocol.Command, error) {
	members := map[string]any{}
	maps.Copy(members, fields)
	members["type"] = commandType
	var frame bytes.Buffer
	encoder := json.NewEncoder(&frame)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(members); err != nil {
		return nil, fmt.Errorf("encoding the command %q: %w", commandType, err)
	}
	return &protocol.Command{Key: NewKey(), Frame: bytes.TrimSpace(frame.Bytes())}, nil
}

// Prompt returns a prompt command with a random key.
func Prompt(message string) *protocol.Command {
	return plainCommand("prompt", map[string]any{"message": message})
}

// Abort returns a command, with a random key, that stops the turn and drops what is queued.
func Abort() *protocol.Command { return plainCommand("abort", nil) }

// Answer returns a command, with a random key, that answers a dialog.
func Answer(answer protocol.Answer) *protocol.Command {
	fields := map[string]any{"id": answer.DialogID}
	if answer.Confirmed != nil {
		fields["confirmed"] = *answer.Confirmed
	}
	if answer.Value != nil {
		fields["value"] = *answer.Value
	}
	if answer.Cancelled {
		fields["cancelled"] = true
	}
	return plainCommand("extension_ui_response", fields)
}

func plainCommand(commandType string, fields map[string]any) *protocol.Command {
	command, _ := NewCommand(commandType, fields) // Strings and booleans always encode.
	return command
}

// NoResponseError says that a command was accepted, but that no response to it is left to read.
type NoResponseError struct {
	Key     protocol.Key
	Fate    protocol.Fate
	Message string
}

func (e *NoResponseError) Error() string {
	return fmt.Sprintf("no response to command %q, whose fate is %s: %s", e.Key, e.Fate, e.Message)
}

// Call sends a command and reads records through Pi's response, whose record it returns. Pi's own
// refusal is a response too, with "success": false. A dialog's answer gets no response; use Send.
//
// Call reads in place of Next, and gives each record to visit, which may be nil.
func (s *Session) Call(ctx context.Context, command *protocol.Command, visit func(*protocol.Record)) (*protocol.Record, error) {
	accepted, err := s.Send(ctx, command)
	if err != nil {
		return nil, err
	}
	if s.alreadyRead(accepted) {
		return nil, &NoResponseError{accepted.Key, accepted.Fate, "the key was used before, and its outcome lies behind this session's cursor"}
	}
	for {
		record, err := s.visitNext(ctx, visit)
		if err != nil {
			return nil, err
		}
		switch event := record.Event.(type) {
		case *protocol.CommandResolved:
			if event.Key == accepted.Key {
				return nil, &NoResponseError{event.Key, event.Fate, event.Message}
			}
		case *protocol.FrameDropped:
			if event.Key == accepted.Key {
				return nil, &NoResponseError{event.Key, protocol.FateDelivered, fmt.Sprintf("its %d bytes are past the limit", event.Bytes)}
			}
		}
		if record.Kind == protocol.KindFrame && record.Key == accepted.Key && gjson.GetBytes(record.Frame, "type").Str == "response" {
			return record, nil
		}
	}
}

func (s *Session) alreadyRead(accepted *protocol.Accepted) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	outcome := cmp.Or(accepted.ResponseSeq, accepted.ResolvedSeq, accepted.Seq)
	return accepted.Duplicate && accepted.Fate != protocol.FatePending && outcome <= s.inbox.readSeq
}

// AwaitTurn reads records through the next turn_ended, and returns that turn. Call it only when one
// is to come: a prompt starts or joins a turn if its response has the disposition "started" or "queued".
//
// AwaitTurn reads in place of Next, and gives each record to visit, which may be nil.
func (s *Session) AwaitTurn(ctx context.Context, visit func(*protocol.Record)) (*protocol.Turn, error) {
	for {
		record, err := s.visitNext(ctx, visit)
		if err != nil {
			return nil, err
		}
		if ended, ok := record.Event.(*protocol.TurnEnded); ok {
			return &ended.Turn, nil
		}
	}
}

func (s *Session) visitNext(ctx context.Context, visit func(*protocol.Record)) (*protocol.Record, error) {
	record, err := s.Next(ctx)
	if err == nil && visit != nil {
		visit(record)
	}
	return record, err
}
