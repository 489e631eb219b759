package children

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// startPod does what the manager and kubelet do for a new pod, and reports whether kubelet walks the volume.
func startPod(g Gomega, claim *corev1.PersistentVolumeClaim, stored *v1alpha1.PiSession) bool {
	session := Builder{}.Effective(stored)
	session.Name = "s"
	NoteUsers(claim, session, nil)
	claim.UID = "stored"
	pod, err := Builder{}.Pod(session, PodInputs{Claim: claim})
	g.Expect(err).NotTo(HaveOccurred())

	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: v1alpha1.ContainerBridge, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
	}}
	session.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReachable, Status: metav1.ConditionTrue}}
	NoteUsers(claim, session, pod)
	later, err := Builder{}.Pod(session, PodInputs{Claim: claim})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(later.Annotations[AnnotationRevision]).To(Equal(pod.Annotations[AnnotationRevision]), "the pod must stay")
	return *pod.Spec.SecurityContext.FSGroupChangePolicy == corev1.FSGroupChangeAlways
}

func TestTheVolumeIsWalkedOnceForEachChangeOfUser(t *testing.T) {
	g, claim := NewWithT(t), &corev1.PersistentVolumeClaim{}
	g.Expect(startPod(g, claim, &v1alpha1.PiSession{})).To(BeFalse())
	for _, pod := range []v1alpha1.PodSpec{
		{SecurityContext: &corev1.PodSecurityContext{RunAsUser: new(int64(1000))}},
		{},
		{ContainerSecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(1000))}},
	} {
		session := &v1alpha1.PiSession{Spec: v1alpha1.PiSessionSpec{Pod: pod}}
		g.Expect(startPod(g, claim, session)).To(BeTrue())
		g.Expect(startPod(g, claim, session)).To(BeFalse())
	}
}

func TestAVolumeWithNoNoteIsWalkedUnlessItWorksAsTheDefaultUser(t *testing.T) {
	g := NewWithT(t)
	walked := func(session *v1alpha1.PiSession) bool {
		return startPod(g, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{UID: "stored"}}, session)
	}
	session := &v1alpha1.PiSession{}
	g.Expect(walked(session)).To(BeTrue())
	session.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
	g.Expect(walked(session)).To(BeFalse())
	session.Spec.Pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000))}
	g.Expect(walked(session)).To(BeTrue())
}

func TestTheBridgeRunsAsPiUnlessItsVolumeIsFromBeforeThat(t *testing.T) {
	g := NewWithT(t)
	stored := &v1alpha1.PiSession{ObjectMeta: metav1.ObjectMeta{Name: "s"}}
	stored.Spec.Pod.ContainerSecurityContext = &corev1.SecurityContext{
		RunAsUser: new(int64(0)), RunAsNonRoot: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"FOWNER"}},
	}
	bridgeOn := func(claim *corev1.PersistentVolumeClaim) *corev1.SecurityContext {
		session := Builder{}.Effective(stored)
		NoteUsers(claim, session, nil)
		pod, err := Builder{}.Pod(session, PodInputs{Claim: claim})
		g.Expect(err).NotTo(HaveOccurred())
		return bridgeOf(&pod.Spec).SecurityContext
	}
	asPi := restrictedContainer()
	asPi.RunAsUser, asPi.RunAsNonRoot, asPi.Capabilities.Add = new(int64(0)), new(false), []corev1.Capability{"DAC_OVERRIDE"}
	g.Expect(bridgeOn(&corev1.PersistentVolumeClaim{})).To(Equal(asPi))

	old := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{UID: "stored"}}
	g.Expect(bridgeOn(old)).To(Equal(restrictedContainer()))
	stored.Spec.Workspace.Snapshots.Enabled = new(true)
	g.Expect(bridgeOn(old)).To(Equal(asPi))
}
