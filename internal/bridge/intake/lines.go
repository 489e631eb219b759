package intake

import (
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/jsonscan"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// takeLine records one line of Pi's: a frame, junk, or junk and then a frame. It records nothing if the
// rules can't take the frame yet.
func (in *Intake) takeLine(at time.Time, line []byte) (taken bool) {
	start := rpc.FindFrame(line)
	if start < 0 {
		in.takeRaw(at, line)
		return true
	}
	parsed := rpc.Parse(line[start:])
	if !in.Rules.CanTake(parsed) {
		return false
	}
	if start > 0 {
		in.takeRaw(at, line[:start])
	}
	in.takeFrame(at, line[start:], parsed)
	return true
}

func (in *Intake) takeFrame(at time.Time, frame []byte, parsed rpc.Frame) {
	record := protocol.Record{Kind: protocol.KindFrame, Time: at}
	command := in.Rules.BeforeFrame(parsed, &record)
	in.tx.Append(&record, frame)
	in.Rules.AfterFrame(parsed, command, at, frame)
}

func (in *Intake) takeRaw(at time.Time, raw []byte) {
	in.tx.Append(&protocol.Record{Kind: protocol.KindRaw, Time: at}, append(base64.StdEncoding.AppendEncode([]byte{'"'}, raw), '"'))
}

// takeSpooledLine is takeLine for the line in the spool.
func (in *Intake) takeSpooledLine(at time.Time) {
	size := in.releaseSpool()
	if size > protocol.MaxFrameBytes {
		in.dropLine(at, size)
		return
	}
	start, err := in.spool.findFrame(size)
	in.tx.Fail(err)
	if start < 0 {
		in.takeSpooledRaw(at, size)
		return
	}
	if start > 0 {
		in.takeSpooledRaw(at, start)
	}
	record := protocol.Record{Kind: protocol.KindFrame, Time: at}
	parsed := rpc.Parse(jsonscan.Outline(in.spool.section(start, size)))
	command := in.Rules.BeforeFrame(parsed, &record)
	in.tx.AppendFrom(&record, size-start, in.spool.section(start, size))
	in.Rules.AfterFrame(parsed, command, at, nil)
}

// releaseSpool returns the size of the spooled line, which stays readable until the commit.
func (in *Intake) releaseSpool() (size int64) {
	size, in.spooled, in.spoolTaken = in.spooled, 0, true
	in.tx.AfterCommit(func() {
		in.spoolTaken = false
		in.tx.Fail(in.spool.clear())
	})
	return size
}

func (in *Intake) takeSpooledRaw(at time.Time, size int64) {
	reader, writer := io.Pipe()
	var encoding sync.WaitGroup
	encoding.Go(func() {
		encoder := base64.NewEncoder(base64.StdEncoding, writer)
		_, err := io.Copy(encoder, in.spool.section(0, size))
		writer.CloseWithError(errors.Join(err, encoder.Close()))
	})
	quoted := io.MultiReader(strings.NewReader(`"`), reader, strings.NewReader(`"`))
	in.tx.AppendFrom(&protocol.Record{Kind: protocol.KindRaw, Time: at}, int64(base64.StdEncoding.EncodedLen(int(size))+len(`""`)), quoted)
	_ = reader.Close()
	encoding.Wait()
}

// dropLine leaves a marker for a line past the limit. What its start says still counts, so that the
// command which it answers, or the turn which it ends, does not hang.
func (in *Intake) dropLine(at time.Time, size int64) {
	if frame := in.spool.trailingFrame(); frame != nil {
		in.tx.Emit(&protocol.FrameDropped{Bytes: size - int64(len(frame))})
		in.takeFrame(at, frame, rpc.Parse(frame))
		return
	}
	outline := jsonscan.Outline(in.spool.section(0, protocol.MaxFrameBytes))
	var record protocol.Record
	parsed := rpc.Parse(outline)
	command := in.Rules.BeforeFrame(parsed, &record)
	in.tx.Emit(&protocol.FrameDropped{Bytes: size, FrameType: rpc.Clip(rpc.TypeOf(outline), 64), Key: record.Key})
	in.Rules.AfterFrame(parsed, command, at, nil)
}

// flushUnfinishedLine records the start of a line whose end will never come. It is never taken for a
// frame, as a frame that was cut can end with a complete object of its own.
func (in *Intake) flushUnfinishedLine() {
	if len(in.line) > 0 {
		in.takeRaw(in.tx.Now, in.line)
		in.offset, in.line = in.offset+int64(len(in.line)), nil
	}
	if in.spooled == 0 {
		return
	}
	size := in.releaseSpool()
	if size > protocol.MaxFrameBytes || !in.spool.holds(size) || in.Space.ForControl(recordBytes(size)) != nil {
		in.tx.Emit(&protocol.FrameDropped{Bytes: size})
		return
	}
	in.takeSpooledRaw(in.tx.Now, size)
}
