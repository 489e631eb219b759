package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/view"
)

// maxPromptRunes is the most that a PiTurn holds.
const maxPromptRunes = 256 << 10

type prompter struct {
	text, name, after string
	turnTimeout       time.Duration
	budget            v1alpha1.Limit
	wait, withWriter  bool
	output            *choice
}

func (a *app) promptVerb() *cobra.Command {
	p := new(prompter)
	cmd := &cobra.Command{
		Use:   "prompt NAME [TEXT...]",
		Short: "Run a prompt and stream its answer",
		Long: `Run a prompt as a PiTurn. Pi's text goes to standard output, and tool calls
and the outcome to standard error. With no TEXT, or in place of "-", the prompt
is read from standard input.

Dialogs are asked at a terminal; elsewhere they wait for "kubectl pi answer".
Ctrl-C detaches and leaves the turn running. The exit code is 0 if the turn
succeeded, 3 if it failed and 4 if it was aborted, as by a budget.`,
		Example: `  kubectl pi prompt review "Which tests are missing?"

  # Add standard input to the prompt, and keep the answer
  git diff | kubectl pi prompt review "Review this change:" - >review.md

  # A named turn runs once, however often a script repeats the command
  kubectl pi prompt review --name nightly-42 -o json "Run the tests"`,
		RunE: a.onSession(0, anyNumber, p.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&p.name, "name", "", "The turn's name, if not a random one")
	flags.StringVar(&p.after, "after", "", "Run only once this PiTurn has succeeded")
	flags.DurationVar(&p.turnTimeout, "turn-timeout", 0, "Abort the turn if it runs for longer")
	addLimitFlags(flags, &p.budget, "turn-budget", "Abort the turn")
	flags.BoolVar(&p.wait, "wait", true, "Follow the turn; if false, print its name and return")
	flags.BoolVar(&p.withWriter, "with-writer", false, "Do not wait for an attached writer to leave")
	p.output = addOutput(cmd)
	return cmd
}

func (p *prompter) run(ctx context.Context, t *target, args []string) (err error) {
	if p.after != "" && t.cluster == nil {
		return usagef("--after names a PiTurn, which needs a cluster")
	}
	if p.text, err = readPrompt(ctx, t.app.screen, args); err != nil {
		return err
	}
	f := newFollower(t, &view.Feed{Screen: t.app.screen, AnswerOnly: true})
	f.ask = t.app.screen.Interactive()
	f.quiet = p.output.value != ""
	f.named = p.name != ""
	f.feed.Typed(p.text)
	if t.cluster == nil {
		f.name = cmp.Or(p.name, randomName("turn"))
		err = p.submit(ctx, f)
	} else {
		f.name = cmp.Or(p.name, randomName(t.name))
		err = p.create(ctx, t, f.name)
	}
	if err != nil {
		return err
	}
	if !p.wait {
		return t.app.show(p.output, protocol.Turn{Name: f.name, Origin: protocol.OriginPiTurn}, terminal.Plain("%s", turnArgument(f.name)))
	}
	turn, err := f.followTurn(ctx)
	if err != nil {
		return err
	}
	return cmp.Or(t.app.show(p.output, turn), exitOf(turn))
}

// randomName is longer than a generateName, as a session remembers each name for good.
func randomName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }

func readPrompt(ctx context.Context, screen *terminal.Screen, args []string) (string, error) {
	if len(args) == 0 && screen.TypedInput() {
		return "", usagef(`give the prompt as an argument or on standard input, or "-" to type it`)
	}
	if len(args) == 0 {
		args = []string{"-"}
	}
	text := strings.Join(args, " ")
	if i := slices.Index(args, "-"); i >= 0 {
		input, err := readInput(ctx, screen.In, maxPromptRunes*utf8.UTFMax+1)
		if err != nil {
			return "", err
		}
		parts := []string{strings.Join(args[:i], " "), strings.TrimRight(input, "\r\n"), strings.Join(args[i+1:], " ")}
		text = strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
	}
	switch {
	case strings.TrimSpace(text) == "":
		return "", usagef("the prompt is empty")
	case utf8.RuneCountInString(text) > maxPromptRunes:
		return "", fmt.Errorf("a prompt may have at most %d characters; put a longer text in the workspace, and name the file", maxPromptRunes)
	case !utf8.ValidString(text):
		return "", errors.New("the prompt is not UTF-8 text")
	}
	return text, nil
}

