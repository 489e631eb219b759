package children

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/effective"
)

const (
	defaultUser         = 65532
	defaultGraceSeconds = 3600
	// maxBytes is more than any volume holds, and exact as a number in JavaScript. A quantity can exceed an int64.
	maxBytes = 4 << 50
)

// Effective returns a copy of the session with its template and the defaults filled in, and with no value that a
// bridge would refuse.
func (b Builder) Effective(session *v1alpha1.PiSession) *v1alpha1.PiSession {
	filled := *session
	filled.Spec = effective.Spec(session)
	return b.withDefaults(filled)
}

func (b Builder) withDefaults(session v1alpha1.PiSession) *v1alpha1.PiSession {
	spec := &session.Spec
	if spec.State == v1alpha1.SessionArchived {
		dropPi(spec)
	}
	pi, defaults := &spec.Pi, b.Config.Session
	if pi.Image == "" {
		pi.Image, pi.ImagePullPolicy = defaults.Pi.Image, cmp.Or(pi.ImagePullPolicy, defaults.Pi.ImagePullPolicy)
	}
	pi.Resources = resources(defaults.Pi.Resources, pi.Resources)
	pi.Env = effective.Env(defaults.Pi.Env, pi.Env)
	spec.Services = slices.Clone(spec.Services)
	for i, service := range spec.Services {
		spec.Services[i].Resources = resources(defaults.Pi.Resources, service.Resources)
	}
	spec.Pod = effective.Pod(effective.Pod(restrictedPod(), defaults.Pod), spec.Pod)
	spec.Access.Service = cmp.Or(spec.Access.Service, &defaults.Access.Service)
	if timeout := spec.TurnTimeout; timeout != nil {
		spec.TurnTimeout = &metav1.Duration{Duration: min(timeout.Duration, protocol.MaxTimeout)}
	}
	spec.Storage.Size = capSize(spec.Storage.Size)
	spec.Journal.MaxSize = capSize(spec.Journal.MaxSize)
	return session.DeepCopy()
}

func capSize(size *resource.Quantity) *resource.Quantity {
	if size != nil && size.AsApproximateFloat64() > maxBytes {
		return resource.NewQuantity(maxBytes, resource.BinarySI)
	}
	return size
}

// dropPi removes what only a running Pi needs, so that none of it can keep an archive from being sealed, read or forked.
func dropPi(spec *v1alpha1.PiSessionSpec) {
	spec.Pi = v1alpha1.PiSpec{Image: spec.Pi.Image, ImagePullPolicy: spec.Pi.ImagePullPolicy}
	spec.Workspace.Git, spec.Services = nil, nil
	spec.Budget = v1alpha1.Budget{}
	spec.Pod.Volumes, spec.Pod.VolumeMounts = nil, nil
	// The volume decides where the bridge can run. Tolerations stay, since they only add to those places.
	spec.Pod.NodeSelector, spec.Pod.Affinity, spec.Pod.TopologySpreadConstraints = nil, nil, nil
}

// resources returns a session's own, or else the defaults. The default request for disk holds, within any limit,
// unless the session makes its own: few think of it, and GKE Autopilot evicts a pod that asks for none at 1 GiB.
func resources(defaults, own corev1.ResourceRequirements) corev1.ResourceRequirements {
	const disk = corev1.ResourceEphemeralStorage
	result := own
	if reflect.ValueOf(own).IsZero() {
		result = defaults
	}
	request, hasDefault := defaults.Requests[disk]
	if !hasDefault {
		return result
	}
	if limit, limited := result.Limits[disk]; limited && limit.Cmp(request) < 0 {
		request = limit
	}
	result.Requests = effective.Union(effective.Union(result.Requests, corev1.ResourceList{disk: request}), own.Requests)
	return result
}

func restrictedPod() v1alpha1.PodSpec {
	return v1alpha1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(defaultGraceSeconds)),
		ContainerSecurityContext:      restrictedContainer(),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true),
			RunAsUser:    new(int64(defaultUser)),
			RunAsGroup:   new(int64(defaultUser)),
			FSGroup:      new(int64(defaultUser)),
			// Otherwise kubelet walks the whole workspace at each start.
			FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
			SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

func restrictedContainer() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}
