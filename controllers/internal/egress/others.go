package egress

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// metadataServer is where most clouds serve the node's credentials.
var metadataServer = netip.MustParseAddrPort("169.254.169.254:80")

// Selects reports whether a policy applies to a pod of its namespace that has these labels.
func Selects(policy *networkingv1.NetworkPolicy, pod labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
	return err != nil || selector.Matches(pod)
}

// besideOthers has no defaults. Policies add up, so any would open what the others have closed.
func besideOthers(f Facts) Plan {
	plan := Plan{
		Managed: true, Rules: listed(f.Spec.To), Limited: true, Reason: v1alpha1.ReasonOtherPolicy,
		Message: fmt.Sprintf("NetworkPolicy %q limits the pod's egress, so the operator adds only spec.network.to", f.Others[0].Name),
	}
	for _, other := range f.Others {
		if slices.ContainsFunc(other.Spec.Egress, opensMetadataServer) {
			plan.Limited = false
			plan.Message = fmt.Sprintf("NetworkPolicy %q lets the pod reach a cloud's metadata server, %s, and no other policy can close that", other.Name, metadataServer)
			break
		}
	}
	return plan
}

// besideForeign still isolates the pod. The other policy may not select it after all, or may close only a little.
func besideForeign(f Facts) Plan {
	return Plan{
		Managed: true, Rules: listed(f.Spec.To), Limited: true, Reason: v1alpha1.ReasonOtherPolicy,
		Message: "The operator opens only spec.network.to. List DNS and the model there, " +
			"or set spec.network.egress to Unmanaged to leave egress to other policies. " + f.Foreign,
	}
}

func opensMetadataServer(rule networkingv1.NetworkPolicyEgressRule) bool {
	covers := func(cidr string) bool {
		prefix, err := netip.ParsePrefix(cidr)
		return err == nil && prefix.Contains(metadataServer.Addr())
	}
	hasAddress := func(peer networkingv1.NetworkPolicyPeer) bool {
		return peer.IPBlock != nil && covers(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, covers)
	}
	addressOpen := len(rule.To) == 0 || slices.ContainsFunc(rule.To, hasAddress)
	portOpen := len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, hasMetadataPort)
	return addressOpen && portOpen
}

func hasMetadataPort(port networkingv1.NetworkPolicyPort) bool {
	if port.Protocol != nil && *port.Protocol != corev1.ProtocolTCP {
		return false
	}
	if port.Port == nil {
		return true
	}
	// A port that has a name is a pod's, and counts as 0 here.
	first, wanted := port.Port.IntVal, int32(metadataServer.Port())
	return first <= wanted && wanted <= *cmp.Or(port.EndPort, &first)
}
