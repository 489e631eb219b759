package protocol

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"time"
)

// Kind says what a record holds.
type Kind string

// The kinds of record.
const (
	// KindFrame is a line that Pi wrote, in Frame, byte for byte.
	KindFrame Kind = "frame"
	// KindCommand is a frame for Pi, in Frame, as its sender gave it.
	KindCommand Kind = "command"
	// KindRaw is output of Pi's that is not a JSON object, in Raw.
	KindRaw Kind = "raw"
	// KindEvent is the bridge's own word, in Event. Pi can't forge one.
	KindEvent Kind = "event"
)

// Origin says who sent a command or started a turn.
type Origin string

// The origins.
const (
	OriginWriter Origin = "Writer"
	// OriginPiTurn is a call over HTTP, which is how the manager runs a PiTurn.
	OriginPiTurn Origin = "PiTurn"
	// OriginExtension is a turn that no command started.
	OriginExtension Origin = "Extension"
	// OriginImport is a turn found in an imported session file.
	OriginImport Origin = "Import"
	// OriginBridge is a command of the bridge's own. Clients can ignore it and its response.
	OriginBridge Origin = "Bridge"
)

// Record is one entry of the journal. Seq rises by one from each record to the next.
type Record struct {
	Seq    uint64    `json:"seq"`
	Cursor Cursor    `json:"cursor"`
	Time   time.Time `json:"time"`
	// Turn is the turn that the record belongs to, if any.
	Turn TurnNumber `json:"turn,omitempty"`
	Kind Kind       `json:"kind"`

	// Origin, Generation, Key and ID describe a command. They stand on its record, and on the frames
	// that answer it, whose own "id" is one that the bridge gave. ID is the sender's, if it gave one.
	Origin     Origin          `json:"origin,omitempty"`
	Generation Generation      `json:"generation,omitempty"`
	Key        Key             `json:"key,omitempty"`
	ID         json.RawMessage `json:"id,omitempty"`

	Frame json.RawMessage `json:"frame,omitempty"`
	Raw   []byte          `json:"raw,omitempty"`
	Event Event           `json:"-"`
}

// AppendHead appends the record's encoding up to its payload, which is always the last member. The
// payload and a closing brace complete it.
func (r *Record) AppendHead(out []byte) []byte {
	out = strconv.AppendUint(append(out, `{"op":"record","seq":`...), r.Seq, 10)
	out = appendString(append(out, `,"cursor":`...), r.Cursor)
	out = append(r.Time.UTC().AppendFormat(append(out, `,"time":"`...), time.RFC3339Nano), '"')
	if r.Turn != 0 {
		out = strconv.AppendInt(append(out, `,"turn":`...), int64(r.Turn), 10)
	}
	out = appendString(append(out, `,"kind":`...), r.Kind)
	if r.Origin != "" {
		out = appendString(append(out, `,"origin":`...), r.Origin)
	}
	if r.Generation != 0 {
		out = strconv.AppendInt(append(out, `,"generation":`...), int64(r.Generation), 10)
	}
	if r.Key != "" {
		out = appendString(append(out, `,"key":`...), r.Key)
	}
	if len(r.ID) > 0 {
		out = append(append(out, `,"id":`...), r.ID...)
	}
	switch r.Kind {
	case KindEvent:
		return append(out, `,"event":`...)
	case KindRaw:
		return append(out, `,"raw":`...)
	default:
		return append(out, `,"frame":`...)
	}
}

// MarshalJSON encodes the record as the bridge sends it. Call it, or Marshal, directly to keep Frame
// byte for byte: encoding/json rewrites white space and some characters in what it is given.
func (r Record) MarshalJSON() ([]byte, error) {
	out := r.AppendHead(make([]byte, 0, len(r.Frame)+192))
	switch {
	case r.Kind == KindRaw:
		out = append(base64.StdEncoding.AppendEncode(append(out, '"'), r.Raw), '"')
	case r.Event != nil:
		event, err := MarshalEvent(r.Event)
		if err != nil {
			return nil, err
		}
		out = append(out, event...)
	case len(r.Frame) == 0:
		out = append(out, "null"...)
	default:
		out = append(out, r.Frame...)
	}
	return append(out, '}'), nil
}

// UnmarshalJSON decodes a record, and its event as one of this package's event types.
func (r *Record) UnmarshalJSON(data []byte) error {
	type fields Record
	var decoded struct {
		fields
		Event json.RawMessage `json:"event"`
	}
	err := json.Unmarshal(data, &decoded)
	*r = Record(decoded.fields)
	if err == nil && r.Kind == KindEvent {
		r.Event, err = UnmarshalEvent(decoded.Event)
	}
	return err
}
