package v1alpha1

import networkingv1 "k8s.io/api/networking/v1"

// Egress says what a session's pod may connect to.
// +kubebuilder:validation:Enum=Internet;Listed;Unmanaged
type Egress string

// The egress modes.
const (
	EgressInternet  Egress = "Internet"
	EgressListed    Egress = "Listed"
	EgressUnmanaged Egress = "Unmanaged"
)

// NetworkSpec limits the connections that Pi and its tools can open.
type NetworkSpec struct {
	// Egress is Internet, which closes private and link-local addresses, Listed, which closes the
	// internet too, or Unmanaged, which leaves egress to other policies. Unset, it is the operator's
	// default, and Internet unless that says otherwise.
	// +optional
	Egress Egress `json:"egress,omitempty"`

	// To opens further destinations.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	To []Destination `json:"to,omitempty"`
}

// Destination is a peer as a NetworkPolicy names it, and the ports that are open on it.
//
// +kubebuilder:validation:XValidation:rule="has(self.ipBlock) != (has(self.podSelector) || has(self.namespaceSelector))",message="set either ipBlock, or one or both of podSelector and namespaceSelector"
type Destination struct {
	networkingv1.NetworkPolicyPeer `json:",inline"`

	// Ports are those that are open. Unset, all are.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:XValidation:rule="!has(self.port) || type(self.port) == string || (self.port >= 1 && self.port <= 65535)",message="port must be a name, or a number from 1 to 65535"
	// +listType=atomic
	// +optional
	Ports []networkingv1.NetworkPolicyPort `json:"ports,omitempty"`
}
