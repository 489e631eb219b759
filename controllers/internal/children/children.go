// Package children builds the objects that make up a session. It makes no API call and reads no clock.
package children

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/egress"
	"github.com/pi-operator/pi-operator/internal/config"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// LabelManager is on the manager's own pods, so that a session's NetworkPolicy can admit them.
const LabelManager = "pi-operator.dev/manager"

const (
	bridgePortName  = "bridge"
	metricsPortName = "metrics"
)

// Builder builds children under the manager's configuration.
type Builder struct {
	Config config.Config
	// ManagerNamespace is where the manager's pods run.
	ManagerNamespace string
}

// Labels returns the labels by which a session's children are cached, selected and adopted.
func Labels(session *v1alpha1.PiSession) map[string]string {
	return map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy, v1alpha1.LabelSession: session.Name}
}

// Owner returns the reference that ties a child's life to the session's.
func Owner(session *v1alpha1.PiSession) metav1.OwnerReference {
	return *metav1.NewControllerRef(session, v1alpha1.GroupVersion.WithKind("PiSession"))
}

// Meta returns the metadata of a child that the session owns.
func Meta(session *v1alpha1.PiSession, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:       session.Namespace,
		Name:            name,
		Labels:          Labels(session),
		OwnerReferences: []metav1.OwnerReference{Owner(session)},
	}
}

// Hosts returns every name that a client may dial, a port-forward's included.
func Hosts(session *v1alpha1.PiSession) []string {
	host := podspec.BridgeHost(session.Namespace, session.Name)
	return []string{host, host + ".cluster.local", session.Name + "." + session.Namespace, session.Name, "localhost"}
}

// HasService reports whether a session, as Effective returns it, is to have a Service.
func HasService(session *v1alpha1.PiSession) bool {
	return ptr.Deref(session.Spec.Access.Service, true)
}

// Endpoint returns the URL of the session's Service, or "" if it is to have none.
func Endpoint(session *v1alpha1.PiSession) string {
	if !HasService(session) {
		return ""
	}
	return fmt.Sprintf("https://%s:%d", podspec.BridgeHost(session.Namespace, session.Name), v1alpha1.BridgePort)
}

// ServiceSpec returns the fields of the Service that the manager sets.
func ServiceSpec(session *v1alpha1.PiSession) corev1.ServiceSpec {
	return corev1.ServiceSpec{
		Selector: Labels(session),
		// The bridge matters most while Pi is down or the pod is draining.
		PublishNotReadyAddresses: true,
		Ports: []corev1.ServicePort{{
			Name:     bridgePortName,
			Protocol: corev1.ProtocolTCP,
			Port:     v1alpha1.BridgePort,
			// A number, since Kubernetes 1.29 does not find a named port on a sidecar, which the bridge is beside services.
			TargetPort: intstr.FromInt32(v1alpha1.BridgePort),
		}},
	}
}

// ClaimSpec returns the spec of a new volume.
func (b Builder) ClaimSpec(session *v1alpha1.PiSession) corev1.PersistentVolumeClaimSpec {
	storage, defaults := session.Spec.Storage, b.Config.Session.Storage
	if storage.StorageClassName == nil && defaults.StorageClassName != "" {
		storage.StorageClassName = &defaults.StorageClassName
	}
	mode := cmp.Or(storage.AccessMode, defaults.AccessMode, string(corev1.ReadWriteOnce))
	return corev1.PersistentVolumeClaimSpec{
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.PersistentVolumeAccessMode(mode)},
		StorageClassName: storage.StorageClassName,
		Resources: corev1.VolumeResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceStorage: cmp.Or(storage.Size, capSize(&defaults.Size)).DeepCopy()},
		},
	}
}

// NetworkPolicySpec returns a policy that keeps out other sessions, whose code a model wrote.
func (b Builder) NetworkPolicySpec(session *v1alpha1.PiSession) networkingv1.NetworkPolicySpec {
	manager := networkingv1.NetworkPolicyPeer{
		NamespaceSelector: egress.Namespace(b.ManagerNamespace),
		PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{LabelManager: "true"}},
	}
	neighbours := networkingv1.NetworkPolicyPeer{PodSelector: egress.NotSessions()}
	policy := b.Config.NetworkPolicy
	spec := networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: Labels(session)},
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress: []networkingv1.NetworkPolicyIngressRule{
			admit(v1alpha1.BridgePort, slices.Concat([]networkingv1.NetworkPolicyPeer{manager, neighbours}, policy.From, session.Spec.Access.From)),
			admit(podspec.MetricsPort, slices.Concat([]networkingv1.NetworkPolicyPeer{neighbours}, policy.MetricsFrom)),
		},
	}
	return *spec.DeepCopy()
}

func admit(port int32, peers []networkingv1.NetworkPolicyPeer) networkingv1.NetworkPolicyIngressRule {
	return networkingv1.NetworkPolicyIngressRule{
		From:  peers,
		Ports: []networkingv1.NetworkPolicyPort{{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(port))}},
	}
}
