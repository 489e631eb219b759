//go:build linux

package main

import (
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
)

const (
	sessionReply = "PiSession to Pi's first reply, s"
	bareReply    = "bare pod to Pi's first reply, s"
)

var startGroup = measure.Group{Name: "start", Sample: sampleStart, Compare: [][2]string{{sessionReply, bareReply}}}

// sampleStart starts each contender on a node that has finished with the one before.
func sampleStart(r *measure.Run) {
	c := newCluster(r)
	c.timeBarePod()
	c.timeSession()
}

// timeBarePod goes by the log's timestamp, since kubelet serves a log only some time after it begins.
func (c *cluster) timeBarePod() {
	claim := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(0)),
		AutomountServiceAccountToken:  new(false),
		SecurityContext:               &corev1.PodSecurityContext{FSGroup: new(int64(65532))},
		Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "bare"},
		}}},
		Containers: []corev1.Container{{
			Name: "pi", Image: os.Getenv("PI_IMAGE"), WorkingDir: "/data", VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
			Env:     []corev1.EnvVar{{Name: "PI_OFFLINE", Value: "1"}, {Name: "PI_CODING_AGENT_DIR", Value: "/data/agent"}},
			Command: []string{"sh", "-c", `(echo '{"type":"get_state"}'; sleep 600) | pi --mode rpc`},
		}},
	}}
	began := begin()
	c.create("bare", claim)
	c.create("bare", pod)
	c.until("the bare pod", func() bool { return c.get("bare", pod) && pod.Status.Phase == corev1.PodRunning })
	c.until("the bare pod's reply", func() bool {
		output := measure.Must(c.logs.CoreV1().Pods(c.namespace).GetLogs("bare", &corev1.PodLogOptions{Timestamps: true}).DoRaw(c.ctx))(c.r)
		for line := range strings.Lines(string(output)) {
			if stamp, frame, _ := strings.Cut(line, " "); strings.Contains(frame, `"command":"get_state"`) {
				c.r.Add(bareReply, measure.Must(time.Parse(time.RFC3339Nano, stamp))(c.r).Sub(began).Seconds())
				return true
			}
		}
		return false
	})
	c.remove("bare", pod, claim)
}

// timeSession goes by the journal's timestamp of the same reply.
func (c *cluster) timeSession() {
	session := c.newSession()
	began := begin()
	c.create("session", session)
	c.awaitReady(session)
	ready := time.Since(began)

	observer := c.observe(session)
	defer observer.Close()
	reply := c.next(observer, protocol.KindFrame, protocol.OriginBridge)
	c.r.Add(sessionReply, reply.Time.Sub(began).Seconds())
	c.r.Add("PiSession to Ready, s", ready.Seconds())
	c.remove("session", session)
}