// readInput takes UTF-8, or the UTF-16 that a byte order mark announces.
func readInput(ctx context.Context, in io.Reader, limit int64) (string, error) {
	input := interruptible(ctx, in)
	defer input.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), limit))
	return string(data), err
}

// create makes the PiTurn, or finds that an earlier run of the same command has.
func (p *prompter) create(ctx context.Context, t *target, name string) error {
	turns := t.cluster.Turns()
	if p.name != "" {
		if known, err := turns.Get(ctx, name, metav1.GetOptions{}); err == nil {
			return p.checkSame(ctx, t, known)
		}
	}
	if err := t.requireOpen(ctx); err != nil {
		return err
	}
	turn := &v1alpha1.PiTurn{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelSession: t.name}},
		Spec: v1alpha1.PiTurnSpec{
			SessionRef: v1alpha1.SessionReference{Name: t.name}, Prompt: p.text, After: p.after, Timeout: optionalDuration(p.turnTimeout), Budget: p.budget,
		},
	}
	if p.withWriter {
		session, err := t.session(ctx)
		if err != nil {
			return err
		}
		if writer := session.Status.Writer; writer.Generation > 0 {
			turn.Spec.WriterGeneration = &writer.Generation
		}
	}
	_, err := turns.Create(ctx, turn, metav1.CreateOptions{FieldManager: clientName})
	if apierrors.IsAlreadyExists(err) {
		if turn, err = turns.Get(ctx, name, metav1.GetOptions{}); err == nil {
			return p.checkSame(ctx, t, turn)
		}
	}
	return err
}

func (p *prompter) checkSame(ctx context.Context, t *target, known *v1alpha1.PiTurn) error {
	if known.Spec.SessionRef.Name != t.name || known.Spec.Prompt != p.text {
		return fmt.Errorf("PiTurn %q exists with another prompt or session; choose another --name", known.Name)
	}
	earlier, err := t.isFromEarlierSession(ctx, known)
	if earlier {
		return t.nameTaken(known.Name)
	}
	return err
}

func (t *target) nameTaken(turn string) error {
	return fmt.Errorf("the prompt was not run, since an earlier session called %q had a turn named %q; choose another --name", t.name, turn)
}

// submit does the manager's part where there is none: it holds the prompt until the session is free.
func (p *prompter) submit(ctx context.Context, f *follower) error {
	bridge, err := f.target.bridge(ctx, protocol.RoleWriter)
	if err != nil {
		return err
	}
	f.resubmit = func(ctx context.Context) error { return p.submitWhenFree(ctx, f, bridge) }
	err = f.resubmit(ctx)
	if ctx.Err() != nil {
		f.feed.Say(terminal.Plain("Interrupted while the prompt waited for the session."))
	}
	return err
}

func (p *prompter) submitWhenFree(ctx context.Context, f *follower, bridge *client.Client) error {
	return awaitState(ctx, bridge, func(state *protocol.State) (bool, error) {
		request := protocol.SubmitRequest{Name: f.name, Prompt: p.text, TimeoutMillis: p.turnTimeout.Milliseconds(), Budget: view.LimitOf(p.budget)}
		if p.withWriter {
			request.WriterGeneration = &state.Writer.Generation
		}
		_, err := bridge.Submit(ctx, request)
		switch protocol.CodeOf(err) {
		case protocol.CodeBusy:
			f.waiting(v1alpha1.ReasonQueued, "Waiting for the session's earlier work")
		case protocol.CodeWriterAttached:
			f.waiting(v1alpha1.ReasonWriterAttached, "")
		default:
			return true, err
		}
		return false, nil
	})
}

func exitOf(turn *protocol.Turn) error {
	switch turn.Outcome {
	case protocol.OutcomeSucceeded:
		return nil
	case protocol.OutcomeAborted:
		return exitTurnAborted
	default:
		return exitTurnFailed
	}
}
