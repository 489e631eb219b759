package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/view"
	"github.com/pi-operator/pi-operator/internal/kube"
	"github.com/pi-operator/pi-operator/internal/reach"
)

// target is the session that a verb acts on.
type target struct {
	app *app
	// name is a PiSession's, or the folder of a session that has no cluster.
	name    string
	cluster *kube.Cluster
	// uid is that of the PiSession that the name was first found to mean.
	uid types.UID
}

var errReplaced = errors.New("was deleted, and another has taken its name")

// session reads the PiSession. A verb keeps to the one that it began with.
func (t *target) session(ctx context.Context) (*v1alpha1.PiSession, error) {
	session, err := t.cluster.Session(ctx, t.name)
	if err != nil {
		return nil, err
	}
	t.uid = cmp.Or(t.uid, session.UID)
	if session.UID != t.uid {
		return nil, fmt.Errorf("session %q %w", t.name, errReplaced)
	}
	return session, nil
}

// patchSpec changes the session that has been read, and fails on a later one of its name.
func (t *target) patchSpec(ctx context.Context, spec map[string]any) error {
	_, err := t.cluster.PatchSession(ctx, t.name, map[string]any{"metadata": map[string]any{"uid": t.uid}, "spec": spec})
	return err
}

func (a *app) target(name string) (*target, error) {
	if a.dir != "" {
		return &target{app: a, name: a.dir}, nil
	}
	cluster, err := a.cluster()
	return &target{app: a, name: sessionName(name), cluster: cluster}, err
}

// bareName takes a name as `kubectl get -o name` prints it, or after one of a kind's other names.
func bareName(name string, kinds ...string) string {
	for _, kind := range kinds {
		for _, ending := range []string{"." + v1alpha1.GroupVersion.Group + "/", "/", "s/"} {
			name = strings.TrimPrefix(name, kind+ending)
		}
	}
	return name
}

func sessionName(name string) string { return bareName(name, "pisession", "pis") }

func (a *app) cluster() (*kube.Cluster, error) {
	if a.dir != "" {
		return nil, usagef("this needs a cluster, so --dir does not apply; `pi-bridge run --dir DIR -- pi` starts a session in a folder")
	}
	config, err := a.kube.ToRESTConfig()
	// With no kubeconfig, client-go falls back on a local port where no current cluster listens.
	if clientcmd.IsEmptyConfig(err) || err == nil && config.Host == "http://localhost:8080" && *a.kube.APIServer == "" && !a.hasKubeconfig() {
		return nil, errors.New("no cluster is configured; set KUBECONFIG or --context, or use --dir")
	}
	if err != nil {
		return nil, err
	}
	namespace, _, err := a.kube.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	config.WarningHandler = a
	cluster, err := kube.New(config, namespace)
	if err != nil {
		return nil, err
	}
	cluster.Progress = a.progress()
	return cluster, nil
}

func (a *app) hasKubeconfig() bool {
	raw, err := a.kube.ToRawKubeConfigLoader().RawConfig()
	return err == nil && (raw.CurrentContext != "" || *a.kube.Context != "")
}

// HandleWarningHeader shows the API server's warnings.
func (a *app) HandleWarningHeader(_ int, _, text string) {
	a.warn("%s", text)
}

func (a *app) warn(format string, args ...any) {
	a.screen.Note(terminal.Warn("Warning: ") + terminal.Plain(format, args...))
}

// bridge connects in a role, and wakes the session if it must.
func (t *target) bridge(ctx context.Context, role protocol.Role) (*client.Client, error) {
	if t.cluster == nil {
		return client.FromRunDir(t.name)
	}
	ctx, cancel := t.app.withTimeout(ctx)
	defer cancel()
	defer t.app.screen.Spin("")
	if _, err := t.session(ctx); err != nil {
		return nil, err
	}
	return reach.Connect(ctx, t.cluster, t.name, role)
}

// bridgeIfOpen is bridge for a verb that has nothing to do in a closed or archived session, which it
// therefore does not wake.
func (t *target) bridgeIfOpen(ctx context.Context, role protocol.Role) (*client.Client, error) {
	if err := t.requireOpen(ctx); err != nil {
		return nil, err
	}
	return t.bridge(ctx, role)
}

func (t *target) requireOpen(ctx context.Context) error {
	if t.cluster == nil {
		return nil // The bridge refuses by itself.
	}
	session, err := t.session(ctx)
	if err != nil {
		return err
	}
	return refusalOf(protocol.Lifecycle(session.EffectiveState()))
}

func refusalOf(lifecycle protocol.Lifecycle) error {
	switch lifecycle {
	case protocol.LifecycleClosed:
		return &protocol.Error{Code: protocol.CodeClosed}
	case protocol.LifecycleArchived:
		return &protocol.Error{Code: protocol.CodeArchived}
	default:
		return nil
	}
}

