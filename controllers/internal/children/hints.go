package children

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

const (
	istioExcludedPorts = "traffic.sidecar.istio.io/excludeInboundPorts"
	istioTLSMode       = "security.istio.io/tlsMode"
	gVisorLinkMount    = "dev.gvisor.spec.mount." + linkVolume
)

// hintMesh takes the pod's ports out of an Istio mesh, whose strict mTLS refuses whoever dials a pod's address,
// as the manager and Prometheus do. The bridge has TLS of its own.
func hintMesh(pod *corev1.Pod) {
	ports := fmt.Sprintf("%d,%d,%s", v1alpha1.BridgePort, metricsPort, pod.Annotations[istioExcludedPorts])
	pod.Annotations[istioExcludedPorts] = strings.TrimSuffix(ports, ",")
	// A daemon's sidecar does not know of the excluded ports, and would go on sending mTLS to them.
	pod.Labels[istioTLSMode] = "disabled"
}

// hintSandbox has gVisor give both containers one mount of the link's folder, without which they share no
// socket. GKE sets the same three values itself, and refuses any others.
func hintSandbox(pod *corev1.Pod) {
	if pod.Spec.RuntimeClassName == nil {
		return
	}
	pod.Annotations[gVisorLinkMount+".type"] = "tmpfs"
	pod.Annotations[gVisorLinkMount+".share"] = "pod"
	pod.Annotations[gVisorLinkMount+".options"] = "rw,rprivate"
}
