package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/view"
)

func (a *app) replyVerb() *cobra.Command {
	var which string
	cmd := &cobra.Command{
		Use:   "reply NAME",
		Short: "Print the whole reply of a turn",
		Long: `Print the model's last message of a turn, however long or old. If the turn has
not ended, wait for it. The exit code is the turn's outcome, as from prompt.`,
		Example: `  kubectl pi reply review >review.md
  kubectl pi reply review --turn nightly-42 -o json`,
	}
	cmd.Flags().StringVar(&which, "turn", lastTurn, "The turn's number or name")
	output := addOutput(cmd)
	cmd.RunE = a.onSession(0, 0, func(ctx context.Context, t *target, _ []string) error {
		f := newFollower(t, &view.Feed{Screen: a.screen, AnswerOnly: true})
		f.quiet = true
		turn, err := watchTurn(ctx, f, cmp.Or(which, lastTurn))
		if err != nil {
			return err
		}
		if turn.ReplyTruncated {
			return exitError
		}
		if output.value != "" {
			return cmp.Or(a.show(output, turn), exitOf(turn))
		}
		a.screen.Stream(turn.Reply)
		if turn.Outcome != protocol.OutcomeSucceeded {
			f.feed.Ended(turn)
		}
		return exitOf(turn)
	})
	return cmd
}

// completeReply fetches a reply that is too long for the turn's record, or says why it can't.
func (f *follower) completeReply(ctx context.Context, turn *protocol.Turn) {
	if !turn.ReplyTruncated {
		return
	}
	reply, err := f.target.wholeReply(ctx, turn)
	if err != nil {
		f.feed.Remark(terminal.Warn, fmt.Sprintf("The reply is cut short, and the rest can't be read: %v", f.target.explain(err)))
		return
	}
	turn.Reply, turn.ReplyTruncated = reply, false
}

func (t *target) wholeReply(ctx context.Context, turn *protocol.Turn) (string, error) {
	ctx, cancel := t.app.withTimeout(ctx)
	defer cancel()
	bridge, err := t.bridge(ctx, protocol.RoleObserver)
	if err != nil {
		return "", err
	}
	// The number in a PiTurn's status is another turn's once the volume has been replaced.
	if turn.Name != "" && !turn.Inherited {
		return bridge.SubmissionReply(ctx, turn.Name)
	}
	return bridge.Reply(ctx, turn.Number)
}
