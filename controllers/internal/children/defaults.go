package children

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

const (
	defaultUser         = 65532
	defaultGraceSeconds = 300
)

// Effective returns a copy of the session whose spec.pi and spec.pod have the defaults filled in.
func (b Builder) Effective(session *v1alpha1.PiSession) *v1alpha1.PiSession {
	effective := *session
	pi, defaults := &effective.Spec.Pi, b.Config.Session
	if pi.Image == "" {
		pi.Image, pi.ImagePullPolicy = defaults.Pi.Image, cmp.Or(pi.ImagePullPolicy, defaults.Pi.ImagePullPolicy)
	}
	if reflect.ValueOf(pi.Resources).IsZero() {
		pi.Resources = defaults.Pi.Resources
	}
	pi.Env = join(defaults.Pi.Env, pi.Env, envName)
	effective.Spec.Pod = overlayPod(overlayPod(restrictedPod(), defaults.Pod), session.Spec.Pod)
	return effective.DeepCopy()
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

func overlayPod(base, top v1alpha1.PodSpec) v1alpha1.PodSpec {
	pod := *overlay(&base, &top)
	pod.Metadata.Labels = union(base.Metadata.Labels, top.Metadata.Labels)
	pod.Metadata.Annotations = union(base.Metadata.Annotations, top.Metadata.Annotations)
	pod.SecurityContext = overlay(base.SecurityContext, top.SecurityContext)
	pod.ContainerSecurityContext = overlay(base.ContainerSecurityContext, top.ContainerSecurityContext)
	pod.ImagePullSecrets = join(base.ImagePullSecrets, top.ImagePullSecrets, func(s corev1.LocalObjectReference) string { return s.Name })
	pod.Volumes = join(base.Volumes, top.Volumes, func(v v1alpha1.Volume) string { return v.Name })
	pod.VolumeMounts = join(base.VolumeMounts, top.VolumeMounts, func(m v1alpha1.VolumeMount) string { return m.MountPath })
	return pod
}

// overlay returns the struct base with each field that top sets.
func overlay[T any](base, top *T) *T {
	if base == nil || top == nil {
		return cmp.Or(top, base)
	}
	result := *base
	to, from := reflect.ValueOf(&result).Elem(), reflect.ValueOf(top).Elem()
	for i := range from.NumField() {
		if !from.Field(i).IsZero() {
			to.Field(i).Set(from.Field(i))
		}
	}
	return &result
}

// join returns the items of base that top does not replace, and then those of top.
func join[T any](base, top []T, key func(T) string) []T {
	kept := slices.DeleteFunc(slices.Clone(base), func(b T) bool {
		return slices.ContainsFunc(top, func(t T) bool { return key(t) == key(b) })
	})
	return append(kept, top...)
}

func union(base, top map[string]string) map[string]string {
	result := make(map[string]string, len(base)+len(top))
	maps.Copy(result, base)
	maps.Copy(result, top)
	return result
}

func envName(env corev1.EnvVar) string { return env.Name }
