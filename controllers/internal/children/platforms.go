package children

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	istioExcludedPorts = "traffic.sidecar.istio.io/excludeInboundPorts"
	istioTLSMode       = "security.istio.io/tlsMode"
	gVisorMount        = "dev.gvisor.spec.mount."
)

// excludeFromIstio takes the pod's ports out of an Istio mesh, whose strict mTLS refuses whoever dials a pod's address,
// as the manager and Prometheus do. The bridge has TLS of its own.
func excludeFromIstio(pod *corev1.Pod) {
	ports := fmt.Sprintf("%d,%d,%s", v1alpha1.BridgePort, podspec.MetricsPort, pod.Annotations[istioExcludedPorts])
	pod.Annotations[istioExcludedPorts] = strings.TrimSuffix(ports, ",")
	// A daemon's sidecar does not know of the excluded ports, and would go on sending mTLS to them.
	pod.Labels[istioTLSMode] = "disabled"
}

// shareGVisorMounts has gVisor give two containers one mount of each folder by which they talk. Otherwise they share no
// socket, and may miss each other's writes. GKE sets the same three values itself, and refuses any others.
func shareGVisorMounts(pod *corev1.Pod) {
	if pod.Spec.RuntimeClassName == nil {
		return
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Name == linkVolume || volume.Name == controlVolume {
			pod.Annotations[gVisorMount+volume.Name+".type"] = "tmpfs"
			pod.Annotations[gVisorMount+volume.Name+".share"] = "pod"
			pod.Annotations[gVisorMount+volume.Name+".options"] = "rw,rprivate"
		}
	}
}
