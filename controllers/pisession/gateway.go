package pisession

import (
	"unicode/utf8"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// setGateway says in the status how the gateway reaches the bridge. Where it can't, clients go on using the Secrets.
func (r *reconciler) setGateway(f *facts) {
	status, ca := &f.session.Status, f.access.CA
	switch {
	case len(r.GatewayKey) == 0 || f.oldPod() || len(ca) > v1alpha1.MaxGatewayCABytes || !utf8.Valid(ca):
		status.Gateway = nil
	case f.pod == nil || !canServe(f.pod):
		status.Gateway = &v1alpha1.GatewayStatus{}
	case len(ca) > 0: // Trouble with the Secret leaves the last values.
		status.Gateway = &v1alpha1.GatewayStatus{PodIP: f.pod.Status.PodIP, PodUID: f.pod.UID, ServerName: f.access.ServerName, CA: string(ca)}
	}
}
