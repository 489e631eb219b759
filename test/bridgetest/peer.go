package bridgetest

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Peer is an attached client that keeps all it reads, and fails the test on any error.
type Peer struct {
	Session *client.Session
	// Records, Welcomes and Losses hold what has been read so far.
	Records  []*protocol.Record
	Welcomes []*protocol.Welcome
	Losses   []error

	t T
}

// Writer attaches a new writer, which reads from the acknowledged cursor.
func (b *Bridge) Writer() *Peer {
	b.t.Helper()
	return Attach(b.t, b.Client, client.AttachOptions{Role: protocol.RoleWriter})
}

// Observe attaches an observer.
func (b *Bridge) Observe(after protocol.Cursor) *Peer {
	b.t.Helper()
	return Attach(b.t, b.Observer, client.AttachOptions{After: after})
}

// Attach attaches until the test ends.
func Attach(t T, c *client.Client, options client.AttachOptions) *Peer {
	t.Helper()
	p := &Peer{t: t}
	options.OnWelcome = func(welcome *protocol.Welcome) { p.Welcomes = append(p.Welcomes, welcome) }
	options.OnDisconnect = func(err error) { p.Losses = append(p.Losses, err) }
	var err error
	p.Session, err = c.Attach(Context(t), options)
	Must(t, err)
	t.Cleanup(func() { _ = p.Session.Close() })
	return p
}

// Detach closes the connection.
func (p *Peer) Detach() {
	p.t.Helper()
	Must(p.t, p.Session.Close())
}

// Last returns the newest record that has been read.
func (p *Peer) Last() *protocol.Record { return p.Records[len(p.Records)-1] }

// Ack acknowledges all that has been read.
func (p *Peer) Ack() {
	p.t.Helper()
	Must(p.t, p.Session.Ack(p.Last()))
}

// Send sends an operation that the bridge must accept.
func (p *Peer) Send(operation protocol.Message) *protocol.Accepted {
	p.t.Helper()
	accepted, err := p.Session.Send(Context(p.t), operation)
	Must(p.t, err)
	return accepted
}

// Refused sends an operation that the bridge must refuse with code.
func (p *Peer) Refused(operation protocol.Message, code protocol.Code) (message string) {
	p.t.Helper()
	accepted, err := p.Session.Send(Context(p.t), operation)
	if protocol.CodeOf(err) != code {
		p.t.Fatalf("%.200s gave %s, %v; want the refusal %s", toJSON(operation), toJSON(accepted), err, code)
	}
	return err.Error()
}

// Call sends a command and reads through Pi's response, whose frame it returns.
func (p *Peer) Call(command *protocol.Command) gjson.Result {
	p.t.Helper()
	response, err := p.Session.Call(Context(p.t), command, p.keep)
	Must(p.t, err)
	return gjson.ParseBytes(response.Frame)
}

// Prompt sends a prompt and returns its key.
func (p *Peer) Prompt(message string) protocol.Key {
	p.t.Helper()
	return p.Send(client.Prompt(message)).Key
}

// Run sends a prompt and reads through the end of its turn.
func (p *Peer) Run(prompt string) *protocol.Turn {
	p.t.Helper()
	key := p.Prompt(prompt)
	return &AwaitEvent(p, func(ended *protocol.TurnEnded) bool { return ended.Key == key }).Turn
}

// AwaitTurn reads through the end of the next turn.
func (p *Peer) AwaitTurn() *protocol.Turn {
	p.t.Helper()
	turn, err := p.Session.AwaitTurn(Context(p.t), p.keep)
	Must(p.t, err)
	return turn
}

// Await reads through the next record that is as wanted.
func (p *Peer) Await(what string, wanted func(*protocol.Record) bool) *protocol.Record {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	for {
		record, err := p.Session.Next(ctx)
		if err != nil {
			p.t.Fatalf("waiting for %s: %v", what, err)
		}
		p.keep(record)
		if wanted(record) {
			return record
		}
	}
}

// AwaitFrame reads through Pi's next frame of a type.
func (p *Peer) AwaitFrame(frameType string) gjson.Result {
	p.t.Helper()
	return gjson.ParseBytes(p.Await(frameType, func(r *protocol.Record) bool { return FrameType(r) == frameType }).Frame)
}

// AwaitFate returns the fate that command_resolved gives a key, and reads on only if that event is still to come.
// The fate of a dialog's answer may come before or after the end of its turn.
func (p *Peer) AwaitFate(key protocol.Key) protocol.Fate {
	p.t.Helper()
	if fate, known := Fates(p.Records)[key]; known {
		return fate
	}
	return AwaitEvent(p, func(resolved *protocol.CommandResolved) bool { return resolved.Key == key }).Fate
}

// AwaitEnd reads until the session ends, and returns why it did.
func (p *Peer) AwaitEnd() error {
	p.t.Helper()
	ctx := Context(p.t)
	for {
		record, err := p.Session.Next(ctx)
		if ctx.Err() != nil {
			p.t.Fatalf("the session does not end; its lost connections: %v", p.Losses)
		}
		if err != nil {
			return err
		}
		p.keep(record)
	}
}

func (p *Peer) keep(record *protocol.Record) { p.Records = append(p.Records, record) }

// AwaitEvent reads through the next event of type E that meets every condition.
func AwaitEvent[E protocol.Event](p *Peer, conditions ...func(E) bool) E {
	p.t.Helper()
	return p.Await(fmt.Sprintf("%T", *new(E)), func(record *protocol.Record) bool {
		event, ok := record.Event.(E)
		for _, condition := range conditions {
			ok = ok && condition(event)
		}
		return ok
	}).Event.(E)
}

// Events returns the events of type E among records.
func Events[E protocol.Event](records []*protocol.Record) []E {
	var events []E
	for _, record := range records {
		if event, ok := record.Event.(E); ok {
			events = append(events, event)
		}
	}
	return events
}

// Fates returns the fates that command_resolved events among records give, by key.
func Fates(records []*protocol.Record) map[protocol.Key]protocol.Fate {
	fates := map[protocol.Key]protocol.Fate{}
	for _, resolved := range Events[*protocol.CommandResolved](records) {
		fates[resolved.Key] = resolved.Fate
	}
	return fates
}

// Frames returns Pi's frames of a type among records.
func Frames(records []*protocol.Record, frameType string) []gjson.Result {
	var frames []gjson.Result
	for _, record := range records {
		if FrameType(record) == frameType {
			frames = append(frames, gjson.ParseBytes(record.Frame))
		}
	}
	return frames
}

// FrameType returns the type of one of Pi's frames, and "" for any other record.
func FrameType(record *protocol.Record) string {
	if record.Kind != protocol.KindFrame {
		return ""
	}
	return gjson.GetBytes(record.Frame, "type").Str
}

// Command returns a command with the given frame and a random key.
func Command(frame string) *protocol.Command {
	return &protocol.Command{Key: client.NewKey(), Frame: json.RawMessage(frame)}
}

func toJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(data)
}
