//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/hack/bench/internal/apiclient"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

const (
	managerNamespace = "default"
	namePrefix       = "bench-session-"
	// maxSessions keeps all names to one length, and the pods within the usual limit of open files.
	maxSessions   = 40000
	maxNamespaces = 10
	// callers is how many of the benchmark's own requests the API server gets at once.
	callers = 8
	// fleetPatience bounds a whole run.
	fleetPatience = time.Hour

	allSessions       = "pi_operator_sessions{"
	idleSessions      = `pi_operator_sessions{phase="Idle"}`
	suspendedSessions = `pi_operator_sessions{phase="Suspended"}`
	succeededTurns    = `pi_operator_turns_total{outcome="Succeeded"}`
)

// fleet is the manager, with a real API server and a stand-in for the node. Its sessions have numbers, and are dealt
// out to the namespaces in turn. The first tenth runs.
type fleet struct {
	r       *measure.Run
	ctx     context.Context
	began   time.Time
	api     *apiServer
	node    *node
	manager *manager
	sample  v1alpha1.PiSession

	size, namespaces, running int
	// woken counts the suspended sessions that were given a probe, and added the sessions of a burst.
	woken, added int
	probes       int
	// turns counts the PiTurns of each session.
	turns []int
	// unfinished are the PiTurns that have yet to be read back.
	unfinished []*v1alpha1.PiTurn
}

func newFleet(r *measure.Run, size int) *fleet {
	ctx, cancel := context.WithTimeout(context.Background(), fleetPatience)
	r.Cleanup(cancel)
	// The API server and etcd are outside our process group, so an interrupt would leave them running.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	r.Cleanup(stop)
	f := &fleet{r: r, began: time.Now(), api: startAPIServer(r), size: size, running: size / 10, turns: make([]int, size)}
	f.namespaces = min(f.running/2, maxNamespaces)
	f.node, f.ctx = startNode(ctx, r, f.api)
	apiclient.ReadYAML(r, &f.sample, "config", "samples", "provider-session.yaml")
	return f
}

func (f *fleet) key(session int) types.NamespacedName {
	return types.NamespacedName{Namespace: fmt.Sprint("team-", session%f.namespaces), Name: fmt.Sprintf("%s%05d", namePrefix, session)}
}

func (f *fleet) log(format string, args ...any) {
	f.r.Logf("%4.0f s  %s", time.Since(f.began).Seconds(), fmt.Sprintf(format, args...))
}

// add also prints the figure at once, since a run is long.
func (f *fleet) add(name string, value float64) {
	f.r.Add(name, value)
	f.log("%s: %.4g", name, value)
}

// each calls do with 0 to count-1, a few at a time.
func (f *fleet) each(count int, do func(ctx context.Context, i int) error) {
	all, ctx := errgroup.WithContext(f.ctx)
	all.SetLimit(callers)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		all.Go(func() error { return do(ctx, i) })
	}
	bt.Must(f.r, all.Wait())
	bt.Must(f.r, context.Cause(f.ctx))
}

func (f *fleet) newSession(session int) *v1alpha1.PiSession {
	key := f.key(session)
	made := &v1alpha1.PiSession{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Spec: *f.sample.Spec.DeepCopy()}
	if !*withServices {
		made.Spec.Access.Service = new(false)
	}
	return made
}

// nextTurn returns the session's next PiTurn, for the caller to create.
func (f *fleet) nextTurn(session int) *v1alpha1.PiTurn {
	key := f.key(session)
	f.turns[session]++
	turn := &v1alpha1.PiTurn{
		// kubectl pi sets the label too. The manager would otherwise add it, in a write of its own.
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: turnName(key.Name, f.turns[session]), Labels: map[string]string{v1alpha1.LabelSession: key.Name}},
		Spec:       v1alpha1.PiTurnSpec{SessionRef: v1alpha1.SessionReference{Name: key.Name}, Prompt: strings.Repeat("prompt ", 40)},
	}
	f.unfinished = append(f.unfinished, turn)
	return turn
}

func turnName(session string, number int) string { return fmt.Sprint(session, "-", number) }

