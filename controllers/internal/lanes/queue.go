// Package lanes shares out the controllers' workers and writes, so that no backlog keeps other work waiting. Each
// namespace has a lane for what a user waits for and one for the rest. The resync, which is the pass over all objects
// after a start, has one of its own.
package lanes

import (
	"container/list"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// The priority of a request picks its lane. Any below Ordinary, such as handler.LowPriority, means the resync's.
const (
	Urgent   = 100
	Ordinary = 0
	// EarlyInResync puts a request ahead of those with handler.LowPriority.
	EarlyInResync = -50
)

// fullLanes is how many backlogs a controller takes at once before other work has to wait for a worker.
const fullLanes = 4

// The resync rests for resyncRest after each resyncShift of work. It rarely waits for anything else, and starts more
// work, such as a handshake with each bridge. With every processor busy, Go is slow to notice news from the network.
const (
	resyncShift = 2 * time.Millisecond
	resyncRest  = 10 * time.Millisecond
)

// resyncStall is how long the resync may finish nothing before it runs one more request at once, up to a lane's width.
// So a namespace whose writes hang, at a webhook say, does not hold up the others.
const resyncStall = time.Second

var waitingRequests = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "pi_operator_reconciles_waiting", Help: "Reconciles that wait behind others of their namespace, or of the pass after a start.",
}, []string{"controller"})

// Queue hands out a request only while its lane has room.
type Queue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	width, resyncWidth int
	gauge              prometheus.Gauge
	// isUrgent, if set, is asked about each Ordinary request.
	isUrgent func(types.NamespacedName) bool

	mu    sync.Mutex
	lanes map[laneKey]*lane
	// A request that finds its lane full is waiting. It is called once there is room, and running until Done.
	waiting         map[reconcile.Request]place
	called, running map[reconcile.Request]*lane
}

type laneKey struct {
	namespace string
	priority  int
}

type lane struct {
	key laneKey
	// room is how many more requests may be called or running.
	room, width int
	line        list.List
	// rested is when the lane's last rest ended.
	rested time.Time
	// stall is nil but for the resync.
	stall *time.Timer
}

type place struct {
	lane    *lane
	element *list.Element
}

// Config is for the controllers of one manager.
type Config struct {
	// Width is how many requests of one lane run at once.
	Width int
	// IsUrgent, if set, makes an Ordinary request Urgent.
	IsUrgent func(types.NamespacedName) bool
}

// Controller returns the options for one controller.
func (c Config) Controller() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: fullLanes * c.Width,
		// The default backs off to a quarter of an hour: too long to wait after raising a quota.
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 20*time.Second),
		NewQueue: func(name string, backoff workqueue.TypedRateLimiter[reconcile.Request]) Adder {
			return newQueue(name, backoff, c)
		},
	}
}

func newQueue(name string, backoff workqueue.TypedRateLimiter[reconcile.Request], config Config) *Queue {
	return &Queue{
		PriorityQueue: priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = backoff }),
		width:         config.Width,
		isUrgent:      config.IsUrgent,
		resyncWidth:   max(1, min(config.Width, runtime.GOMAXPROCS(0)/2)),
		gauge:         waitingRequests.WithLabelValues(name),
		lanes:         map[laneKey]*lane{},
		waiting:       map[reconcile.Request]place{},
		called:        map[reconcile.Request]*lane{},
		running:       map[reconcile.Request]*lane{},
	}
}

// Get implements workqueue.TypedInterface.
func (q *Queue) Get() (request reconcile.Request, shutdown bool) {
	for {
		request, priority, shutdown := q.PriorityQueue.GetWithPriority()
		if shutdown {
			return request, true
		}
		if priority == Ordinary && q.isUrgent != nil && q.isUrgent(request.NamespacedName) {
			priority = Urgent
		}
		if q.admit(request, priority) {
			return request, false
		}
		q.PriorityQueue.Done(request)
	}
}

// GetWithPriority calls every request Ordinary. The controller gives that priority to a retry or a timer, and all
// events inherit it until then, which for a certificate's renewal is months.
func (q *Queue) GetWithPriority() (request reconcile.Request, priority int, shutdown bool) {
	request, shutdown = q.Get()
	return request, Ordinary, shutdown
}

// admit lets the request run, or else keeps it in line.
func (q *Queue) admit(request reconcile.Request, priority int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l := q.called[request]; l != nil {
		delete(q.called, request)
		q.running[request] = l
		return true
	}
	key := keyOf(request, priority)
	if old, found := q.waiting[request]; found {
		if old.lane.key.priority >= key.priority {
			return false
		}
		q.leaveLine(request)
	}
	l := q.lane(key)
	if l.room == 0 {
		q.waiting[request] = place{l, l.line.PushBack(request)}
		q.gauge.Inc()
		return false
	}
	l.room--
	q.running[request] = l
	return true
}

// Done gives the request's room to the next in its lane.
func (q *Queue) Done(request reconcile.Request) {
	q.mu.Lock()
	l := q.running[request]
	delete(q.running, request)
	q.giveRoom(l)
	q.mu.Unlock()
	q.PriorityQueue.Done(request)
}

func (q *Queue) widen(l *lane) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lanes[l.key] == l && l.width < q.width {
		l.width++
		q.giveRoom(l)
	}
}

func (q *Queue) giveRoom(l *lane) {
	if l.stall != nil {
		l.stall.Reset(resyncStall)
	}
	if first := l.line.Front(); first != nil {
		next := first.Value.(reconcile.Request)
		q.leaveLine(next)
		q.called[next] = l
		q.AddWithOpts(priorityqueue.AddOpts{Priority: &l.key.priority, After: l.rest()}, next)
	} else {
		l.room++
	}
	if l.room == l.width {
		delete(q.lanes, l.key)
	}
}

// rest returns how long the lane's next request has to wait.
func (l *lane) rest() time.Duration {
	now := time.Now()
	if l.key.priority >= Ordinary || now.Sub(l.rested) < resyncShift {
		return max(0, l.rested.Sub(now))
	}
	l.rested = now.Add(resyncRest)
	return resyncRest
}

func (q *Queue) leaveLine(request reconcile.Request) {
	at := q.waiting[request]
	at.lane.line.Remove(at.element)
	delete(q.waiting, request)
	q.gauge.Dec()
}

func keyOf(request reconcile.Request, priority int) laneKey {
	if priority < Ordinary {
		return laneKey{priority: EarlyInResync}
	}
	return laneKey{request.Namespace, priority}
}

func (q *Queue) lane(key laneKey) *lane {
	if q.lanes[key] == nil {
		l := &lane{key: key, width: q.width, rested: time.Now()}
		if key.priority < Ordinary {
			l.width, l.stall = q.resyncWidth, time.AfterFunc(resyncStall, func() { q.widen(l) })
		}
		l.room, q.lanes[key] = l.width, l
	}
	return q.lanes[key]
}
