package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

// Attachment is one client's connection. Its owner must call Detach.
type Attachment struct {
	// Welcome lacks the limits and capabilities, which are the server's to add.
	Welcome protocol.Welcome
	Records *Records

	engine *Engine
	role   protocol.Role
	ended  chan struct{}
	once   sync.Once
	last   protocol.Message

	// These belong to the engine's goroutine.
	sawWork bool
	refusal error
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

func checkHello(hello *protocol.Hello) error {
	switch {
	case hello.Role != protocol.RoleWriter && hello.Role != protocol.RoleObserver:
		return protocol.Errorf(protocol.CodeBadRequest, `"role" must be "writer" or "observer"`)
	case len(hello.Client) > protocol.MaxNameBytes:
		return checkName("client", hello.Client)
	case hello.Role == protocol.RoleObserver:
		return nil
	}
	return cmp.Or(checkName("instance", hello.Instance), checkGenerationRange(hello.Generation),
		checkTimeout("unattendedTimeoutMs", hello.UnattendedTimeoutMillis))
}

// Attach admits a client whose token has been checked. A hello that is refused changes nothing.
func (e *Engine) Attach(ctx context.Context, hello *protocol.Hello) (*Attachment, error) {
	if err := checkHello(hello); err != nil {
		return nil, err
	}
	a := &Attachment{engine: e, role: hello.Role, ended: make(chan struct{})}
	err := e.do(ctx, func() error {
		// A sealed archive can't record a takeover, and has no use for one.
		takesRole := hello.Role == protocol.RoleWriter && !e.state.Sealed
		generation, fenced := e.generationFor(hello)
		if takesRole && fenced != nil {
			return fenced
		}
		after, err := e.startOf(hello.After)
		if err == nil && takesRole {
			err = e.roomForControl(0)
		}
		if err != nil {
			return err
		}
		if takesRole {
			e.seatWriter(a, hello, generation)
		}
		e.attachments[a], a.sawWork = struct{}{}, e.state.Resting() == "" || e.state.Pi.Alive
		e.afterCommit(func() {
			// Another writer may take over in the same commit, and this one must not be told its generation.
			if e.welcome(a, hello.After, after); takesRole {
				a.Welcome.Generation = generation
			}
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (e *Engine) welcome(a *Attachment, asked protocol.Cursor, after uint64) {
	view := e.view()
	if asked == protocol.AfterLast {
		after = view.Journal.LastSeq
	}
	a.Records = &Records{journal: e.journal, after: after}
	a.Welcome = protocol.Welcome{
		BridgeID: view.Bridge.ID, Generation: view.Writer.Generation, State: view,
		First: view.Journal.First, Last: view.Journal.Last, LastSeq: view.Journal.LastSeq, Acked: view.Journal.Acked,
		After: e.state.Cursor(after), AfterSeq: after,
	}
}

// startOf returns the record that a client's stream starts after.
func (e *Engine) startOf(cursor protocol.Cursor) (uint64, error) {
	switch cursor {
	case "":
		return max(e.state.Writer.Acked, e.oldest()), nil
	case protocol.AfterFirst:
		return e.oldest(), nil
	case protocol.AfterLast:
		return e.state.Seq, nil
	}
	return e.state.Locate(cursor, e.oldest())
}

// generationFor returns the generation that a writer's hello gets.
func (e *Engine) generationFor(hello *protocol.Hello) (protocol.Generation, error) {
	w, instance := e.state.Writer, digestOf([]byte(hello.Instance))
	switch {
	case instance == w.Instance:
		return w.Generation, nil
	case slices.Contains(w.Superseded, instance):
		return 0, errFenced(w.Generation)
	case hello.Generation == 0 && w.Generation < protocol.MaxGeneration:
		return w.Generation + 1, nil
	case hello.Generation <= w.Generation:
		return 0, protocol.Errorf(protocol.CodeFenced, "the session is at generation %d; a new writer must name a higher one, or none", w.Generation)
	}
	return hello.Generation, nil
}

func (e *Engine) seatWriter(a *Attachment, hello *protocol.Hello, generation protocol.Generation) {
	takeover := generation != e.state.Writer.Generation
	if old := e.writer; old != nil && takeover {
		e.expel(old, errFenced(generation))
	} else if old != nil {
		e.expel(old, protocol.Errorf(protocol.CodeReplaced, "this instance has connected again"))
	}
	e.writer, e.wantedByOthers = a, false
	e.note(state.WriterIdentified{
		Instance:   digestOf([]byte(hello.Instance)),
		Unattended: time.Duration(hello.UnattendedTimeoutMillis) * time.Millisecond,
	})
	e.emit(&protocol.WriterAttached{Generation: generation, Client: hello.Client, Takeover: takeover})
}

// expel ends the writer's attachment. From this step on it is refused everything.
func (e *Engine) expel(a *Attachment, why *protocol.Error) {
	a.refusal, e.writer = why, nil
	e.dismiss(a, why)
}

func (e *Engine) dismiss(a *Attachment, last protocol.Message) {
	e.afterCommit(func() { a.end(last) })
}

// Detach gives up the attachment. Nothing else changes.
func (a *Attachment) Detach() {
	a.Records.Close()
	e := a.engine
	// It fails only when the engine has stopped, and then the next incarnation records it.
	_ = e.do(context.Background(), func() error {
		delete(e.attachments, a)
		if e.writer == a {
			if e.writer = nil; !e.state.Sealed {
				e.emit(&protocol.WriterDetached{Generation: e.state.Writer.Generation})
			}
		}
		return nil
	})
}

// Ack moves the acknowledged cursor forward.
func (a *Attachment) Ack(ctx context.Context, cursor protocol.Cursor) error {
	e := a.engine
	return e.do(a.asWriter(ctx), func() error {
		seq, err := e.state.Locate(cursor, e.oldest())
		if protocol.CodeOf(err) == protocol.CodeCursorTrimmed || err == nil && (seq <= e.state.Writer.Acked || e.state.Sealed) {
			return nil
		}
		if err == nil {
			err = e.roomForControl(0)
		}
		if err == nil {
			e.noteQuietly(state.Acked{Seq: seq})
		}
		return err
	})
}

// Perform does one of the writer's keyed operations. A command's frame may be changed in place.
func (a *Attachment) Perform(ctx context.Context, message protocol.Message) (accepted *protocol.Accepted, err error) {
	e := a.engine
	op, err := e.operationOf(message, a.Welcome.Generation)
	if err = cmp.Or(err, checkName("key", string(op.key))); err != nil {
		return nil, err
	}
	ctx = a.asWriter(ctx)
	err = e.withDraft(ctx, op, func() error {
		return e.do(ctx, func() (err error) {
			accepted, err = e.perform(op)
			return err
		})
	})
	return accepted, err
}
