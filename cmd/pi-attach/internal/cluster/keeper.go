package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/internal/kube"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/reach"
)

const (
	// maxSpares is for one user, machine and namespace. Two let a user go back and forth between two daemons or modes.
	maxSpares     = 2
	checkInterval = 2 * time.Minute
	// maxShortLived is how many spares in a row may be stale at their first check.
	maxShortLived = 3
	// spareDelay keeps the spare's start out of the way of its chat's first request.
	spareDelay = 2 * time.Second
	// lastCallTime is what a chat that ends sooner has for making the spare. Daemons send SIGKILL after a second.
	lastCallTime = 500 * time.Millisecond
)

// keeper makes a spare, and is its writer until a chat takes over. A session with a writer does not expire.
type keeper struct {
	once sync.Once
	// stop is nil unless the keeper has begun.
	stop func()
}

// keepSpare is called once Pi has run, so a template that does not work gets no spare.
func (b *Backend) keepSpare() {
	b.keeper.once.Do(func() {
		if b.config.Cluster.NoSpare || b.crowded.Load() {
			return
		}
		holding, release := context.WithCancel(context.Background())
		calls, endCalls := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() {
			select {
			case <-time.After(spareDelay):
			case <-holding.Done():
			}
			if err := b.keep(calls, holding); err != nil && calls.Err() == nil {
				log.Printf("the next chat has no spare session: %v", err)
			}
		})
		b.keeper.stop = func() {
			release()
			timer := time.AfterFunc(lastCallTime, endCalls)
			defer timer.Stop()
			running.Wait()
		}
	})
}

// Close leaves the spare to the next chat, or else to its expiry.
func (b *Backend) Close() {
	b.keeper.once.Do(func() {})
	if b.keeper.stop != nil {
		b.keeper.stop()
	}
}

// keep replaces a spare that has gone stale, and gives up on one that does not work.
func (b *Backend) keep(calls, holding context.Context) error {
	for shortLived := 0; shortLived < maxShortLived; {
		note, err := b.ensureSpare(calls)
		if err != nil {
			return err
		}
		began := time.Now()
		err = b.hold(holding, note)
		if holding.Err() != nil || isGone(err) {
			return nil
		}
		b.discardSpare(calls, note.Name)
		if !errors.Is(err, errSpareStale) {
			return err
		}
		shortLived++
		if time.Since(began) > 2*checkInterval {
			shortLived = 0
		}
	}
	return errors.New("each was out of date within minutes, as when a setup step makes a commit")
}

// ensureSpare makes a spare for chats like this one, unless there is one.
func (b *Backend) ensureSpare(ctx context.Context) (spareNote, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	origin, err := b.spareOrigin(ctx)
	if err != nil {
		return spareNote{}, err
	}
	unlock, err := handles.LockDir(b.sparesDir())
	if err != nil {
		return spareNote{}, err
	}
	defer unlock()
	spares, err := b.ownSpares(ctx)
	if err != nil {
		return spareNote{}, err
	}
	note, others := b.readSpareNote(), 0
	if note.Origin == origin && slices.ContainsFunc(spares, func(s v1alpha1.PiSession) bool { return s.Name == note.Name }) {
		return note, nil
	}
	for _, spare := range spares {
		if spare.Name == note.Name || others == maxSpares-1 {
			b.discardSpare(ctx, spare.Name)
		} else {
			others++
		}
	}
	b.pruneSpareFiles()
	note = spareNote{Name: "pi-" + digest(rand.Text()), Origin: origin}
	if err := b.writeSpareNote(note); err != nil {
		return note, err
	}
	if err := b.makeSpare(ctx, note.Name); err != nil {
		return note, err
	}
	// A chat that takes a spare has no time for this.
	b.deleteAbandoned(ctx)
	return note, nil
}

// makeSpare differs from create in the label alone, for which the manager lets the session expire.
func (b *Backend) makeSpare(ctx context.Context, name string) error {
	session, err := b.newSession(name, false)
	if err != nil {
		return err
	}
	session.Labels[labelKind] = v1alpha1.AttachSpare
	return b.submit(ctx, session)
}

// hold returns why the spare is of no more use.
func (b *Backend) hold(ctx context.Context, note spareNote) error {
	bridge, attachment, err := b.attachToSpare(ctx, note.Name)
	if err != nil {
		return err
	}
	defer attachment.Close()
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return b.followSpare(ctx, note.Name, bridge, attachment) })
	tasks.Go(func() error {
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(checkInterval):
			}
			if err := b.recheckSpare(ctx, note); err != nil {
				return err
			}
		}
	})
	return tasks.Wait()
}

