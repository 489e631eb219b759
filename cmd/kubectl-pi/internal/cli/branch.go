package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

func (a *app) forkVerb() *cobra.Command {
	var turn int64
	var copyWorkspace bool
	cmd := &cobra.Command{
		Use:   "fork NAME NEW",
		Short: "Start a new session from a turn of this one",
		Long: `Create a session with this one's spec and its history through a turn. The
source may be running, closed or archived, and is not changed.

With --dir, NEW is the folder of a running pi-bridge that has no turn yet.`,
		Example: `  kubectl pi fork review second-opinion

  # From turn 3, with the files as they are now
  kubectl pi fork review retry --turn 3 --copy-workspace`,
	}
	cmd.Flags().Int64Var(&turn, "turn", 0, "The last turn to inherit, if not the head")
	cmd.Flags().BoolVar(&copyWorkspace, "copy-workspace", false, "Copy the source's files as they are now")
	creation := addCreation(cmd)
	cmd.RunE = a.onSession(1, 1, func(ctx context.Context, t *target, args []string) error {
		if cmd.Flags().Changed("turn") && turn < 1 {
			return usagef("turns are numbered from 1")
		}
		if t.cluster == nil {
			if copyWorkspace || creation.dryRun.value != "" || creation.output.value != "" {
				return usagef("--copy-workspace, --dry-run and --output need a cluster")
			}
			return forkFolder(ctx, t, &target{app: a, name: args[0]}, protocol.TurnNumber(turn))
		}
		spec, err := forkSpec(ctx, t, turn, copyWorkspace)
		if err != nil {
			return err
		}
		fork := &target{app: a, name: args[0], cluster: t.cluster}
		if creation.dryRun.value != "client" && fork.hasRetainedVolume(ctx) {
			return fmt.Errorf("an earlier session called %q has left its volume, so nothing would be copied; choose another name, or delete the claim %[1]q and all that it holds", fork.name)
		}
		return creation.create(ctx, fork, spec)
	})
	return cmd
}

// hasRetainedVolume is false for a person who may not look. The manager then refuses a volume with another history.
func (t *target) hasRetainedVolume(ctx context.Context) bool {
	claim, err := t.child(ctx, claims)
	if err != nil || claim.GetDeletionTimestamp() != nil || claim.GetLabels()[v1alpha1.LabelManagedBy] != v1alpha1.ManagedBy {
		return false
	}
	_, err = t.cluster.Session(ctx, t.name)
	return apierrors.IsNotFound(err)
}

func forkSpec(ctx context.Context, t *target, turn int64, copyWorkspace bool) (spec v1alpha1.PiSessionSpec, err error) {
	source, err := t.session(ctx)
	if err != nil {
		return spec, err
	}
	// The status may lag, so only the bridge can refuse.
	if status := &source.Status; turn > status.LastTurnNumber || status.ActiveTurn != nil && turn == status.ActiveTurn.Number {
		if err := requireEnded(ctx, t, protocol.TurnNumber(turn)); err != nil {
			return spec, err
		}
	}
	spec = source.Spec
	spec.State = v1alpha1.SessionOpen
	spec.ForkFrom = &v1alpha1.ForkSource{SessionRef: v1alpha1.SessionReference{Name: t.name}}
	if turn != 0 {
		spec.ForkFrom.TurnNumber = &turn
	}
	if copyWorkspace {
		spec.ForkFrom.Workspace = v1alpha1.ForkWorkspaceCopy
		spec.Workspace = v1alpha1.WorkspaceSpec{Path: spec.Workspace.Path, Trusted: spec.Workspace.Trusted}
	} else if claim := spec.Workspace.ClaimName; claim != "" {
		t.app.warn("both sessions work in claim %q; --copy-workspace would part them", claim)
	}
	return spec, nil
}

func requireEnded(ctx context.Context, t *target, number protocol.TurnNumber) error {
	bridge, err := t.bridge(ctx, protocol.RoleObserver)
	if err != nil {
		return err
	}
	turn, err := bridge.Turn(ctx, number)
	if err == nil && turn.Outcome == "" {
		return fmt.Errorf("turn %d has not ended; wait for it with: %s", number, t.command("watch", "--turn", fmt.Sprint(number)))
	}
	return err
}

func forkFolder(ctx context.Context, from, to *target, turn protocol.TurnNumber) error {
	source, state, err := from.state(ctx, protocol.RoleObserver)
	if err != nil {
		return err
	}
	if turn == 0 {
		turn = state.HeadTurn
	}
	if turn == 0 {
		return errors.New("the session has no turn to fork from")
	}
	history, err := source.Export(ctx, client.ExportQuery{Turn: turn})
	if err != nil {
		return err
	}
	defer history.Close()
	if _, err := to.importHistory(ctx, history); err != nil {
		return to.explain(err)
	}
	to.done("forked from turn %d of %s", turn, from.name)
	return nil
}

func (a *app) revertVerb() *cobra.Command {
	var turn int64
	cmd := &cobra.Command{
		Use:   "revert NAME --turn NUMBER",
		Short: "Take the conversation back to the end of a turn",
		Long: `Make the conversation continue from the end of a turn, or from nothing with
--turn 0. Later turns stay in the timeline, so a revert can be reverted. Files
in the workspace are not rewound.`,
		Example: `  kubectl pi timeline review
  kubectl pi revert review --turn 2`,
		RunE: a.onSession(0, 0, a.withinTimeout(func(ctx context.Context, t *target, _ []string) error {
			bridge, err := t.bridgeIfOpen(ctx, protocol.RoleWriter)
			if err != nil {
				return err
			}
			_, err = bridge.Revert(ctx, protocol.Revert{Turn: protocol.TurnNumber(turn)})
			if protocol.CodeOf(err) == protocol.CodeBusy {
				return fmt.Errorf("the session has work in flight; wait for it, or stop it with: %s", t.command("abort"))
			}
			if err != nil {
				return err
			}
			t.done("reverted to turn %d", turn)
			return a.awaitPi(ctx, bridge)
		})),
	}
	cmd.Flags().Int64Var(&turn, "turn", 0, "The turn to continue from")
	_ = cmd.MarkFlagRequired("turn")
	return cmd
}
