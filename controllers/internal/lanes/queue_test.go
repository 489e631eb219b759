package lanes

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// rig has lanes one request wide, and as many workers as are needed. None finishes until the test says so.
type rig struct {
	*Queue
	t       *testing.T
	started chan string
}

func newRig(t *testing.T) *rig {
	config := Config{Width: 1, IsUrgent: func(key types.NamespacedName) bool { return key.Name == "a4" }}
	r := &rig{Queue: newQueue("", workqueue.DefaultTypedControllerRateLimiter[reconcile.Request](), config), t: t, started: make(chan string, 10)}
	t.Cleanup(r.ShutDown)
	go func() {
		for request, shutdown := r.Get(); !shutdown; request, shutdown = r.Get() {
			r.started <- request.Name
		}
	}()
	return r
}

// A name's first letter is its namespace.
func key(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: name[:1], Name: name}
}

func (r *rig) add(priority int, names ...string) {
	for _, name := range names {
		Add(r.Queue, key(name), priority)
	}
}

func (r *rig) finish(name string) { r.Done(reconcile.Request{NamespacedName: key(name)}) }

func (r *rig) starts(want ...string) {
	r.t.Helper()
	synctest.Wait()
	var got []string
	for len(r.started) > 0 {
		got = append(got, <-r.started)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("%v started; want %v", got, want)
	}
}

func inBubble(t *testing.T, test func(*rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(newRig(t)) })
}

func TestABacklogHoldsUpOnlyItsOwnLane(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.add(handler.LowPriority, "a-old", "b-old")
		r.starts("a-old")
		r.add(Ordinary, "a1", "a2", "a3", "b1")
		r.starts("a1", "b1")
		r.add(Ordinary, "a4")
		r.starts("a4")

		r.add(Ordinary, "a2", "a1")
		for _, step := range [][2]string{{"a1", "a2"}, {"a2", "a3"}, {"a3", "a1"}, {"a-old", "b-old"}} {
			r.finish(step[0])
			r.starts(step[1])
		}
		for _, name := range []string{"a1", "a4", "b1", "b-old"} {
			r.finish(name)
		}
		r.starts()
		if left := len(r.lanes) + len(r.waiting) + len(r.called) + len(r.running); left != 0 {
			r.t.Errorf("the empty queue remembers %d things", left)
		}
	})
}

func TestARequestThatWaitsMovesToABetterLaneAndRunsOnce(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.add(handler.LowPriority, "a1", "a2", "a3")
		r.starts("a1")
		r.add(Urgent, "a2", "a1")
		r.starts("a2")
		r.finish("a2")
		r.starts()
		r.finish("a1")
		r.starts("a1", "a3")
	})
}

func TestATimerLeavesNoPlaceTaken(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.AddAfter(reconcile.Request{NamespacedName: key("a1")}, time.Hour)
		r.add(Ordinary, "a2")
		r.starts("a2")
		time.Sleep(time.Hour)
		r.starts()
		r.finish("a2")
		r.starts("a1")
	})
}

func TestOnlyTheResyncRestsAndARequestThatBecomesUrgentDoesNotWaitForThat(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.add(handler.LowPriority, "a1", "a2", "a3")
		r.starts("a1")
		r.add(Ordinary, "b1", "b2")
		r.starts("b1")
		time.Sleep(resyncShift)
		r.finish("a1")
		r.finish("b1")
		r.starts("b2")
		time.Sleep(resyncRest)
		r.starts("a2")

		time.Sleep(resyncShift)
		r.finish("a2")
		r.starts()
		r.add(Urgent, "a3")
		r.starts("a3")
	})
}

func TestARequestThatHangsDoesNotHoldUpTheResync(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.mu.Lock()
		r.width = 2
		r.mu.Unlock()
		r.add(handler.LowPriority, "a1", "b1", "b2", "b3")
		r.starts("a1")
		time.Sleep(resyncStall + resyncRest)
		r.starts("b1")
		r.finish("b1")
		r.starts("b2")
		time.Sleep(10 * resyncStall)
		r.starts()
	})
}
