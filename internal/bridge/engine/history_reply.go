package engine

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/ledger"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// maxNoticeBytes bounds the whole reply of a command that started no run.
const maxNoticeBytes = 16 << 20

// Reply returns a function that writes the protocol.Reply of a turn, which Turn or Submission gave.
func (e *Engine) Reply(ctx context.Context, turn protocol.Turn) (func(io.Writer) error, error) {
	switch {
	case turn.Outcome == "":
		return nil, protocol.Errorf(protocol.CodeTurnNotEnded, "the turn is still running; wait for its end, or abort it")
	case !turn.ReplyTruncated:
		return writeReply(turn.Reply), nil
	case turn.Number == 0:
		return e.commandsReply(ctx, turn.Name)
	}
	cut, err := e.Export(ctx, turn.Number)
	if err != nil {
		return nil, err
	}
	// The export may have given the turn its entries.
	if turn, err = e.Turn(ctx, turn.Number); err != nil {
		return nil, err
	}
	return func(w io.Writer) error { return cut.WriteReply(w, turn.Entries.First) }, nil
}

func writeReply(text string) func(io.Writer) error {
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(protocol.Reply{Reply: text}) }
}

func (e *Engine) commandsReply(ctx context.Context, name string) (func(io.Writer) error, error) {
	var entry ledger.Entry
	err := e.do(ctx, func() error {
		for _, turn := range e.state.Unfiled {
			if turn.Name == name {
				return protocol.Errorf(protocol.CodeUnavailable, "turn %q is not stored yet; send this again later", name)
			}
		}
		filed, err := e.ledger.Named(name)
		if filed != nil {
			entry = *filed
		}
		return err
	})
	if err == nil && entry.Notices == "" {
		err = protocol.Errorf(protocol.CodeNotFound,
			"only the start of this command's notices was kept: they were over %d MiB, or more than the journal holds", maxNoticeBytes>>20)
	}
	return writeReply(entry.Notices), err
}

// hasLongNotices reports a command that started no run, and whose reply is cut short. No entry of Pi's has it.
func hasLongNotices(turn state.Turn) bool { return turn.Number == 0 && turn.ReplyTruncated }

// ledgerEntry returns what outlives the journal of a turn whose end is committed.
func (e *Engine) ledgerEntry(turn state.Turn) ledger.Entry {
	entry := ledger.Entry{Turn: turn.Turn, Digest: turn.Digest}
	if !hasLongNotices(turn) {
		return entry
	}
	extent, _ := e.extentOf(&turn.Turn)
	var notices strings.Builder
	for frame, err := range e.journaledFrames(extent.start, extent.end, rpc.MayNotify) {
		notice, _ := rpc.Parse(frame.Data).(rpc.Notice)
		if notices.Len() > 0 && notice.Text != "" {
			notices.WriteByte('\n')
		}
		notices.WriteString(notice.Text)
		if err != nil || notices.Len() > maxNoticeBytes {
			return entry
		}
	}
	entry.Notices = notices.String()
	return entry
}
