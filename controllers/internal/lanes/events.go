package lanes

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Adder is a Queue as an event handler gets it.
type Adder = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Add asks for a reconcile with the priority.
func Add(queue Adder, key types.NamespacedName, priority int) {
	queue.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: key})
}

// OnlyChanges is for a watch that has nothing to add to the resync, since another watch asks for the same reconciles.
// No worker starts until every watch has gone through all its objects.
var OnlyChanges = builder.WithPredicates(predicate.Funcs{CreateFunc: IsNew})

// IsNew reports that an object was created while the controller ran.
func IsNew(e event.CreateEvent) bool { return !e.IsInInitialList }