// attachToSpare never fences a chat. It names the generation after one at which the session was still a spare, and a
// chat that has attached since has taken that.
func (b *Backend) attachToSpare(ctx context.Context, name string) (*client.Client, *client.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, openTime)
	defer cancel()
	if _, err := b.cluster.WaitFor(ctx, name, "reachable", kube.Reachable); err != nil {
		return nil, nil, err
	}
	bridge, state, err := reach.ConnectUntilAnswered(ctx, b.cluster, name, protocol.RoleWriter)
	if err != nil {
		return nil, nil, err
	}
	session, err := b.cluster.Session(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	if !session.IsSpare() || state.Writer.Connected || wasTouched(state) {
		return nil, nil, errSpareGone
	}
	attachment, err := bridge.Attach(ctx, client.AttachOptions{
		Role: protocol.RoleWriter, Client: v1alpha1.SpareWriter, Generation: state.Writer.Generation + 1, After: protocol.AfterFirst,
		// An extension's dialog must not keep a spare from expiring.
		UnattendedTimeout: b.config.IdleTimeout.Duration,
	})
	return bridge, attachment, err
}

// followSpare starts the spare's Pi as the next chat is likely to, and ends when Pi does more than wait.
func (b *Backend) followSpare(ctx context.Context, name string, bridge *client.Client, attachment *client.Session) error {
	welcome := attachment.Welcome()
	// Only the first writer makes an offer, so that no id is given out twice. A Pi on a shared workspace has read files
	// that may change, so it must start again in any case.
	mayOffer := welcome.Generation == 1 && b.config.Cluster.Template.Spec.Workspace.ClaimName == ""
	if welcome.Generation == 1 {
		if _, err := attachment.Send(ctx, b.launch.forSpare().message(welcome.State.Paths.Launch)); err != nil {
			return err
		}
	}
	for {
		record, err := attachment.Next(ctx)
		if err != nil {
			return err
		}
		_ = attachment.Ack(record) // A fence arrives by itself.
		if err := checkQuiet(record, welcome); err != nil {
			return err
		}
		if isNotice(record) {
			mayOffer = false
			b.makeOffer("")
		}
		_, ready := record.Event.(*protocol.PiReady)
		// Pi may be ready by the end of the replay, or else says so later.
		if mayOffer && (record.Seq == welcome.LastSeq || record.Seq > welcome.LastSeq && ready) {
			mayOffer = !b.offerIfReady(ctx, name, bridge)
		}
	}
}

// offerIfReady reads the label after the state, so that it never offers the conversation of a chat that has moved in.
func (b *Backend) offerIfReady(ctx context.Context, name string, bridge *client.Client) (offered bool) {
	state, err := bridge.State(ctx)
	if err != nil || state.Pi.Phase != protocol.PiRunning || state.Pi.LaunchPending || state.Conversation == nil {
		return false
	}
	session, err := b.cluster.Session(ctx, name)
	if err != nil || !session.IsSpare() {
		return false
	}
	b.makeOffer(state.Conversation.ID)
	return true
}

// checkQuiet lets a Pi fail that started before the attachment, since it may have lacked the launch.
func checkQuiet(record *protocol.Record, welcome *protocol.Welcome) error {
	switch event := record.Event.(type) {
	case *protocol.TurnStarted:
		if event.Origin != protocol.OriginExtension {
			return errSpareGone
		}
		return errors.New("an extension began a turn in it")
	case *protocol.DialogOpened:
		return errors.New("an extension opened a dialog in it")
	case *protocol.PiExited:
		if !event.Expected && event.Process > welcome.State.Pi.Process {
			return fmt.Errorf("%q", event.Message)
		}
	}
	return nil
}

// isNotice holds for what a daemon sees only if it is attached at the time. Pi must then start again for the chat.
func isNotice(record *protocol.Record) bool {
	kind := rpc.TypeOf(record.Frame)
	shown := slices.Contains([]string{"setStatus", "setWidget", "setTitle"}, gjson.GetBytes(record.Frame, "method").Str)
	return record.Kind == protocol.KindFrame && (kind == rpc.TypeExtensionError || kind == rpc.TypeUIRequest && !shown)
}

// recheckSpare does ahead of time what a chat would, so that the chat finds a spare that passes.
func (b *Backend) recheckSpare(ctx context.Context, note spareNote) error {
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	spare, err := b.checkSpare(ctx, note)
	if err == nil {
		spare.bridge.CloseIdleConnections()
	}
	if errors.Is(err, errSpareStale) || isGone(err) {
		return err
	}
	// The cluster may be out of reach for a while, and a chat checks for itself.
	return nil
}
