package children

import (
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/isolation"
	"github.com/pi-operator/pi-operator/internal/effective"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// AnnotationKeys holds the shape of the isolation.Plan that a pod was made for.
const AnnotationKeys = "pi-operator.dev/keys"

// Pi's container mounts none of these.
const (
	keysVolume    = "pi-operator-keys"
	controlVolume = "pi-operator-control"
	gitVolume     = "pi-operator-git"
)

const keysConfig = podspec.KeysDir + "/" + isolation.ConfigKey

// addKeys gives a pod its keys container. That comes last, so that it starts while Pi loads.
func (b Builder) addKeys(pod *corev1.PodSpec, session *v1alpha1.PiSession, plan isolation.Plan) {
	pod.Volumes = append(pod.Volumes,
		derivedVolume(keysVolume, session, []string{isolation.ConfigKey}),
		emptyDir(controlVolume, corev1.StorageMediumMemory))
	shared := []corev1.VolumeMount{{Name: keysVolume, MountPath: podspec.KeysDir, ReadOnly: true}, {Name: controlVolume, MountPath: podspec.ControlDir}}

	bridge := bridgeOf(pod)
	bridge.Args = append(bridge.Args, "--keys-config", keysConfig, "--keys-dir", podspec.ControlDir)
	bridge.VolumeMounts = append(bridge.VolumeMounts, shared...)

	keys := corev1.Container{
		Name:                     v1alpha1.ContainerKeys,
		Image:                    b.Config.Bridge.Image,
		ImagePullPolicy:          b.Config.Bridge.ImagePullPolicy,
		Args:                     append([]string{"keys", "--config", keysConfig, "--dir", podspec.ControlDir}, outlastArgs...),
		Resources:                b.keysResources(),
		SecurityContext:          restrictedContainer(),
		VolumeMounts:             append(shared, corev1.VolumeMount{Name: linkVolume, MountPath: podspec.LinkDir, ReadOnly: true}),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	if git := session.Spec.Workspace.Git; git != nil && git.SecretName != "" {
		// Optional, so that it can be deleted once the clone is made.
		secret := &corev1.SecretVolumeSource{SecretName: git.SecretName, Optional: new(true)}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: gitVolume, VolumeSource: corev1.VolumeSource{Secret: secret}})
		route := podspec.GitRoute{URL: git.URL, Ref: git.Ref, Push: git.Push, CredentialsDir: podspec.GitDir}
		keys.Env = []corev1.EnvVar{{Name: podspec.EnvGit, Value: route.Encode()}}
		keys.VolumeMounts = append(keys.VolumeMounts, corev1.VolumeMount{Name: gitVolume, MountPath: podspec.GitDir, ReadOnly: true})
	}
	for i, file := range plan.CAFiles {
		mount, below, found := readOnlyMountOf(file, session, plan)
		if !found {
			continue
		}
		mount.MountPath, mount.ReadOnly = path.Join(podspec.CADir, strconv.Itoa(i)), true
		keys.VolumeMounts = append(keys.VolumeMounts, mount)
		keys.Args = append(keys.Args, "--ca-file", escapeArg(path.Join(mount.MountPath, below)))
	}
	pod.Containers = append(pod.Containers, keys)
}

// keysResources starts from the bridge's, which have whatever the namespaces' quotas demand of each container.
func (b Builder) keysResources() corev1.ResourceRequirements {
	bridge, keys := b.Config.Bridge.Resources, b.Config.Keys.Resources
	return corev1.ResourceRequirements{
		Requests: effective.Union(bridge.Requests, keys.Requests).DeepCopy(),
		Limits:   effective.Union(bridge.Limits, keys.Limits).DeepCopy(),
	}
}

// readOnlyMountOf finds the mount that gives Pi's container a file, and the file's path in it. It finds only what Pi can't
// write, since keys would trust whatever certificate a tool put there.
func readOnlyMountOf(file string, session *v1alpha1.PiSession, plan isolation.Plan) (mount corev1.VolumeMount, below string, found bool) {
	file = path.Clean(file)
	dir, name := path.Dir(file), path.Base(file)
	for i, keys := range slices.Backward(plan.Config) {
		if dir == path.Join(podspec.AgentDir, session.Spec.Pi.Config[i].Path) && slices.Contains(keys, name) {
			return corev1.VolumeMount{Name: configVolume(i)}, name, true
		}
	}
	mount, below = enclosingMount(piMounts(session, plan), file)
	found = slices.ContainsFunc(session.Spec.Pod.Volumes, func(v v1alpha1.Volume) bool {
		return v.Name == mount.Name && (v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.CSI != nil && v.CSI.ReadOnly != nil && *v.CSI.ReadOnly)
	})
	return mount, below, found
}

// derivedVolume holds some keys of the session's derived Secret.
func derivedVolume(name string, session *v1alpha1.PiSession, keys []string) corev1.Volume {
	secret := &corev1.SecretVolumeSource{SecretName: v1alpha1.KeysSecretName(session.Name), Items: items(keys)}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: secret}}
}
