//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
)

// bare names the pod and the claim that run Pi with no operator.
const bare = "bare"

func bareClaim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}

// barePod gives Pi a session's model and key, and one command.
func barePod(command string) *corev1.Pod {
	const script = `mkdir -p agent; echo '%s' >agent/models.json; (echo '%s'; sleep 600) | pi --mode rpc --continue --model %s`
	return &corev1.Pod{Spec: corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(1)),
		AutomountServiceAccountToken:  new(false),
		SecurityContext:               &corev1.PodSecurityContext{FSGroup: new(int64(65532)), FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch)},
		Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: bare},
		}}},
		Containers: []corev1.Container{{
			Name: "pi", Image: os.Getenv("PI_IMAGE"), WorkingDir: "/data", VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
			Env:     []corev1.EnvVar{{Name: "PI_OFFLINE", Value: "1"}, {Name: "PI_CODING_AGENT_DIR", Value: "/data/agent"}},
			EnvFrom: providerKey,
			Command: []string{"sh", "-c", fmt.Sprintf(script, models, command, model)},
		}},
	}}
}

// bareReplyTime goes by the log's timestamp, since kubelet serves a log only some time after it begins.
func (c *cluster) bareReplyTime() (at time.Time) {
	pod := new(corev1.Pod)
	c.until("the bare pod", func() bool { return c.get(bare, pod) && pod.Status.Phase == corev1.PodRunning })
	c.until("the bare pod's reply", func() bool {
		output := measure.Must(c.logs.CoreV1().Pods(c.namespace).GetLogs(bare, &corev1.PodLogOptions{Timestamps: true}).DoRaw(c.ctx))(c.r)
		for line := range strings.Lines(string(output)) {
			if stamp, frame, _ := strings.Cut(line, " "); strings.Contains(frame, `"success":true`) {
				at = measure.Must(time.Parse(time.RFC3339Nano, stamp))(c.r)
				return true
			}
		}
		return false
	})
	return at
}
