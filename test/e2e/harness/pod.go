//go:build e2e

package harness

import (
	"context"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/transcript"
)

// MainContainer is the one container of a pod from NewPod.
const MainContainer = "main"

// NewPod returns a pod that passes Pod Security "restricted", for [Namespace.Create].
func NewPod(name, image string, args ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{
			RestartPolicy:                 corev1.RestartPolicyNever,
			TerminationGracePeriodSeconds: new(int64(1)),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot:   new(true),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name: MainContainer, Image: image, Args: args,
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

// Pod reads the named pod.
func (n *Namespace) Pod(ctx context.Context, name string) (*corev1.Pod, error) {
	pod := new(corev1.Pod)
	return pod, n.Get(ctx, name, pod)
}

// WaitForPod waits until the pod is in a phase.
func (n *Namespace) WaitForPod(ctx context.Context, name string, phase corev1.PodPhase) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) corev1.PodPhase {
		pod, err := n.Pod(ctx, name)
		g.Expect(err).NotTo(HaveOccurred())
		return pod.Status.Phase
	}).Should(Equal(phase), "the phase of pod %s", name)
}

// ContainerStatus finds a container or a sidecar. It is empty if kubelet has not reported one.
func ContainerStatus(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// KillContainer sends SIGKILL from the node, as nothing inside a container can kill its first process.
func (n *Namespace) KillContainer(ctx context.Context, pod, container string) {
	GinkgoHelper()
	n.SignalContainer(ctx, pod, container, "SIGKILL")
}

// SignalContainer sends a signal, such as "SIGSTOP", to a container's first process.
func (n *Namespace) SignalContainer(ctx context.Context, pod, container, signal string) {
	GinkgoHelper()
	var status corev1.ContainerStatus
	Eventually(ctx, func() *corev1.ContainerStateRunning {
		status = ContainerStatus(Must(n.Pod(ctx, pod)), container)
		return status.State.Running
	}).ShouldNot(BeNil(), "container %s of pod %s must run before it can get a signal", container, pod)
	ctr(ctx, "tasks", "kill", "--signal", signal, strings.TrimPrefix(status.ContainerID, "containerd://"))
}

// StartDaemon runs test/daemon in a pod, with the session's writer Secret and the given flags.
func (s *Session) StartDaemon(ctx context.Context, name string, flags ...string) {
	GinkgoHelper()
	s.StartDaemonOf(ctx, DaemonImage, name, flags...)
}

// StartDaemonOf is StartDaemon with another build of test/daemon.
func (s *Session) StartDaemonOf(ctx context.Context, image, name string, flags ...string) {
	GinkgoHelper()
	pod := NewPod(name, image, append([]string{"-secret", "/secret"}, flags...)...)
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "secret", MountPath: "/secret"}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "secret", VolumeSource: corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: v1alpha1.WriterSecretName(s.Name)},
	}}}
	s.Namespace.Create(ctx, pod)
}

// DaemonRecords returns what the daemon in the named pod has stored so far.
func (n *Namespace) DaemonRecords(ctx context.Context, pod string) (transcript.Transcript, error) {
	output, err := Clientset.CoreV1().Pods(n.Name).GetLogs(pod, &corev1.PodLogOptions{}).DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	return transcript.Parse(output)
}
