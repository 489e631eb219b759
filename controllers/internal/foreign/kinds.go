package foreign

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kind is a kind of policy whose limits a NetworkPolicy can lift.
type kind struct {
	name       string
	namespaced bool
	// versions are tried in order, and the first that the cluster serves is watched.
	versions []schema.GroupVersion
	// subjects returns the pods whose egress a policy limits.
	subjects func(policy map[string]any) selector
}

var (
	cilium = []schema.GroupVersion{{Group: "cilium.io", Version: "v2"}}
	// Where Calico serves both, the second is a view of the first that hides the tiers that the reader has no right to.
	calico = []schema.GroupVersion{{Group: "crd.projectcalico.org", Version: "v1"}, {Group: "projectcalico.org", Version: "v3"}}

	kinds = []kind{
		{"CiliumNetworkPolicy", true, cilium, decoded(ciliumSubjects)},
		{"CiliumClusterwideNetworkPolicy", false, cilium, decoded(ciliumSubjects)},
		{"NetworkPolicy", true, calico, decoded(calicoSubjects)},
		{"GlobalNetworkPolicy", false, calico, decoded(calicoSubjects)},
		{"BaselineAdminNetworkPolicy", false, []schema.GroupVersion{{Group: "policy.networking.k8s.io", Version: "v1alpha1"}}, decoded(baselineSubjects)},
		{"ClusterNetworkPolicy", false, []schema.GroupVersion{{Group: "policy.networking.k8s.io", Version: "v1alpha2"}}, decoded(baselineSubjects)},
	}
)

// decoded adapts a function of a typed policy. A policy that does not fit the type may select any pod.
func decoded[T any](subjects func(T) selector) func(map[string]any) selector {
	return func(object map[string]any) selector {
		var policy T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, &policy); err != nil {
			return selector{{unknown}}
		}
		return subjects(policy)
	}
}

type ciliumPolicy struct {
	Spec  ciliumRule   `json:"spec"`
	Specs []ciliumRule `json:"specs"`
}

type ciliumRule struct {
	// EndpointSelector is nil in a rule for nodes.
	EndpointSelector  *metav1.LabelSelector `json:"endpointSelector"`
	Egress            []any                 `json:"egress"`
	EgressDeny        []any                 `json:"egressDeny"`
	EnableDefaultDeny struct {
		Egress *bool `json:"egress"`
	} `json:"enableDefaultDeny"`
}

// ciliumSubjects counts only the rules that deny by default. An explicit denial beats every NetworkPolicy.
func ciliumSubjects(policy ciliumPolicy) selector {
	var subjects selector
	for _, rule := range append(policy.Specs, policy.Spec) {
		denies := len(rule.Egress)+len(rule.EgressDeny) > 0
		if rule.EnableDefaultDeny.Egress != nil {
			denies = *rule.EnableDefaultDeny.Egress
		}
		if denies && rule.EndpointSelector != nil {
			subjects = append(subjects, labelTerms(*rule.EndpointSelector, ciliumKey))
		}
	}
	return subjects
}

func ciliumKey(key string) string {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "k8s:"), "any:")
	if label, found := strings.CutPrefix(key, "io.cilium.k8s.namespace.labels."); found {
		return namespaceKey(label)
	}
	switch {
	case key == "io.kubernetes.pod.namespace":
		return keyNamespace
	case strings.HasPrefix(key, "io.cilium."):
		return keyUnknown
	default:
		return key
	}
}

type calicoPolicy struct {
	Spec struct {
		Types                  []string `json:"types"`
		Egress                 []any    `json:"egress"`
		Selector               string   `json:"selector"`
		NamespaceSelector      string   `json:"namespaceSelector"`
		ServiceAccountSelector string   `json:"serviceAccountSelector"`
	} `json:"spec"`
}

// calicoSubjects ignores order and tier. Even a policy that comes before the NetworkPolicies leaves to them what none
// of its rules matches, and that would otherwise be denied.
func calicoSubjects(policy calicoPolicy) selector {
	spec := policy.Spec
	limits := slices.Contains(spec.Types, "Egress") || len(spec.Types) == 0 && len(spec.Egress) > 0
	if !limits {
		return nil
	}
	pods := parseCalico(spec.Selector, calicoKey)
	namespaces := parseCalico(spec.NamespaceSelector, namespaceKey)
	accounts := parseCalico(spec.ServiceAccountSelector, func(string) string { return keyUnknown })
	return pods.and(namespaces).and(accounts)
}

func calicoKey(key string) string {
	switch {
	case key == "projectcalico.org/namespace":
		return keyNamespace
	case strings.HasPrefix(key, "projectcalico.org/"), strings.HasPrefix(key, "pcns."), strings.HasPrefix(key, "pcsa."):
		return keyUnknown
	default:
		return key
	}
}

type baselinePolicy struct {
	Spec struct {
		Tier    string `json:"tier"`
		Subject struct {
			Namespaces metav1.LabelSelector `json:"namespaces"`
			Pods       struct {
				NamespaceSelector metav1.LabelSelector `json:"namespaceSelector"`
				PodSelector       metav1.LabelSelector `json:"podSelector"`
			} `json:"pods"`
		} `json:"subject"`
		Egress []baselineRule `json:"egress"`
	} `json:"spec"`
}

type baselineRule struct {
	Action string `json:"action"`
}

// baselineSubjects leaves out the Admin tier, whose denials beat every NetworkPolicy.
func baselineSubjects(policy baselinePolicy) selector {
	spec := policy.Spec
	if spec.Tier == "Admin" || !slices.Contains(spec.Egress, baselineRule{Action: "Deny"}) {
		return nil
	}
	return selector{slices.Concat(
		labelTerms(spec.Subject.Namespaces, namespaceKey),
		labelTerms(spec.Subject.Pods.NamespaceSelector, namespaceKey),
		labelTerms(spec.Subject.Pods.PodSelector, func(key string) string { return key }),
	)}
}

// namespaceKey knows a namespace only by its name, since the manager may not read Namespaces.
func namespaceKey(label string) string {
	if label == corev1.LabelMetadataName || label == "projectcalico.org/name" {
		return keyNamespace
	}
	return keyUnknown
}
