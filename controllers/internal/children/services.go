package children

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/references"
	"github.com/pi-operator/pi-operator/internal/effective"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// serviceChecks is how often, a second apart, a service's check may fail before kubelet restarts its container.
const serviceChecks = 300

// addServices makes the bridge, which is the pod's first container, a sidecar ahead of the services. It installs their
// first process, and can then say what the session waits for.
func addServices(pod *corev1.PodSpec, services []corev1.Container) {
	if len(services) == 0 {
		return
	}
	bridge := pod.Containers[0]
	bridge.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	pod.InitContainers, pod.Containers = append([]corev1.Container{bridge}, services...), pod.Containers[1:]
}

// serviceContainers returns sidecars. Kubelet starts each once the one before is ready, then Pi's container, and stops
// them after that has ended.
func serviceContainers(session *v1alpha1.PiSession) ([]corev1.Container, error) {
	var containers []corev1.Container
	for _, service := range session.Spec.Services {
		if err := checkService(session, service); err != nil {
			return nil, fmt.Errorf("service %q %w", service.Name, err)
		}
		security := restrictedContainer()
		// Stock images write to their root, and Pod Security "restricted" allows it.
		security.ReadOnlyRootFilesystem = nil
		container := corev1.Container{
			Name:                     service.Name,
			Image:                    service.Image,
			ImagePullPolicy:          service.ImagePullPolicy,
			RestartPolicy:            new(corev1.ContainerRestartPolicyAlways),
			Args:                     service.Args,
			Env:                      service.Env,
			StartupProbe:             startupProbe(service.Ready),
			Resources:                service.Resources,
			SecurityContext:          effective.Overlay(security, service.SecurityContext),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}
		// Nothing but kubelet's last resort can end a container's first process, so that must be ours: an entry point
		// that ignores its signal would hold an idle pod for the whole grace period.
		container.Command = append([]string{path.Join(podspec.BinDir, podspec.Program), "service", "--"}, service.Command...)
		container.VolumeMounts = []corev1.VolumeMount{{Name: binVolume, MountPath: podspec.BinDir, ReadOnly: true}}
		for _, m := range service.VolumeMounts {
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: m.Name, MountPath: m.MountPath, SubPath: m.SubPath, ReadOnly: m.ReadOnly})
		}
		containers = append(containers, container)
	}
	return containers, nil
}

func startupProbe(check *v1alpha1.ServiceCheck) *corev1.Probe {
	if check == nil {
		return nil
	}
	probe := &corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: serviceChecks}
	if check.Port != 0 {
		probe.TCPSocket = &corev1.TCPSocketAction{Port: intstr.FromInt32(check.Port)}
	} else {
		probe.Exec = &corev1.ExecAction{Command: check.Command}
	}
	return probe
}

// checkService keeps the session's own Secrets from a service. Tools can usually make one run their code.
func checkService(session *v1alpha1.PiSession, service v1alpha1.Service) error {
	var secrets []string
	for _, env := range service.Env {
		if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
			secrets = append(secrets, env.ValueFrom.SecretKeyRef.Name)
		}
	}
	volumes := session.Spec.Pod.Volumes
	for _, mount := range service.VolumeMounts {
		i := slices.IndexFunc(volumes, func(v v1alpha1.Volume) bool { return v.Name == mount.Name })
		if i < 0 {
			return fmt.Errorf("mounts %q, which is not in spec.pod.volumes", mount.Name)
		}
		for _, source := range references.Projections(volumes[i]) {
			if source.Secret != nil {
				secrets = append(secrets, source.Secret.Name)
			}
		}
	}
	name := session.Name
	for _, own := range []string{v1alpha1.KeysSecretName(name), v1alpha1.BridgeSecretName(name), v1alpha1.WriterSecretName(name), v1alpha1.ObserverSecretName(name)} {
		if slices.Contains(secrets, own) {
			return fmt.Errorf("names Secret %q, which holds the session's keys or tokens", own)
		}
	}
	return nil
}
