package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"testing"

	"pgregory.net/rapid"

	"github.com/pi-operator/pi-operator/internal/bridge/journal"
)

type recordingConn struct {
	net.Conn
	written []byte
}

func (c *recordingConn) Write(data []byte) (int, error) {
	c.written = append(c.written, data...)
	return len(data), nil
}

func TestAllThatWasExpectedLeavesInOrderWithItsLastByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// As stuck clients would, this sometimes leaves only small buffers.
		for range rapid.SampledFrom([]int{0, maxLargeBatches}).Draw(t, "taken") {
			defer returnBatch(borrowBatch())
		}
		wire := new(recordingConn)
		conn := &gatheringConn{Conn: wire}
		var want []byte
		for range 4 {
			sizes, total := rapid.SliceOfN(rapid.IntRange(1, 40<<10), 1, 9).Draw(t, "writes"), 0
			for _, size := range sizes {
				total += size
			}
			expect(tls.Server(conn, nil), rapid.IntRange(0, total).Draw(t, "expected"))
			for _, size := range sizes {
				data := bytes.Repeat([]byte{byte(len(want))}, size)
				want = append(want, data...)
				if n, err := conn.Write(data); n != size || err != nil {
					t.Fatalf("wrote %d of %d: %v", n, size, err)
				}
			}
			if !bytes.Equal(wire.written, want) || conn.held != nil {
				t.Fatalf("%d of %d bytes left, or they differ", len(wire.written), len(want))
			}
		}
	})
}

func TestConnectionsThatEndInABatchLeaveTheLargeBuffersToOthers(t *testing.T) {
	for range maxLargeBatches {
		wire, _ := net.Pipe()
		conn := &gatheringConn{Conn: wire}
		expect(tls.Server(conn, nil), 100)
		s := &socket{batching: true}
		_, err := conn.Write([]byte("start"))
		if err = errors.Join(err, s.record(journal.Entry{Data: []byte("{}"), Size: 2}), conn.Close()); err != nil {
			t.Fatal(err)
		}
		s.discard()
		if _, err := conn.Write([]byte("more")); err == nil {
			t.Fatal("a closed connection took a write")
		}
	}
	batch := borrowBatch()
	defer returnBatch(batch)
	if cap(batch) != largeBatchBytes {
		t.Fatalf("the next batch has room for %d bytes, want %d", cap(batch), largeBatchBytes)
	}
}
