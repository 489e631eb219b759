// Package records reads the journal's entries as the records of the protocol.
package records

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
)

// MaxHeadBytes is above the size of a record's members before its payload.
const MaxHeadBytes = 4 << 10

// End follows a record's payload.
var End = []byte{'}'}

// Oldest returns the lowest record that a reader can start after.
func Oldest(j *journal.Journal) uint64 { return j.First() - 1 }

// Reader is one client's place in the journal. It pulls from the files, so a client that stops
// reading holds up nobody. It belongs to one goroutine.
type Reader struct {
	journal *journal.Journal
	after   uint64
	reader  *journal.Reader
}

// NewReader returns a Reader whose first record is after+1. The caller must Close it.
func NewReader(j *journal.Journal, after uint64) *Reader { return &Reader{journal: j, after: after} }

// Next returns the next record, encoded as clients get it, or io.EOF if there is none yet. Other
// errors are *protocol.Error.
func (r *Reader) Next() (entry journal.Entry, err error) {
	if r.reader == nil {
		if r.reader, err = r.journal.NewReader(r.after); err != nil {
			return entry, r.explain(err)
		}
	}
	if entry, err = r.reader.Next(); err != nil {
		return entry, r.explain(err)
	}
	r.after = entry.Seq
	return entry, nil
}

func (r *Reader) explain(err error) error {
	if errors.Is(err, io.EOF) {
		return err
	}
	if _, damaged := errors.AsType[*journal.DamageError](err); damaged {
		return protocol.Errorf(protocol.CodeJournalDamaged, "%v", err)
	}
	if errors.Is(err, journal.ErrTrimmed) {
		return protocol.Errorf(protocol.CodeCursorTrimmed, "record %d was trimmed before it was read; attach after %q for the rest", r.after+1, protocol.AfterFirst)
	}
	return protocol.Errorf(protocol.CodeInternal, "reading the journal: %v", err)
}

// Changed returns a channel that is closed at the next commit. Take it before the Next that gives io.EOF.
func (r *Reader) Changed() <-chan struct{} { return r.journal.Changed() }

// Close frees what the reader holds.
func (r *Reader) Close() {
	if r.reader != nil {
		r.reader.Close()
	}
}

// Parts is a stored record, split where its payload begins.
type Parts struct {
	Kind protocol.Kind
	head []byte
	// Start is the beginning of the payload, and Rest gives what follows.
	Start []byte
	Rest  *io.LimitedReader
}

var payloadNames = map[protocol.Kind]string{protocol.KindEvent: `,"event":`, protocol.KindRaw: `,"raw":`}

// NextParts is Next followed by Split.
func (r *Reader) NextParts() (Parts, error) {
	entry, err := r.Next()
	if err != nil {
		return Parts{}, err
	}
	parts, err := Split(entry)
	if err != nil {
		return Parts{}, r.explain(err)
	}
	return parts, nil
}

// Split reads no more of a large record than its start.
func Split(entry journal.Entry) (Parts, error) {
	data := bytes.TrimSuffix(entry.Data, End)
	rest := &io.LimitedReader{R: entry.Body}
	if entry.Body != nil {
		data, rest.N = make([]byte, MaxHeadBytes), entry.Size-int64(MaxHeadBytes+len(End))
		if _, err := io.ReadFull(entry.Body, data); err != nil {
			return Parts{}, err
		}
	}
	// The kind stands before any text that a client or Pi chose.
	kind := protocol.Kind(gjson.GetBytes(data, "kind").Str)
	head, start, _ := bytes.Cut(data, []byte(cmp.Or(payloadNames[kind], `,"frame":`)))
	return Parts{Kind: kind, head: head, Start: start, Rest: rest}, nil
}

// Payload reads the whole payload into memory.
func (p Parts) Payload() ([]byte, error) {
	payload := make([]byte, int64(len(p.Start))+p.Rest.N)
	_, err := io.ReadFull(p.Rest, payload[copy(payload, p.Start):])
	return payload, err
}

// Time returns the record's time.
func (p Parts) Time() time.Time { return gjson.GetBytes(p.head, "time").Time() }

// Event decodes the payload of an event's record.
func (p Parts) Event() (protocol.Event, error) {
	payload, err := p.Payload()
	if err != nil {
		return nil, err
	}
	return protocol.UnmarshalEvent(payload)
}
