package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"slices"
	"unicode/utf8"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// maxOutboxBytes bounds the operations that wait for an answer, give or take one.
const maxOutboxBytes = protocol.MaxFrameBytes

// NewKey returns a random key.
func NewKey() protocol.Key { return protocol.Key(rand.Text()) }

// Pending is an operation that the Session sends, on one connection after another, until the bridge answers.
type Pending struct {
	session *Session
	key     protocol.Key
	// The session's mutex guards these.
	data     []byte
	sent     bool
	accepted *protocol.Accepted
	err      error
}

// outbox holds what the bridge has yet to hear or to answer.
type outbox struct {
	operations []*Pending
	size       int
	// waiters counts the callers that are blocked until the bridge answers.
	waiters int

	ack        protocol.Cursor
	ackSeq     uint64
	ackDue     bool
	ackRefusal error
}

// Send sends an operation and waits, across lost connections, until the bridge has synced or refused
// it. An operation is a *protocol.Command, Release, Revert, Launch, Close, Open or Archive. One without
// a key gets a random one. Send is safe to call from the loop that calls Next.
//
// If ctx ends first, the Session stops sending the operation, but the bridge may have it. Send it again
// under the same key to find out.
func (s *Session) Send(ctx context.Context, operation protocol.Message) (*protocol.Accepted, error) {
	pending, err := s.Enqueue(ctx, operation)
	if err != nil {
		return nil, err
	}
	defer pending.Cancel()
	return pending.Wait(ctx)
}

// Enqueue is Send without the wait. Operations reach the bridge in the order in which they were
// enqueued. It blocks only while 64 MiB of them are unanswered.
func (s *Session) Enqueue(ctx context.Context, operation protocol.Message) (*Pending, error) {
	if err := s.mayWrite(); err != nil {
		return nil, err
	}
	key, data, err := encodeOperation(operation)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.awaitBridge(ctx, func() bool { return s.outbox.size < maxOutboxBytes }); err != nil {
		return nil, err
	}
	if s.err != nil {
		return nil, s.err
	}
	pending := &Pending{session: s, key: key, data: data}
	s.outbox.operations = append(s.outbox.operations, pending)
	s.outbox.size += len(data)
	s.notify()
	return pending, nil
}

// Key returns the operation's key.
func (p *Pending) Key() protocol.Key { return p.key }

// Wait returns the bridge's answer. If ctx ends first, the operation stays pending.
func (p *Pending) Wait(ctx context.Context) (*protocol.Accepted, error) {
	p.session.mu.Lock()
	defer p.session.mu.Unlock()
	if err := p.session.awaitBridge(ctx, func() bool { return p.accepted != nil || p.err != nil }); err != nil {
		return nil, err
	}
	return p.accepted, p.err
}

// Cancel stops sending an operation that has no answer yet, and reports whether it had none. The bridge may have it
// all the same. Wait then returns [context.Canceled].
func (p *Pending) Cancel() (cancelled bool) {
	p.session.update(func() {
		cancelled = p.accepted == nil && p.err == nil
		if cancelled {
			p.err = context.Canceled
			p.session.outbox.remove(p)
		}
	})
	return cancelled
}

// awaitBridge is await for something that takes an answer, which may lie behind unread records.
func (s *Session) awaitBridge(ctx context.Context, ready func() bool) error {
	if ready() {
		return nil
	}
	s.outbox.waiters++
	defer func() { s.outbox.waiters-- }()
	s.notify()
	return s.await(ctx, ready)
}

