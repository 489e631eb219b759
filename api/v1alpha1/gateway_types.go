package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// The subresources of pisessions whose rights the gateway asks for. The API server serves neither.
const (
	// SubresourceObserve, with the verb get, lets a user read a session and wake it.
	SubresourceObserve = "observe"
	// SubresourceAttach, with the verb create, lets a user do all that the writer's token does.
	SubresourceAttach = "attach"
)

// MaxGatewayCABytes bounds GatewayStatus.CA.
const MaxGatewayCABytes = 32768

// GatewayStatus lets the gateway reach a bridge with no right to pods or Secrets.
type GatewayStatus struct {
	// PodIP is the address of the session's pod, while it has one.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	PodIP string `json:"podIP,omitempty"`

	// PodUID tells that pod from a later one at its address.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	// +optional
	PodUID types.UID `json:"podUID,omitempty"`

	// ServerName is a name in the bridge's certificate.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	ServerName string `json:"serverName,omitempty"`

	// CA is the PEM that verifies that certificate.
	// +kubebuilder:validation:MaxLength=32768
	// +optional
	CA string `json:"ca,omitempty"`
}
