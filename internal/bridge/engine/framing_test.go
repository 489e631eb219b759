package engine_test

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/bridge/unixsocket"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

// The first "~" of the output grows by padding KiB, so that short inputs reach the spool too.
func FuzzOutputCutAnywhereIsRecordedLineByLine(f *testing.F) {
	f.Add([]byte(`{"type":"agent_start"}`+"\n\nnoise\xff\n\x1b[0m"+`{"type":"agent_settled"}`), uint16(0), uint16(0))
	f.Add([]byte(` {"type":"a"} `+"\r\n"+`{"type":"b","text":"`+"\u2028"+`"}`+"\n[1]\n"+`{"type":"cut`), uint16(6), uint16(0))
	f.Add([]byte(`{"type":"a","text":"~"}`+"\n"+`{"type":"b"}`), uint16(999), uint16(600))
	f.Add([]byte(`junk~{"type":"a"}`+"\nmore"), uint16(40_000), uint16(512))
	f.Fuzz(func(t *testing.T, output []byte, piece, padding uint16) {
		output = bytes.Replace(output, []byte("~"), bytes.Repeat([]byte("x"), int(padding%700)<<10), 1)
		records := recordsOf(t, output, max(int(piece)+1, len(output)/1000))
		for line := range bytes.SplitSeq(output, []byte("\n")) {
			var got []byte
			for first := true; len(records) > 0 && (first || len(got) < len(line)); first = false {
				got, records = slices.Concat(got, records[0].Raw, records[0].Frame), records[1:]
			}
			if !bytes.Equal(got, line) {
				t.Fatalf("the line %.200q was recorded as %.200q", line, got)
			}
		}
		bt.Equal(t, "records left over", len(records), 0)
	})
}

// recordsOf plays a launcher that sends output in pieces, and returns the frames and raw records that it becomes.
func recordsOf(t *testing.T, output []byte, piece int) (records []*protocol.Record) {
	r := &rig{t: t, disk: faultfs.New(1), volume: volume.Volume(t.TempDir()), stopGrace: time.Minute}
	bt.Must(t, r.volume.MakeShared())
	bt.Must(t, r.boot())
	defer r.stop()
	socket, err := unixsocket.Dial(t.Context(), r.volume.Path("link"))
	bt.Must(t, err)
	var draining sync.WaitGroup
	defer draining.Wait()
	defer socket.Close()
	conn := link.NewConn(socket)
	bt.Must(t, conn.Send(link.Hello{LauncherID: "fuzz"}))
	for started := false; !started; {
		message, err := conn.Receive()
		bt.Must(t, err)
		_, started = message.(link.Start)
	}
	draining.Go(func() { _, _ = io.Copy(io.Discard, socket) })
	bt.Must(t, conn.Send(link.Started{Process: 1, PID: 2}))

	last, offset := []byte(`{"type":"the end of all output"}`), int64(0)
	for data := range slices.Chunk(slices.Concat(output, []byte("\n"), last, []byte("\n")), piece) {
		bt.Must(t, conn.Send(link.Output{Process: 1, Offset: offset, Time: time.Now(), Data: data}))
		offset += int64(len(data))
	}
	isLast := func(record *protocol.Record) bool { return bytes.Equal(record.Frame, last) }
	bt.Must(t, r.await(func(protocol.State) (bool, error) { return slices.ContainsFunc(r.seen, isLast), nil }))
	bt.Must(t, bt.CheckJournal(r.seen))
	for _, record := range r.seen[:slices.IndexFunc(r.seen, isLast)] {
		if record.Kind == protocol.KindFrame && (!json.Valid(record.Frame) || bytes.TrimSpace(record.Frame)[0] != '{') {
			t.Fatalf("%.200q was taken for a frame", record.Frame)
		}
		if record.Kind == protocol.KindFrame || record.Kind == protocol.KindRaw {
			records = append(records, record)
		}
	}
	return records
}