// Ack tells the bridge that the writer is done with record and all before it, so that they may be
// trimmed and the next writer starts after them. It does not block and is cheap to call for every
// record: only the newest is sent. Its error may be the refusal of an earlier Ack, as on a full
// volume. That is reported once, and the newest is then sent again.
func (s *Session) Ack(record *protocol.Record) error {
	if err := s.mayWrite(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	out := &s.outbox
	refusal := out.ackRefusal
	out.ackRefusal = nil
	newer := record.Seq > out.ackSeq
	if newer {
		out.ack, out.ackSeq = record.Cursor, record.Seq
	}
	if (newer || refusal != nil) && !out.ackDue {
		out.ackDue = true
		s.notify()
	}
	return refusal
}

func (s *Session) mayWrite() error {
	if s.options.Role != protocol.RoleWriter {
		return protocol.Errorf(protocol.CodeForbidden, "an observer can't send or acknowledge; attach with the role %q", protocol.RoleWriter)
	}
	return nil
}

// answer settles the oldest operation that was sent under key.
func (out *outbox) answer(key protocol.Key, accepted *protocol.Accepted, err error) {
	if i := slices.IndexFunc(out.operations, func(p *Pending) bool { return p.sent && p.key == key }); i >= 0 {
		pending := out.operations[i]
		pending.accepted, pending.err = accepted, err
		out.remove(pending)
	}
}

func (out *outbox) remove(pending *Pending) {
	if i := slices.Index(out.operations, pending); i >= 0 {
		out.operations = slices.Delete(out.operations, i, i+1)
		out.size -= len(pending.data)
		pending.data = nil
	}
}

func (out *outbox) failAll(err error) {
	for _, pending := range out.operations {
		pending.data, pending.err = nil, err
	}
	out.operations, out.size = nil, 0
}

// rewind makes everything due again, for a new connection.
func (out *outbox) rewind() {
	for _, pending := range out.operations {
		pending.sent = false
	}
	out.ackDue = out.ack != ""
}

func (out *outbox) unsent() *Pending {
	if i := slices.IndexFunc(out.operations, func(p *Pending) bool { return !p.sent }); i >= 0 {
		return out.operations[i]
	}
	return nil
}

// encodeOperation refuses what the bridge could not answer under its key.
func encodeOperation(operation protocol.Message) (protocol.Key, []byte, error) {
	operation, key := copyOperation(operation)
	if key == nil {
		return "", nil, protocol.Errorf(protocol.CodeBadRequest, "%T is not an operation that a writer sends", operation)
	}
	if *key == "" {
		*key = NewKey()
	}
	if len(*key) > protocol.MaxNameBytes || !utf8.ValidString(string(*key)) {
		return "", nil, protocol.Errorf(protocol.CodeBadRequest, "a key must be UTF-8 of at most %d bytes", protocol.MaxNameBytes)
	}
	if command, ok := operation.(*protocol.Command); ok {
		if len(command.Frame) > protocol.MaxFrameBytes {
			return "", nil, tooLarge("command", len(command.Frame), protocol.MaxFrameBytes)
		}
		if !bytes.HasPrefix(bytes.TrimSpace(command.Frame), []byte("{")) {
			return "", nil, protocol.Errorf(protocol.CodeBadRequest, "a command's frame must be a JSON object")
		}
	}
	data, err := protocol.Marshal(operation)
	if err != nil {
		return "", nil, protocol.Errorf(protocol.CodeBadRequest, "encoding the %s: %v", operation.Op(), err)
	}
	if len(data) > protocol.MaxMessageBytes {
		return "", nil, tooLarge(operation.Op(), len(data), protocol.MaxMessageBytes)
	}
	return *key, data, nil
}

func tooLarge(what string, size, limit int) error {
	return protocol.Errorf(protocol.CodeTooLarge, "the %s has %d bytes; the limit is %d", what, size, limit)
}

// copyOperation returns a copy and its key, so that a key given here never sticks to a value that the
// caller sends again.
func copyOperation(operation protocol.Message) (protocol.Message, *protocol.Key) {
	switch op := operation.(type) {
	case *protocol.Command:
		op = new(*op)
		return op, &op.Key
	case *protocol.Release:
		op = new(*op)
		return op, &op.Key
	case *protocol.Revert:
		op = new(*op)
		return op, &op.Key
	case *protocol.Launch:
		op = new(*op)
		return op, &op.Key
	case *protocol.Close:
		op = new(*op)
		return op, &op.Key
	case *protocol.Open:
		op = new(*op)
		return op, &op.Key
	case *protocol.Archive:
		op = new(*op)
		return op, &op.Key
	}
	return operation, nil
}
