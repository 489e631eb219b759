// Package egress says what a session's pod may connect to. It makes no API call.
package egress

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/config"
)

// Facts is what a session's egress depends on.
type Facts struct {
	Config config.NetworkPolicy
	Spec   v1alpha1.NetworkSpec
	// OldPod is set while the session has a pod from a release that did not limit egress.
	OldPod bool
	// Others are the policies, beside the session's own, that limit the pod's egress, in the order of their names.
	Others []*networkingv1.NetworkPolicy
	// Foreign describes a policy of another kind that limits the pod's egress, or that may.
	Foreign string
	// Services are those that the session's configuration names.
	Services []Service
}

// Plan is the egress half of a session's NetworkPolicy, and what the condition EgressLimited says of it.
type Plan struct {
	// Managed is false if the policy is to say nothing of egress.
	Managed bool
	Rules   []networkingv1.NetworkPolicyEgressRule

	Limited         bool
	Reason, Message string
}

// Decide returns the plan for a session.
func Decide(f Facts) Plan {
	mode := cmp.Or(f.Spec.Egress, f.Config.Egress)
	switch {
	case !f.Config.Enabled:
		return Plan{Reason: string(v1alpha1.EgressUnmanaged), Message: "The operator makes no NetworkPolicy: the chart's networkPolicy.enabled is false"}
	case mode == v1alpha1.EgressUnmanaged:
		return Plan{Reason: string(mode), Message: "The operator leaves egress to other policies; set spec.network.egress to limit it"}
	case f.OldPod:
		return Plan{Reason: v1alpha1.ReasonOldPod, Message: "The pod is from a release that did not limit egress; the next pod is limited"}
	case len(f.Others) > 0:
		return besideOthers(f)
	case f.Foreign != "":
		return besideForeign(f)
	default:
		return defaultPlan(f, mode)
	}
}

func defaultPlan(f Facts, mode v1alpha1.Egress) Plan {
	open := []string{"DNS", "the namespace's pods other than sessions"}
	rules := append(clusterRules(), networkingv1.NetworkPolicyEgressRule{To: []networkingv1.NetworkPolicyPeer{{PodSelector: NotSessions()}}})
	closed := closedRanges(f.Config.PrivateRanges)
	if mode == v1alpha1.EgressInternet {
		open = append(open, "the internet")
		// With no peer, since some network plugins match no address range against a resolver on the node.
		rules = append(rules, networkingv1.NetworkPolicyEgressRule{Ports: tcpAndUDP(dnsPort)}, internet(closed))
	} else {
		rules = append(rules, privateDNS(closed))
	}
	if to := slices.Concat(f.Config.To, f.Spec.To); len(to) > 0 {
		open = append(open, "what spec.network.to and the chart's networkPolicy.to list")
		rules = append(rules, listed(to)...)
	}
	var problems []string
	for _, service := range f.Services {
		rule, description, err := service.open()
		if err != nil {
			problems = append(problems, err.Error())
			continue
		}
		open = append(open, description)
		rules = append(rules, rule)
	}
	message := strings.Join(append(problems, "Open: "+strings.Join(open, "; ")), ". ")
	return Plan{Managed: true, Rules: rules, Limited: true, Reason: string(mode), Message: message}
}

// AddTo puts the plan in a policy that has no egress yet.
func (p Plan) AddTo(spec *networkingv1.NetworkPolicySpec) {
	if !p.Managed {
		return
	}
	spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
	for _, rule := range p.Rules {
		spec.Egress = append(spec.Egress, *rule.DeepCopy())
	}
}

func listed(destinations []v1alpha1.Destination) []networkingv1.NetworkPolicyEgressRule {
	var rules []networkingv1.NetworkPolicyEgressRule
	for _, destination := range destinations {
		rule := networkingv1.NetworkPolicyEgressRule{To: []networkingv1.NetworkPolicyPeer{destination.NetworkPolicyPeer}}
		for _, port := range destination.Ports {
			// The API server's own default. Without it each reconcile would find a difference to patch.
			port.Protocol = cmp.Or(port.Protocol, new(corev1.ProtocolTCP))
			rule.Ports = append(rule.Ports, port)
		}
		rules = append(rules, rule)
	}
	return rules
}

const (
	dnsPort = 53
	// OpenShift's resolvers listen here, behind a Service on dnsPort.
	openShiftDNSPort = 5353
	istiodPort       = 15012
)

// clusterRules open what a pod needs on some kinds of cluster to have a network at all.
func clusterRules() []networkingv1.NetworkPolicyEgressRule {
	istiod := networkingv1.NetworkPolicyPeer{
		NamespaceSelector: &metav1.LabelSelector{},
		PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{"app": "istiod"}},
	}
	return []networkingv1.NetworkPolicyEgressRule{
		{To: []networkingv1.NetworkPolicyPeer{{NamespaceSelector: Namespace("openshift-dns")}}, Ports: tcpAndUDP(openShiftDNSPort)},
		{To: []networkingv1.NetworkPolicyPeer{istiod}, Ports: tcp(intstr.FromInt32(istiodPort))},
	}
}

// NotSessions selects the pods that are no session's.
func NotSessions() *metav1.LabelSelector {
	return &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: v1alpha1.LabelSession, Operator: metav1.LabelSelectorOpDoesNotExist}},
	}
}

// Namespace selects one namespace.
func Namespace(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: name}}
}

func tcp(port intstr.IntOrString) []networkingv1.NetworkPolicyPort {
	return []networkingv1.NetworkPolicyPort{{Protocol: new(corev1.ProtocolTCP), Port: &port}}
}

func tcpAndUDP(number int32) []networkingv1.NetworkPolicyPort {
	port := intstr.FromInt32(number)
	return append(tcp(port), networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolUDP), Port: &port})
}