// awaitState waits until the bridge's state is as wanted.
func awaitState(ctx context.Context, bridge *client.Client, wanted func(*protocol.State) (bool, error)) error {
	for state, err := range bridge.WatchState(ctx) {
		if err != nil {
			return err
		}
		if done, err := wanted(state); done || err != nil {
			return err
		}
	}
	return ctx.Err()
}

// awaitPi waits until Pi takes prompts.
func (a *app) awaitPi(ctx context.Context, bridge *client.Client) error {
	a.screen.Spin("Waiting for Pi")
	defer a.screen.Spin("")
	return awaitState(ctx, bridge, func(state *protocol.State) (bool, error) {
		if pi := state.Pi; pi.Phase == protocol.PiCrashLoop && pi.LastExit != nil {
			return false, fmt.Errorf("the session's Pi can't start (%s): %s", pi.LastExit.Reason, pi.LastExit.Message)
		}
		if state.Pi.Phase == protocol.PiRunning || state.Lifecycle != protocol.LifecycleOpen {
			return true, nil
		}
		// An attached writer may yet make room.
		if state.Journal.Full != "" && !state.Writer.Connected {
			return false, fmt.Errorf("the session's Pi can't start: %s", view.JournalTrouble(state.Journal.Full))
		}
		return false, nil
	})
}

// command spells out a command for this session, in the same cluster and namespace.
func (t *target) command(verb string, args ...string) string {
	words := []string{"kubectl", "pi", verb}
	if t.cluster == nil {
		words = append(words, "--dir")
	}
	words = append(words, t.name)
	for _, name := range []string{"namespace", "context", "kubeconfig", "cluster", "server", "user", "as"} {
		if given := t.app.flags.Lookup(name); given.Changed && t.cluster != nil {
			words = append(words, strings.Replace("--"+name, "--namespace", "-n", 1), given.Value.String())
		}
	}
	words = append(words, args...)
	for i, word := range words {
		words[i] = terminal.Quote(word)
	}
	return strings.Join(words, " ")
}

// done reports a change as kubectl does.
func (t *target) done(format string, args ...any) {
	title := t.name
	if t.cluster != nil {
		title = "pisession." + v1alpha1.GroupVersion.Group + "/" + t.name
	}
	t.app.screen.Spin("")
	t.app.screen.Print(terminal.Plain("%s ", title) + terminal.Plain(format, args...))
}

// explain adds the way out to the errors that any verb can meet.
func (t *target) explain(err error) error {
	switch code := protocol.CodeOf(err); {
	case code == protocol.CodeClosed:
		return fmt.Errorf("session %q is closed; open it with: %s", t.name, t.command("open"))
	case code == protocol.CodeArchived:
		return fmt.Errorf("session %q is archived; fork it with: %s", t.name, t.command("fork", "NEW"))
	case code == protocol.CodeUnauthorized:
		return fmt.Errorf("%w; a token that was just replaced takes up to two minutes to reach the bridge", err)
	case t.cluster == nil && isSocketGone(err):
		return fmt.Errorf("no bridge runs in %s; start one with: pi-bridge run --dir %s -- pi", t.name, terminal.Quote(t.name))
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("session %q did not answer within --timeout (%s): %w", t.name, t.app.timeout, err)
	}
	switch bare := err.(type) { //nolint:errorlint // One that is wrapped has been given its words.
	case *protocol.Error:
		return fmt.Errorf("%s (%s)", bare.Message, bare.Code)
	case *url.Error:
		if to, _ := url.Parse(bare.URL); to != nil && strings.HasPrefix(to.Path, "/v1/") {
			return fmt.Errorf("reaching the bridge of session %q: %w", t.name, bare.Err)
		}
	}
	return err
}

func isSocketGone(err error) bool {
	_, aboutFile := errors.AsType[*fs.PathError](err)
	return !aboutFile && (errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED))
}

// state connects and reads the bridge's state.
func (t *target) state(ctx context.Context, role protocol.Role) (*client.Client, *protocol.State, error) {
	bridge, err := t.bridge(ctx, role)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := t.app.withTimeout(ctx)
	defer cancel()
	state, err := bridge.State(ctx)
	return bridge, state, err
}

// stateIfOpen is state for a verb that needs an open session.
func (t *target) stateIfOpen(ctx context.Context, role protocol.Role) (*client.Client, *protocol.State, error) {
	if err := t.requireOpen(ctx); err != nil {
		return nil, nil, err
	}
	bridge, state, err := t.state(ctx, role)
	if err != nil {
		return nil, nil, err
	}
	return bridge, state, refusalOf(state.Lifecycle)
}
