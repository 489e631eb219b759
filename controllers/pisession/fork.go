package pisession

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	bridge "github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

const (
	maxParallelSeeds = 8
	seedTimeout      = 2 * time.Hour
	minSeedRetry     = time.Second
	maxSeedRetry     = 5 * time.Minute
)

// seed starts the copy once the source is ready for it. The source's own reconcile sees the waiting
// fork and brings its pod back, so nothing is written to the source.
func (r *reconciler) seed(ctx context.Context, f *facts) error {
	from, source := f.session.Spec.ForkFrom, &v1alpha1.PiSession{}
	if from == nil {
		return nil
	}
	key := types.NamespacedName{Namespace: f.session.Namespace, Name: from.SessionRef.Name}
	if err := r.kube.Get(ctx, key, source); apierrors.IsNotFound(err) {
		f.fork = problemf(v1alpha1.ReasonForkSourceNotFound, "spec.forkFrom names session %q, which does not exist", key.Name)
		return nil
	} else if err != nil {
		return err
	}
	if f.fork = forkPointProblem(from, source); f.fork != nil {
		return nil
	}
	origin := r.bridges.View(key)
	if origin.State == nil || origin.State.AwaitingSeed || origin.SessionUID != source.UID {
		f.fork = routinef(v1alpha1.ReasonForking, "Waiting for the bridge of session %q", key.Name)
		if ready := meta.FindStatusCondition(source.Status.Conditions, v1alpha1.ConditionReady); ready != nil && source.Status.Phase == v1alpha1.PhaseDegraded {
			f.fork.message += ": " + ready.Message
		}
		// The source's status need not change when a manager that has just started reaches its bridge.
		f.recheckAt(f.now.Add(refusalRecheck))
		return nil
	}

	query := bridge.ForkQuery{Workspace: from.Workspace == v1alpha1.ForkWorkspaceCopy}
	if from.TurnNumber != nil {
		query.Turn = protocol.TurnNumber(*from.TurnNumber)
	}
	destination := f.bridge.Client
	retryAt, failure := r.seeder.run(client.ObjectKeyFromObject(f.session), f.now, func(ctx context.Context) error {
		bundle, err := origin.Client.Fork(ctx, query)
		if err != nil {
			return err
		}
		defer bundle.Close()
		_, err = destination.Seed(ctx, bundle)
		return err
	})
	f.recheckAt(retryAt)
	f.fork = seedProblem(key.Name, failure)
	return nil
}

func seedProblem(source string, failure error) *problem {
	reason := v1alpha1.ReasonForkFailed
	switch code := protocol.CodeOf(failure); {
	case failure == nil:
		return routinef(v1alpha1.ReasonForking, "Copying from session %q", source)
	case code == protocol.CodeNotFound:
		reason = v1alpha1.ReasonForkTurnNotFound
	case code == protocol.CodeTurnNotEnded:
		reason = v1alpha1.ReasonForkTurnNotEnded
	}
	return problemf(reason, "Could not copy from session %q, and will try again: %v", source, failure)
}

// forkPointProblem answers from the source's status where it can, so that a fork from a turn that is
// not there does not keep the source awake.
func forkPointProblem(from *v1alpha1.ForkSource, source *v1alpha1.PiSession) *problem {
	status := &source.Status
	switch {
	case from.TurnNumber == nil || status.Bridge.ID == "":
		return nil
	case *from.TurnNumber > status.LastTurnNumber:
		return problemf(v1alpha1.ReasonForkTurnNotFound, "Session %q has no turn %d; its last is %d", source.Name, *from.TurnNumber, status.LastTurnNumber)
	case status.ActiveTurn != nil && status.ActiveTurn.Number == *from.TurnNumber:
		return routinef(v1alpha1.ReasonForkTurnNotEnded, "Turn %d of session %q has not ended; the fork is made when it does", *from.TurnNumber, source.Name)
	default:
		return nil
	}
}

// seeder runs copies apart from reconciles, since a workspace can take minutes.
type seeder struct {
	done    func(types.NamespacedName)
	slots   chan struct{}
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	copies map[types.NamespacedName]*seedCopy
}

type seedCopy struct {
	// cancel is set while the copy runs.
	cancel  context.CancelFunc
	failure error
	delay   time.Duration
	retryAt time.Time
}

func newSeeder(done func(types.NamespacedName)) *seeder {
	ctx, stop := context.WithCancel(context.Background())
	return &seeder{done: done, slots: make(chan struct{}, maxParallelSeeds), ctx: ctx, stop: stop, copies: map[types.NamespacedName]*seedCopy{}}
}

// Start implements manager.Runnable: when ctx ends, it ends every copy.
func (s *seeder) Start(ctx context.Context) error {
	<-ctx.Done()
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.running.Wait()
	return nil
}

// run starts transfer, unless one is running for the session or ended a short while ago. It returns
// when to call again, and how the last one failed.
func (s *seeder) run(session types.NamespacedName, now time.Time, transfer func(context.Context) error) (time.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.copies[session]
	if c == nil {
		c = &seedCopy{}
		s.copies[session] = c
	}
	if now.Before(c.retryAt) {
		return c.retryAt, c.failure
	}
	if c.cancel == nil && s.ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(s.ctx, seedTimeout)
		c.cancel = cancel
		s.running.Go(func() {
			defer cancel()
			err := s.inSlot(ctx, transfer)
			s.mu.Lock()
			c.cancel, c.failure, c.delay = nil, err, min(max(2*c.delay, minSeedRetry), maxSeedRetry)
			c.retryAt = time.Now().Add(c.delay)
			s.mu.Unlock()
			s.done(session)
		})
	}
	return time.Time{}, c.failure
}

func (s *seeder) inSlot(ctx context.Context, transfer func(context.Context) error) error {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
		return transfer(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *seeder) forget(session types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.copies[session]; c != nil && c.cancel != nil {
		c.cancel()
	}
	delete(s.copies, session)
}
