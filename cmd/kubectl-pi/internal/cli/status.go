package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/view"
	"github.com/pi-operator/pi-operator/internal/kube"
	"github.com/pi-operator/pi-operator/internal/reach"
)

func (a *app) statusVerb() *cobra.Command {
	var everywhere bool
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show how a session stands, or list all",
		Long: `Show how a session stands: its phase, writer and turn, what it waits for, and
its history, journal, spend and budget. With no NAME, list the namespace's
sessions. This never wakes a session.`,
		Example: `  kubectl pi status review
  kubectl pi status -A
  kubectl pi status review -o json | jq -r .phase`,
	}
	output := addOutput(cmd)
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "List the sessions of all namespaces")
	one := a.onSession(0, 0, a.withinTimeout(func(ctx context.Context, t *target, _ []string) error {
		status, err := t.status(ctx)
		if err != nil {
			return err
		}
		return a.show(output, status, status.Lines(t.command("answer"), time.Now(), a.screen.Columns())...)
	}))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && a.dir == "":
			return a.list(cmd.Context(), everywhere, output)
		case everywhere:
			return usagef("-A lists sessions, so it takes no name and no --dir")
		default:
			return one(cmd, args)
		}
	}
	return cmd
}

func (a *app) list(ctx context.Context, everywhere bool, output *choice) error {
	cluster, err := a.cluster()
	if err != nil {
		return err
	}
	none := fmt.Sprintf("No sessions found in %s namespace.", cluster.Namespace)
	if everywhere {
		cluster.Namespace, none = metav1.NamespaceAll, "No sessions found."
	}
	ctx, cancel := a.withTimeout(ctx)
	defer cancel()
	list, err := cluster.Sessions().List(ctx, metav1.ListOptions{})
	if err != nil {
		return cluster.Explain(err)
	}
	list.TypeMeta = metav1.TypeMeta{APIVersion: sessionType.APIVersion, Kind: "PiSessionList"}
	for i := range list.Items {
		list.Items[i].TypeMeta, list.Items[i].ManagedFields = sessionType, nil
	}
	return a.showList(output, list, len(list.Items), none, view.Sessions(list.Items, everywhere, time.Now(), a.screen.Columns()))
}

func (t *target) status(ctx context.Context) (*view.Status, error) {
	if t.cluster == nil {
		_, state, err := t.state(ctx, protocol.RoleObserver)
		if err != nil {
			return nil, err
		}
		return &view.Status{Name: t.name, Phase: view.PhaseOf(nil, state), Bridge: state}, nil
	}
	session, err := t.session(ctx)
	if err != nil {
		return nil, err
	}
	session.TypeMeta, session.ManagedFields = sessionType, nil
	status := &view.Status{Name: t.name, Session: session}
	t.addLiveDetails(ctx, status)
	status.Phase = view.PhaseOf(session, status.Bridge)
	return status, nil
}

// addLiveDetails adds what the person is allowed to see beyond the PiSession, whose status is enough to go on.
func (t *target) addLiveDetails(ctx context.Context, status *view.Status) {
	ctx, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	if turns, err := t.cluster.Turns().List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelSession + "=" + t.name}); err == nil {
		slices.SortStableFunc(turns.Items, func(a, b v1alpha1.PiTurn) int { return v1alpha1.CompareCreation(&a, &b) })
		for _, turn := range turns.Items {
			if turn.Status.BridgeID == "" && turn.Spec.Mirror == nil && !turn.Status.Phase.Finished() {
				turn.ManagedFields = nil
				status.Pending = append(status.Pending, turn)
			}
		}
	}
	if !kube.Reachable(status.Session) {
		return
	}
	if bridge, err := reach.Client(ctx, t.cluster, t.name, protocol.RoleObserver); err == nil {
		if state, err := bridge.State(ctx); err == nil {
			status.Bridge = state
		}
	}
}
