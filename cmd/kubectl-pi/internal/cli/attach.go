package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/view"
)

const attachHelp = `  TEXT         a prompt; during a turn, a steer
  /later TEXT  a follow-up, for when the turn's work is done
  /abort       stop the turn
  /cancel      dismiss the open dialog
  /detach      leave, as do Ctrl-C and Ctrl-D; the turn goes on
  /help        this list; any other /command goes to Pi`

func (a *app) attachVerb() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "attach NAME",
		Short: "Hold a conversation as the session's writer",
		Long: `Hold a conversation as the session's writer, starting with the turn in flight.
A session has one writer, so this fences any other, and asks before it does.
PiTurns wait while you are attached. You can type:

` + attachHelp,
		Example: `  kubectl pi attach review

  # Take over from a daemon without being asked
  kubectl pi attach review --yes`,
		RunE: a.onSession(0, 0, func(ctx context.Context, t *target, _ []string) error { return attach(ctx, t, yes) }),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Take over from another writer without asking")
	return cmd
}

// conversation is an attachment as the writer.
type conversation struct {
	*stream
	feed    *view.Feed
	asking  dialogs
	running bool
	// held is set if a daemon's acknowledged cursor held back trimming before this attachment.
	held    bool
	shown   terminal.Text
	waiters sync.WaitGroup
}

func attach(ctx context.Context, t *target, yes bool) error {
	screen := t.app.screen
	if !screen.FullyInteractive() {
		return fmt.Errorf("attach needs a terminal; in a script, use: %s", t.command("prompt", "TEXT"))
	}
	bridge, state, err := t.stateIfOpen(ctx, protocol.RoleWriter)
	if err != nil {
		return err
	}
	if warning := takeoverWarning(state); warning != "" {
		if err := t.app.confirm(ctx, yes, warning, "Take over?"); err != nil {
			return err
		}
	}
	// Naming the generation keeps this from fencing a writer that came after the person was asked.
	options := client.AttachOptions{Role: protocol.RoleWriter, Generation: state.Writer.Generation + 1, After: state.Journal.Last}
	if turn := state.TurnInFlight(); turn != nil {
		options.After = turn.StartCursor
	}
	s, err := t.stream(ctx, bridge, options)
	if protocol.CodeOf(err) == protocol.CodeCursorTrimmed {
		options.After = protocol.AfterLast
		s, err = t.stream(ctx, bridge, options)
	}
	if err != nil {
		return explainFence(t, err)
	}
	feed := &view.Feed{Screen: screen}
	c := &conversation{stream: s, feed: feed, asking: dialogs{feed: feed}, running: state.ActiveTurn != nil, held: state.Journal.Held}
	feed.Say(terminal.Dim("Attached as the writer (generation %d). /help lists commands; Ctrl-C detaches.", options.Generation))
	return c.leave(ctx, c.run(ctx))
}

func takeoverWarning(state *protocol.State) string {
	writer := state.Writer
	switch {
	case writer.Connected:
		return fmt.Sprintf("%q is attached as the writer, and will be fenced", writer.Client)
	case state.Journal.Held && writer.Client != clientName:
		return fmt.Sprintf("%q is the writer; it is away, and will be fenced if it reconnects", writer.Client)
	default:
		return ""
	}
}

func explainFence(t *target, err error) error {
	if protocol.CodeOf(err) == protocol.CodeFenced {
		return fmt.Errorf("another writer has taken over, or you were fenced; follow along with: %s", t.command("watch"))
	}
	return err
}

func (c *conversation) run(ctx context.Context) (err error) {
	defer c.waiters.Wait()
	defer c.close()
	defer c.asking.closeInput()
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case line, open := <-c.asking.lines():
			if !open {
				return errDetached
			}
			err = c.enter(ctx, line)
		case u := <-c.updates:
			err = c.handleUpdate(ctx, u)
			if err == nil {
				err = c.show(ctx, u)
			}
		}
		err = cmp.Or(err, c.refreshPrompt())
	}
	return err
}

func (c *conversation) show(ctx context.Context, u update) error {
	// A person acknowledges nothing: the cursor is the daemon's, and with no daemon it must not hold
	// the journal, which each attachment makes it do.
	if u.welcome != nil && !c.held {
		return c.send(ctx, &protocol.Release{})
	}
	if u.record == nil {
		return nil
	}
	switch event := u.record.Event.(type) {
	case *protocol.TurnStarted:
		c.running = true
	case *protocol.TurnEnded:
		c.running = false
	case *protocol.DialogClosed:
		c.asking.closed(event)
	case *protocol.CommandResolved:
		if event.Key != "" && event.Fate != protocol.FateDelivered {
			c.feed.Remark(terminal.Warn, fmt.Sprintf("A message did not get through (%s). %s", event.Fate, event.Message))
		}
	}
	c.feed.Show(u.record)
	return nil
}

func (c *conversation) refreshPrompt() error {
	dialog, _ := c.asking.advance(c.stream)
	prompt := terminal.Bold("> ")
	if dialog != nil {
		prompt = c.asking.prompt()
	} else if c.running {
		prompt = terminal.Dim("steer> ")
	}
	if prompt == c.shown {
		return nil
	}
	c.shown = prompt
	return c.asking.openInput(prompt)
}

func (c *conversation) enter(ctx context.Context, line string) error {
	word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	switch {
	case word == "/detach":
		return errDetached
	case word == "/help":
		c.feed.Say(terminal.Dim(attachHelp))
	case word == "/abort":
		return c.send(ctx, client.Abort())
	case c.asking.current != nil:
		if answer, ok := c.asking.parse(line); ok {
			c.asking.answered(c.stream)
			return c.send(ctx, client.Answer(answer))
		}
	case word == cancelLine:
		c.feed.Remark(terminal.Dim, "No dialog is open")
	case word == "/later" && rest == "":
		c.feed.Remark(terminal.Dim, "Give the follow-up's text after /later")
	case word == "/later":
		return c.prompt(ctx, rest, "followUp")
	case word != "":
		return c.prompt(ctx, line, "steer")
	}
	return nil
}

// prompt leaves it to Pi whether the message starts a turn or joins one, as only Pi knows for sure.
func (c *conversation) prompt(ctx context.Context, message, behavior string) error {
	command, err := client.NewCommand("prompt", map[string]any{"message": message, "streamingBehavior": behavior})
	if err != nil {
		return err
	}
	if !c.running {
		c.feed.Typed(message)
	}
	return c.send(ctx, command)
}

// send does not wait for the bridge, so that the person can still leave while it is away.
func (c *conversation) send(ctx context.Context, operation protocol.Message) error {
	pending, err := c.Enqueue(ctx, operation)
	if err != nil {
		return err
	}
	c.waiters.Go(func() {
		_, err := pending.Wait(ctx)
		if refusal, ok := errors.AsType[*protocol.Error](err); ok && !refusal.Final {
			c.feed.Screen.Note(terminal.Bad("· Refused: %s", refusal.Message))
		} else if _, command := operation.(*protocol.Command); err != nil && command {
			c.feed.Screen.Note(terminal.Warn("· Your last message may not have reached Pi"))
		}
	})
	return nil
}

func (c *conversation) leave(ctx context.Context, cause error) error {
	t, screen := c.target, c.feed.Screen
	screen.Spin("")
	switch {
	case ctx.Err() == nil && !errors.Is(cause, errDetached):
		return explainFence(t, reportClosed(screen, cause))
	case c.running:
		screen.Note("Detached. The turn goes on.", hint("Come back", t.command("attach")), hint("Abort it", t.command("abort")))
	default:
		screen.Note("Detached.")
	}
	return nil
}