// applyTurns creates a PiTurn for each of count sessions, which may repeat.
func (f *fleet) applyTurns(count int, session func(i int) int) {
	turns := make([]*v1alpha1.PiTurn, count)
	for i := range turns {
		turns[i] = f.nextTurn(session(i))
	}
	f.each(count, func(ctx context.Context, i int) error { return f.api.Create(ctx, turns[i]) })
}

// populate takes one session of each namespace through its life, and copies it. To take all through it would keep this
// API server busy for half an hour.
func (f *fleet) populate() {
	f.manager = startManager(f)
	f.manager.awaitReady()
	f.add("no sessions: RSS, MiB", f.manager.memory("VmRSS"))
	f.runOriginals()
	f.manager.stop(syscall.SIGTERM)
	f.copyOriginals()

	f.log("starting a manager, which gives each copy a certificate and any Service")
	f.manager = startManager(f)
	f.manager.await(suspendedSessions, f.size)
	f.log("waking %d sessions with a PiTurn each", f.running)
	f.applyTurns(f.running, func(i int) int { return i })
	f.manager.await(succeededTurns, f.running)
	f.manager.await(idleSessions, f.running)
	f.check()
	f.add("set-up: peak RSS, MiB", f.manager.memory("VmHWM"))
	f.add("set-up: etcd's file, MiB", f.api.databaseBytes(f.ctx)/(1<<20))
}

func (f *fleet) runOriginals() {
	f.each(f.namespaces, func(ctx context.Context, i int) error {
		session := f.newSession(i)
		provider := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: session.Namespace, Name: session.Spec.Pi.EnvFrom[0].SecretRef.Name},
			StringData: map[string]string{"ANTHROPIC_API_KEY": strings.Repeat("k", 100)},
		}
		for _, object := range []kube.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: session.Namespace}}, provider, session} {
			if err := f.api.Create(ctx, object); err != nil {
				return err
			}
		}
		return nil
	})
	f.applyTurns(f.namespaces**turnsEach, func(i int) int { return i % f.namespaces })
	f.manager.await(succeededTurns, f.namespaces**turnsEach)
	f.check()
	f.addStorage("a running session, but for its Service", f.measured(isSessionsOwn))

	f.setIdleTimeouts(time.Second)
	f.manager.await(suspendedSessions, f.namespaces)
	// None is to suspend while the benchmark runs.
	f.setIdleTimeouts(2 * fleetPatience)
	f.manager.until("the originals' status", func() bool {
		for i := range f.namespaces {
			session := &v1alpha1.PiSession{}
			bt.Must(f.r, f.api.Get(f.ctx, f.key(i), session))
			if session.Status.ObservedGeneration != session.Generation {
				return false
			}
		}
		return true
	})
	f.addStorage("a suspended session, but for its Service", f.measured(isSessionsOwn))
	f.addStorage("its Service and address", f.measured(isService))
	f.addStorage("a PiTurn", f.measured(isTurn)[:1])
}

func (f *fleet) setIdleTimeouts(timeout time.Duration) {
	patch := kube.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"idleTimeout":%q}}`, timeout))
	f.each(f.namespaces, func(ctx context.Context, i int) error { return f.api.Patch(ctx, f.newSession(i), patch) })
}

// check waits for the PiTurns that were applied since the last check, and reads them back.
func (f *fleet) check() {
	for _, applied := range f.unfinished {
		turn := &v1alpha1.PiTurn{}
		f.manager.until("PiTurn "+applied.Name, func() bool {
			bt.Must(f.r, f.api.Get(f.ctx, kube.ObjectKeyFromObject(applied), turn))
			return turn.Status.Phase.Finished()
		})
		bt.Equal(f.r, turn.Name+"'s phase", turn.Status.Phase, v1alpha1.TurnSucceeded)
		bt.Equal(f.r, turn.Name+"'s reply", turn.Status.Reply, replyTo(turn.Name))
	}
	f.unfinished = nil
	f.manager.awaitEmptyQueues()
}

func (f *fleet) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-f.ctx.Done():
		f.r.Fatalf("%v", context.Cause(f.ctx))
	}
}
