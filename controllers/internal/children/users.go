package children

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// annotationUsers holds the user ids of the bridge and of Pi. On a claim it says who can use every file of
// the volume, and is empty if nobody is known to.
const annotationUsers = "pi-operator.dev/users"

// annotationBridgeAsPi marks a claim whose bridge has run as Pi's user from the start.
const annotationBridgeAsPi = "pi-operator.dev/bridge-runs-as-pi"

func users(session *v1alpha1.PiSession, claim *corev1.PersistentVolumeClaim) string {
	bridge := session.Spec.Pod.SecurityContext.RunAsUser
	pi := cmp.Or(session.Spec.Pod.ContainerSecurityContext.RunAsUser, bridge)
	if bridgeRunsAsPi(session, claim) {
		bridge = pi
	}
	return fmt.Sprintf("%d,%d", *bridge, *pi)
}

// NoteUsers records on a claim whether the session's users can use its files. The session has been through
// Effective, and pod is nil if it has none.
func NoteUsers(claim *corev1.PersistentVolumeClaim, session *v1alpha1.PiSession, pod *corev1.Pod) {
	if claim.UID == "" {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, annotationBridgeAsPi, "true")
	}
	wanted := users(session, claim)
	noted, known := claim.Annotations[annotationUsers]
	switch {
	case claim.UID == "", pod != nil && pod.Annotations[annotationUsers] == wanted && hasOpenedVolume(session, pod):
		noted = wanted
	case !known && worksAsDefaultUser(session, claim):
		// Opening every file to the group has a price: ssh refuses such a key.
		noted = wanted
	case noted != wanted:
		noted = ""
	}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, annotationUsers, noted)
}

func hasOpenedVolume(session *v1alpha1.PiSession, pod *corev1.Pod) bool {
	reachable := meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionReachable)
	return reachable && slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(status corev1.ContainerStatus) bool {
		return status.Name == v1alpha1.ContainerBridge && status.State.Running != nil
	})
}

func worksAsDefaultUser(session *v1alpha1.PiSession, claim *corev1.PersistentVolumeClaim) bool {
	ready := session.Status.ObservedGeneration == session.Generation && meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionReady)
	return ready && users(session, claim) == fmt.Sprintf("%d,%[1]d", defaultUser)
}

// takeOverVolume has kubelet open every file to the pod's fsGroup, if another user may have written the volume.
func takeOverVolume(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) {
	if claim == nil || claim.Annotations[annotationUsers] == pod.Annotations[annotationUsers] {
		return
	}
	pod.Spec.SecurityContext = pod.Spec.SecurityContext.DeepCopy()
	pod.Spec.SecurityContext.FSGroupChangePolicy = new(corev1.FSGroupChangeAlways)
}

// WithoutDefaultIDs returns a copy of a session's pod that leaves to the cluster the user and groups that nobody chose.
func WithoutDefaultIDs(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	security := pod.Spec.SecurityContext
	for _, id := range []**int64{&security.RunAsUser, &security.RunAsGroup, &security.FSGroup} {
		if **id == defaultUser {
			*id = nil
		}
	}
	return pod
}

// bridgeRunsAsPi is false only for a volume from a release whose bridge ran as the pod's user. That one may ignore
// fsGroup, and then no other user could open its journal.
func bridgeRunsAsPi(session *v1alpha1.PiSession, claim *corev1.PersistentVolumeClaim) bool {
	enabled := session.Spec.Workspace.Snapshots.Enabled
	return claim == nil || metav1.HasAnnotation(claim.ObjectMeta, annotationBridgeAsPi) || enabled != nil && *enabled
}

// runAsPi lets the bridge read all that Pi writes, and makes what it restores Pi's own.
func runAsPi(bridge, pi *corev1.SecurityContext) {
	bridge.RunAsUser, bridge.RunAsGroup, bridge.RunAsNonRoot = pi.RunAsUser, pi.RunAsGroup, pi.RunAsNonRoot
	isRoot := pi.RunAsUser != nil && *pi.RunAsUser == 0
	for _, capability := range []corev1.Capability{"DAC_OVERRIDE", "FOWNER"} {
		dropped := slices.Contains(pi.Capabilities.Drop, "ALL") || slices.Contains(pi.Capabilities.Drop, capability)
		if slices.Contains(pi.Capabilities.Add, capability) || isRoot && !dropped {
			bridge.Capabilities.Add = append(bridge.Capabilities.Add, capability)
		}
	}
}
