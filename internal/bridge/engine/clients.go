package engine

import (
	"cmp"
	"context"
	"sync"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/records"
	"github.com/pi-operator/pi-operator/internal/bridge/session"
	"github.com/pi-operator/pi-operator/internal/bridge/txn"
)

// Attachment is one client's connection. Its owner must call Detach.
type Attachment struct {
	// Welcome lacks the limits and capabilities, which are the server's to add.
	Welcome protocol.Welcome
	Records *records.Reader

	engine *Engine
	role   protocol.Role
	ended  chan struct{}
	once   sync.Once
	last   protocol.Message

	// These belong to the engine's goroutine.
	generation protocol.Generation
	sawWork    bool
	refusal    error
}

// Ended is closed when the bridge ends the attachment. LastWord then says why.
func (a *Attachment) Ended() <-chan struct{} { return a.ended }

// LastWord is a *protocol.Bye, to be sent after all records, or a *protocol.Error, to be sent at once.
func (a *Attachment) LastWord() protocol.Message { return a.last }

func (a *Attachment) end(last protocol.Message) {
	a.once.Do(func() {
		a.last = last
		close(a.ended)
	})
}

func (a *Attachment) asWriter(ctx context.Context) context.Context {
	return context.WithValue(ctx, callerKey{}, a)
}

// Attach admits a client whose token has been checked. A hello that is refused changes nothing.
func (e *Engine) Attach(ctx context.Context, hello *protocol.Hello) (*Attachment, error) {
	if err := session.CheckHello(hello); err != nil {
		return nil, err
	}
	a := &Attachment{engine: e, role: hello.Role, ended: make(chan struct{})}
	if err := e.do(ctx, func() error { return e.attach(a, hello) }); err != nil {
		return nil, err
	}
	return a, nil
}

func (e *Engine) attach(a *Attachment, hello *protocol.Hello) error {
	after, err := e.startOf(hello.After)
	// A sealed archive can't record a takeover, and has no use for one.
	if hello.Role == protocol.RoleWriter && !e.state.Sealed {
		generation, fenced := e.rules.GenerationFor(hello)
		if err := cmp.Or(fenced, err, e.space.ForControl(0)); err != nil {
			return err
		}
		e.rules.AttachWriter(hello, generation)
		e.space.WriterAttached()
		e.clients.setWriter(a)
	}
	if err != nil {
		return err
	}
	e.clients.all[a] = struct{}{}
	a.sawWork = e.state.Resting() == "" || e.state.Pi.Alive
	e.tx.AfterCommit(func() { e.welcome(a, hello.After, after) })
	return nil
}

func (e *Engine) welcome(a *Attachment, asked protocol.Cursor, after uint64) {
	view := e.view()
	if asked == protocol.AfterLast {
		after = view.Journal.LastSeq
	}
	a.Records = records.NewReader(e.journal, after)
	// Another writer may have taken over in the same commit, and this one must not be told its generation.
	generation := cmp.Or(a.generation, view.Writer.Generation)
	a.Welcome = protocol.Welcome{
		BridgeID: view.Bridge.ID, Generation: generation, State: view,
		First: view.Journal.First, Last: view.Journal.Last, LastSeq: view.Journal.LastSeq, Acked: view.Journal.Acked,
		After: e.state.Cursor(after), AfterSeq: after,
	}
}

// startOf returns the record that a client's stream starts after.
func (e *Engine) startOf(cursor protocol.Cursor) (uint64, error) {
	switch cursor {
	case "":
		return max(e.state.Writer.Acked, records.Oldest(e.journal)), nil
	case protocol.AfterFirst:
		return records.Oldest(e.journal), nil
	case protocol.AfterLast:
		return e.state.Seq, nil
	}
	return e.state.Locate(cursor, records.Oldest(e.journal))
}

// Detach gives up the attachment. Nothing else changes.
func (a *Attachment) Detach() {
	a.Records.Close()
	e := a.engine
	// It fails only when the engine has stopped, and then the next incarnation records it.
	_ = e.do(context.Background(), func() error {
		delete(e.clients.all, a)
		if e.clients.writer == a {
			e.clients.writer = nil
			e.rules.DetachWriter()
		}
		return nil
	})
}

// clients are the attachments. They belong to the engine's goroutine.
type clients struct {
	tx     *txn.Tx
	all    map[*Attachment]struct{}
	writer *Attachment
}

// setWriter follows the record of a writer's attachment.
func (c *clients) setWriter(a *Attachment) {
	c.expelSuperseded()
	if c.writer != nil {
		c.expelWriter(protocol.Errorf(protocol.CodeReplaced, "this instance has connected again"))
	}
	c.writer, a.generation = a, c.tx.State.Writer.Generation
}

// expelSuperseded follows each request, as any may have raised the generation.
func (c *clients) expelSuperseded() {
	if current := c.tx.State.Writer.Generation; c.writer != nil && c.writer.generation != current {
		c.expelWriter(session.ErrFenced(current))
	}
}

// expelWriter ends the writer's attachment. From this step on it is refused everything.
func (c *clients) expelWriter(why *protocol.Error) {
	a := c.writer
	a.refusal, c.writer = why, nil
	c.tx.AfterCommit(func() { a.end(why) })
}

var byes = map[protocol.Reason]*protocol.Bye{
	protocol.ReasonClosed:    {Reason: protocol.ByeClosed, Message: "the session is closed; open it to go on"},
	protocol.ReasonArchived:  {Reason: protocol.ByeArchived, Message: "the session is archived; fork it to go on"},
	protocol.ReasonSuspended: {Reason: protocol.ByeSuspended, Message: "the session is suspended; wake it and attach again"},
	protocol.ReasonShutdown:  {Reason: protocol.ByeShuttingDown, Message: "the bridge is shutting down; attach again"},
}

// dismissAtRest says goodbye once Pi has stopped for a rest, and in an archive once that has its seal.
func (c *clients) dismissAtRest(sealed bool) {
	reason := c.tx.State.Resting()
	atRest := reason != "" && !c.tx.State.Pi.Alive
	if !atRest && !c.tx.Changed {
		return
	}
	for a := range c.all {
		// One who came to a session that was at rest already is there to read it, or to open it.
		if !atRest {
			a.sawWork = true
		} else if sealed || a.sawWork && reason != protocol.ReasonArchived {
			c.tx.AfterCommit(func() { a.end(byes[reason]) })
		}
	}
}

// hangUp says goodbye to everybody, once Run has ended.
func (c *clients) hangUp() {
	for a := range c.all {
		a.end(byes[protocol.ReasonShutdown])
	}
}
