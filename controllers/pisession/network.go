package pisession

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/controllers/internal/egress"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
)

// ensureNetworkPolicy makes the policy fit the pod that runs, and the next.
func (r *reconciler) ensureNetworkPolicy(ctx context.Context, f *facts) error {
	known, err := r.observeEgress(ctx, f)
	if err != nil {
		return err
	}
	plan := egress.Decide(known)
	if r.Builder.Config.NetworkPolicy.Enabled {
		policy := &networkingv1.NetworkPolicy{}
		err = r.ensure(ctx, f.session, f.session.Name, policy, func() error {
			policy.Spec = r.Builder.NetworkPolicySpec(f.session)
			plan.AddTo(&policy.Spec)
			return r.shareWithPod(ctx, f.session, policy)
		})
	} else {
		err = r.remove(ctx, f.session, &networkingv1.NetworkPolicy{})
	}
	if err == nil {
		f.egress = &plan
	}
	return err
}

func (r *reconciler) observeEgress(ctx context.Context, f *facts) (egress.Facts, error) {
	addresses := f.addresses
	known := egress.Facts{Config: r.Builder.Config.NetworkPolicy, Spec: f.session.Spec.Network, OldPod: f.oldPod()}
	podLabels := labels.Merge(f.session.Spec.Pod.Metadata.Labels, children.Labels(f.session))
	if f.pod != nil {
		started, _ := egress.OfPod(f.pod)
		added := slices.DeleteFunc(slices.Clone(addresses), func(address egress.Address) bool { return slices.Contains(started, address) })
		addresses = append(started, added...)
		podLabels = f.pod.Labels
	}
	var policyErr, foreignErr, serviceErr error
	known.Others, policyErr = r.otherPolicies(ctx, f.session, podLabels)
	known.Foreign, foreignErr = r.foreign.Limit(ctx, f.session.Namespace, podLabels)
	known.Services, serviceErr = r.services(ctx, addresses)
	return known, errors.Join(policyErr, foreignErr, serviceErr)
}

// otherPolicies returns those, beside the session's own, that limit the egress of a pod with these labels.
func (r *reconciler) otherPolicies(ctx context.Context, session *v1alpha1.PiSession, pod labels.Set) ([]*networkingv1.NetworkPolicy, error) {
	policies, err := index.OtherPolicies(ctx, r.kube, session.Namespace)
	var others []*networkingv1.NetworkPolicy
	for i := range policies {
		if policy := &policies[i]; policy.Name != session.Name && egress.Selects(policy, pod) {
			others = append(others, policy)
		}
	}
	slices.SortFunc(others, func(a, b *networkingv1.NetworkPolicy) int { return cmp.Compare(a.Name, b.Name) })
	return others, err
}

// services leaves out the addresses that prove to be hosts on the internet.
func (r *reconciler) services(ctx context.Context, addresses []egress.Address) ([]egress.Service, error) {
	var services []egress.Service
	for _, address := range addresses {
		service := egress.Service{Address: address, Hidden: len(r.Namespaces) > 0 && !slices.Contains(r.Namespaces, address.Service.Namespace)}
		if !service.Hidden {
			stored := &corev1.Service{}
			err := r.kube.Get(ctx, address.Service, stored, client.UnsafeDisableDeepCopy)
			if client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			if err == nil {
				service.Spec = &stored.Spec
			}
		}
		if service.Spec != nil || !address.Short {
			services = append(services, service)
		}
	}
	return services, nil
}

// sessionsUsing returns the sessions whose pods are to reach a Service.
func (r *reconciler) sessionsUsing(ctx context.Context, service client.Object) []ctrl.Request {
	pods, err := index.Clients(ctx, r.kube, client.ObjectKeyFromObject(service))
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Could not list the sessions that name a Service")
	}
	var result []ctrl.Request
	for i := range pods {
		result = append(result, requestFor(pods[i].Namespace, pods[i].Labels[v1alpha1.LabelSession])...)
	}
	return result
}

// sessionsBeside returns the sessions whose egress another's policy may limit.
func (r *reconciler) sessionsBeside(ctx context.Context, policy client.Object) []ctrl.Request {
	if !index.IsOtherPolicy(policy.(*networkingv1.NetworkPolicy)) {
		return nil
	}
	return r.sessionsIn(ctx, policy.GetNamespace())
}

// sessionsIn returns the sessions of a namespace, or all if that is empty.
func (r *reconciler) sessionsIn(ctx context.Context, namespace string) []ctrl.Request {
	var sessions v1alpha1.PiSessionList
	err := r.kube.List(ctx, &sessions, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	if err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "Could not list the sessions beside a network policy")
	}
	return index.Requests(sessions.Items)
}

func (f *facts) setEgressLimited() {
	if plan := f.egress; plan != nil {
		f.set(v1alpha1.ConditionEgressLimited, conditionStatus(plan.Limited), plan.Reason, plan.Message)
	} else if f.blocked != nil {
		f.set(v1alpha1.ConditionEgressLimited, metav1.ConditionUnknown, f.blocked.reason, f.blocked.message)
	}
}
