package pisession

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	maxParallelSeeds = 8
	seedTimeout      = 2 * time.Hour
	minSeedRetry     = time.Second
	// maxSeedRetry is long because each attempt wakes the source.
	maxSeedRetry = 24 * time.Hour
)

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

// seedTarget is what a copy goes to. When it changes, earlier failures say nothing about the next attempt.
type seedTarget struct {
	pod        types.UID
	generation int64
}

// seedProgress is how a session's copy stands.
type seedProgress struct {
	// failure is how the last attempt ended, and retryAt is when the next may start.
	failure error
	retryAt time.Time
}

type seedCopy struct {
	seedProgress
	target seedTarget
	// cancel is set while the copy runs.
	cancel context.CancelFunc
	delay  time.Duration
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

func (s *seeder) progress(session types.NamespacedName, target seedTarget) seedProgress {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.copies[session]; c != nil && c.target == target {
		return c.seedProgress
	}
	return seedProgress{}
}

// run starts transfer, unless one to that pod is running or the last ended a short while ago.
func (s *seeder) run(session types.NamespacedName, target seedTarget, transfer func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.copies[session]
	if c != nil && c.cancel != nil {
		if c.target.pod == target.pod {
			return
		}
		c.cancel()
	}
	if c == nil || c.target != target {
		c = &seedCopy{target: target}
		s.copies[session] = c
	}
	if s.ctx.Err() != nil || time.Now().Before(c.retryAt) {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, seedTimeout)
	c.cancel = cancel
	s.running.Go(func() {
		defer cancel()
		err := s.inSlot(ctx, transfer)
		s.mu.Lock()
		c.cancel, c.delay = nil, min(max(2*c.delay, minSeedRetry), maxSeedRetry)
		c.seedProgress = seedProgress{failure: err, retryAt: time.Now().Add(c.delay)}
		s.mu.Unlock()
		s.done(session)
	})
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
