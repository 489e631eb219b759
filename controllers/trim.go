package controllers

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unique"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
)

// Sessions' objects are much alike, and nothing changes an object in the cache, so they share these parts.
var (
	labelSets  recent[map[string]string]
	owners     recent[[]metav1.OwnerReference]
	secretData recent[[]byte]
	sizes      recent[corev1.ResourceList]
	ingress    recent[[]networkingv1.NetworkPolicyIngressRule]
	egress     recent[[]networkingv1.NetworkPolicyEgressRule]
)

// recent holds the last few values that were used. That is enough, since a list has similar objects side by side.
type recent[T any] struct {
	mu     sync.Mutex
	values [12]T
}

// share replaces the value with an equal one, if it has one.
func (r *recent[T]) share(value *T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := len(r.values) - 1
	for i := range r.values {
		if reflect.DeepEqual(&r.values[i], value) {
			*value, at = r.values[i], i
			break
		}
	}
	copy(r.values[1:at+1], r.values[:at])
	r.values[0] = *value
}

func intern(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}

// trim drops what no controller reads. That is safe because they write only by patch or to a status.
func trim(item any) (any, error) {
	obj, ok := item.(client.Object)
	if !ok {
		return item, nil
	}
	obj.SetManagedFields(nil)
	delete(obj.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch obj := obj.(type) {
	case *corev1.Pod:
		obj.Spec = corev1.PodSpec{NodeName: obj.Spec.NodeName, Tolerations: obj.Spec.Tolerations}
		for _, statuses := range [][]corev1.ContainerStatus{obj.Status.InitContainerStatuses, obj.Status.ContainerStatuses} {
			for i, status := range statuses {
				statuses[i] = corev1.ContainerStatus{Name: status.Name, Started: status.Started, State: status.State, LastTerminationState: status.LastTerminationState}
			}
		}
	case *corev1.PersistentVolumeClaim:
		maps.DeleteFunc(obj.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") })
		sizes.share(&obj.Spec.Resources.Requests)
		sizes.share(&obj.Status.Capacity)
	case *corev1.Secret:
		labelSets.share(&obj.Labels)
		owners.share(&obj.OwnerReferences)
		for key, value := range obj.Data {
			secretData.share(&value)
			obj.Data[key] = value
		}
	case *corev1.Service:
		if !isChild(obj) {
			obj.ObjectMeta, obj.Status = bareMeta(obj), corev1.ServiceStatus{}
			obj.Spec = corev1.ServiceSpec{Type: obj.Spec.Type, ClusterIP: obj.Spec.ClusterIP, Selector: obj.Spec.Selector, Ports: obj.Spec.Ports}
		}
	case *networkingv1.NetworkPolicy:
		if !isChild(obj) {
			obj.ObjectMeta = bareMeta(obj)
			obj.Spec.Ingress = nil
		}
		ingress.share(&obj.Spec.Ingress)
		egress.share(&obj.Spec.Egress)
		labelSets.share(&obj.Labels)
		labelSets.share(&obj.Spec.PodSelector.MatchLabels)
	case *v1alpha1.PiSession:
		obj.Status.Conditions = slices.Clone(obj.Status.Conditions)
		for i := range obj.Status.Conditions {
			condition := &obj.Status.Conditions[i]
			intern(&condition.Type, &condition.Reason, &condition.Message)
		}
	case *v1alpha1.PiTurn:
		// Most PiTurns are history, and matter only as a predecessor, as a mirror to prune, or until they expire.
		if index.Settled(obj) {
			obj.Labels, obj.Annotations = nil, nil
			obj.Spec = v1alpha1.PiTurnSpec{SessionRef: obj.Spec.SessionRef, Mirror: obj.Spec.Mirror, DeleteAfter: obj.Spec.DeleteAfter}
			obj.Status = v1alpha1.PiTurnStatus{
				ObservedGeneration: obj.Generation, Phase: obj.Status.Phase, Number: obj.Status.Number, BridgeID: obj.Status.BridgeID, Attempts: obj.Status.Attempts,
				CompletionTime: obj.Status.CompletionTime, SessionDeleteAfter: obj.Status.SessionDeleteAfter, DeleteTime: obj.Status.DeleteTime,
			}
		}
	}
	return obj, nil
}

// isChild reports whether some session may take the object for its own.
func isChild(obj client.Object) bool {
	owner := metav1.GetControllerOfNoCopy(obj)
	return obj.GetLabels()[v1alpha1.LabelManagedBy] == v1alpha1.ManagedBy || owner != nil && owner.Kind == "PiSession"
}

func bareMeta(obj client.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()}
}
