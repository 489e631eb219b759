package client

import (
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// maxNoticeRun bounds the notices in a row that wait for Next.
const maxNoticeRun = 64

// inbox holds what has arrived and Next has not returned.
type inbox struct {
	limit   int
	size    int
	batches []batch
	// noticeRun counts the notices queued since the last records.
	noticeRun int
	// readSeq is the last record that Next returned.
	readSeq uint64
}

// batch is either the records of one WebSocket message or a notice: a call of OnWelcome or OnDisconnect.
type batch struct {
	records []*protocol.Record
	size    int
	notice  func()
}

func (in *inbox) empty() bool { return len(in.batches) == 0 }

func (in *inbox) full() bool { return in.size >= in.limit }

func (in *inbox) clear() { in.batches, in.size = nil, 0 }

func (in *inbox) pushRecords(records []*protocol.Record, size int) {
	in.batches = append(in.batches, batch{records: records, size: size})
	in.size += size
	in.noticeRun = 0
}

func (in *inbox) pushNotice(notice func()) {
	in.batches = append(in.batches, batch{notice: notice})
	in.noticeRun = min(in.noticeRun+1, len(in.batches))
	if in.noticeRun > maxNoticeRun {
		oldest := len(in.batches) - in.noticeRun
		in.batches = slices.Delete(in.batches, oldest, oldest+1)
		in.noticeRun--
	}
}

// pop takes a record or a notice, and reports whether that made room.
func (in *inbox) pop() (record *protocol.Record, notice func(), freed bool) {
	head := &in.batches[0]
	if head.notice == nil {
		record = head.records[0]
		head.records[0] = nil
		head.records = head.records[1:]
		in.readSeq = record.Seq
		if len(head.records) > 0 {
			return record, nil, false
		}
	}
	notice = head.notice
	in.size -= head.size
	*head = batch{}
	in.batches = in.batches[1:]
	return record, notice, true
}
