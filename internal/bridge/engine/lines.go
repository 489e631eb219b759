package engine

import (
	"encoding/base64"
	"io"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/jsonscan"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// takeLine records one line of Pi's: a frame, junk, or junk and then a frame.
func (e *Engine) takeLine(at time.Time, line []byte) {
	var start int
	if e.lines.Check(line) != nil {
		start = rpc.FindFrame(line)
	}
	if start < 0 {
		e.takeRaw(at, line)
		return
	}
	if start > 0 {
		e.takeRaw(at, line[:start])
	}
	frame, record := line[start:], protocol.Record{Kind: protocol.KindFrame, Time: at}
	parsed := rpc.Parse(frame)
	command := e.beforeFrame(parsed, &record)
	e.append(&record, frame)
	e.afterFrame(parsed, command, at, frame)
}

func (e *Engine) takeRaw(at time.Time, raw []byte) {
	e.append(&protocol.Record{Kind: protocol.KindRaw, Time: at}, append(base64.StdEncoding.AppendEncode([]byte{'"'}, raw), '"'))
}

// takeSpooledLine is takeLine for the line in the spool.
func (e *Engine) takeSpooledLine(at time.Time) {
	size := e.releaseSpool()
	if size > protocol.MaxFrameBytes {
		e.dropLine(at, size)
		return
	}
	start, err := e.spool.FindFrame(size)
	e.fail(err)
	if start < 0 {
		e.takeSpooledRaw(at, size)
		return
	}
	if start > 0 {
		e.takeSpooledRaw(at, start)
	}
	record := protocol.Record{Kind: protocol.KindFrame, Time: at}
	parsed := rpc.Parse(jsonscan.Outline(e.spool.Section(start, size)))
	command := e.beforeFrame(parsed, &record)
	e.appendFrom(&record, size-start, e.spool.Section(start, size))
	e.afterFrame(parsed, command, at, nil)
}

// releaseSpool returns the size of the spooled line, which stays readable until the commit.
func (e *Engine) releaseSpool() (size int64) {
	size, e.spooled, e.spoolTaken = e.spooled, 0, true
	e.afterCommit(func() {
		e.spoolTaken = false
		e.fail(e.spool.Clear())
	})
	return size
}

func (e *Engine) takeSpooledRaw(at time.Time, size int64) {
	encoded := int64(base64.StdEncoding.EncodedLen(int(size)) + len(`""`))
	reader, writer := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		writer.CloseWithError(writeQuotedBase64(writer, e.spool.Section(0, size)))
	}()
	e.appendFrom(&protocol.Record{Kind: protocol.KindRaw, Time: at}, encoded, reader)
	_ = reader.Close()
	<-written
}

func writeQuotedBase64(w io.Writer, r io.Reader) error {
	if _, err := io.WriteString(w, `"`); err != nil {
		return err
	}
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	if _, err := io.Copy(encoder, r); err != nil {
		return err
	}
	if err := encoder.Close(); err != nil {
		return err
	}
	_, err := io.WriteString(w, `"`)
	return err
}

// dropLine leaves a marker for a line past the limit. What its start says still counts, so that the
// command which it answers, or the turn which it ends, does not hang.
func (e *Engine) dropLine(at time.Time, size int64) {
	if frame := e.spool.TrailingFrame(); frame != nil {
		e.emit(&protocol.FrameDropped{Bytes: size - int64(len(frame))})
		e.takeLine(at, frame)
		return
	}
	outline := jsonscan.Outline(e.spool.Section(0, protocol.MaxFrameBytes))
	var record protocol.Record
	parsed := rpc.Parse(outline)
	command := e.beforeFrame(parsed, &record)
	e.emit(&protocol.FrameDropped{Bytes: size, FrameType: rpc.Clip(rpc.TypeOf(outline), 64), Key: record.Key})
	e.afterFrame(parsed, command, at, nil)
}

// takeUnfinishedLine records the start of a line whose end will never come. It is never taken for a
// frame, as a frame that was cut can end with a complete object of its own.
func (e *Engine) takeUnfinishedLine() {
	if len(e.line) > 0 {
		e.takeRaw(e.now, e.line)
		e.offset, e.line = e.offset+int64(len(e.line)), nil
	}
	if e.spooled == 0 {
		return
	}
	size := e.releaseSpool()
	if size > protocol.MaxFrameBytes || !e.spool.Holds(size) || e.journal.Reserve(recordBytes(size)+controlSpare) != nil {
		e.emit(&protocol.FrameDropped{Bytes: size})
		return
	}
	e.takeSpooledRaw(e.now, size)
}
