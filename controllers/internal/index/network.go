package index

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/egress"
)

const (
	otherPolicies = "otherPolicies"
	clients       = "clients"
)

func registerNetwork(ctx context.Context, cache client.FieldIndexer) error {
	policyKeys := func(obj client.Object) []string {
		return keyIf(IsOtherPolicy(obj.(*networkingv1.NetworkPolicy)), otherPolicies)
	}
	podKeys := func(obj client.Object) []string {
		addresses, _ := egress.OfPod(obj.(*corev1.Pod))
		var keys []string
		for _, address := range addresses {
			keys = append(keys, address.Service.String())
		}
		return keys
	}
	return errors.Join(
		cache.IndexField(ctx, &networkingv1.NetworkPolicy{}, otherPolicies, policyKeys),
		cache.IndexField(ctx, &corev1.Pod{}, clients, podKeys),
	)
}

// IsOtherPolicy reports whether a policy limits egress and is not a session's own. The name counts, since a
// copy of a session's policy has its labels.
func IsOtherPolicy(policy *networkingv1.NetworkPolicy) bool {
	own := policy.Labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedBy && policy.Labels[v1alpha1.LabelSession] == policy.Name
	return !own && slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
}

// OtherPolicies returns those of a namespace for which IsOtherPolicy holds. They share memory with the cache.
func OtherPolicies(ctx context.Context, cache client.Reader, namespace string) ([]networkingv1.NetworkPolicy, error) {
	var list networkingv1.NetworkPolicyList
	err := cache.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{otherPolicies: otherPolicies}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// Clients returns the sessions' pods whose configuration names the Service. They share memory with the cache.
func Clients(ctx context.Context, cache client.Reader, service types.NamespacedName) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := cache.List(ctx, &list, client.MatchingFields{clients: service.String()}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}
