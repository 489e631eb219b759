//go:build linux

// Command cluster times a session's start and a PiTurn's on the local cluster.
package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/hack/bench/internal/apiclient"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

const (
	sessionReply = "PiSession to Pi's first reply, s"
	bareReply    = "bare pod to Pi's first reply, s"
	turnAtPi     = "PiTurn to prompt at Pi, ms"
	turnWrite    = "one API write (the PiTurn), ms"
	plainWrite   = "one API write (a ConfigMap), ms"

	turnsInRound = 3
	// pause comes before each timed write. Two of them outlast the manager's idle connection, so that a
	// PiTurn pays for a TLS handshake, as it would in use.
	pause = 600 * time.Millisecond
)

func main() {
	ratios := [][2]string{{sessionReply, bareReply}, {turnAtPi, turnWrite}, {turnAtPi, plainWrite}}
	measure.Main(7, []measure.Group{{Name: "cluster", Sample: sampleCluster, Compare: ratios}})
}

// cluster is a namespace of the local cluster, whose one node has this machine's clock.
type cluster struct {
	kube.Client
	r         *measure.Run
	ctx       context.Context
	logs      kubernetes.Interface
	namespace string
}

// sampleCluster starts each contender on a node that has finished with the one before.
func sampleCluster(r *measure.Run) {
	config := measure.Must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))(r)
	c := &cluster{
		Client: apiclient.New(r, config), logs: measure.Must(kubernetes.NewForConfig(config))(r),
		r: r, ctx: bt.Context(r), namespace: fmt.Sprint("bench-", rand.Uint32()),
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace}}
	bt.Must(r, c.Create(c.ctx, namespace))
	r.Group.Cleanup(func() { _ = c.Delete(context.Background(), namespace) })
	c.until("the service account", func() bool { return c.get("default", new(corev1.ServiceAccount)) })
	// The client looks a kind up on first use.
	c.get("none", new(v1alpha1.PiSession))

	c.timeBarePod()
	c.timeSession()
}

func (c *cluster) create(name string, object kube.Object) {
	object.SetNamespace(c.namespace)
	object.SetName(name)
	bt.Must(c.r, c.Create(c.ctx, object))
}

func (c *cluster) get(name string, into kube.Object) bool {
	err := c.Get(c.ctx, kube.ObjectKey{Namespace: c.namespace, Name: name}, into)
	bt.Must(c.r, kube.IgnoreNotFound(err))
	return err == nil
}

// remove returns when the volume of that name has gone, which outlives the pod.
func (c *cluster) remove(name string, objects ...kube.Object) {
	for _, object := range objects {
		bt.Must(c.r, c.Delete(c.ctx, object))
	}
	c.until("the removal of "+name, func() bool { return !c.get(name, new(corev1.PersistentVolumeClaim)) })
}

// begin waits for a random part of a second. Kubelet looks at its containers once a second, and a start
// that followed a removal directly would always meet that tick at the same point.
func begin() time.Time {
	time.Sleep(pause + rand.N(time.Second))
	return time.Now()
}

func (c *cluster) until(what string, done func() bool) {
	for !done() {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-c.ctx.Done():
			c.r.Fatalf("waiting for %s: %v", what, c.ctx.Err())
		}
	}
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
	session, secret := new(v1alpha1.PiSession), new(corev1.Secret)
	apiclient.ReadYAML(c.r, session, "config", "samples", "mock-session.yaml")
	began := begin()
	c.create("session", session)
	c.until("the session", func() bool {
		return c.get("session", session) && meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionReady)
	})
	ready := time.Since(began)

	c.get(v1alpha1.ObserverSecretName(session.Name), secret)
	observer := measure.Must(measure.Must(client.FromSecret(secret.Data))(c.r).Attach(c.ctx, client.AttachOptions{After: protocol.AfterFirst, WaitForBridge: true}))(c.r)
	defer observer.Close()
	reply := c.next(observer, protocol.KindFrame, protocol.OriginBridge)
	c.r.Add(sessionReply, reply.Time.Sub(began).Seconds())
	c.r.Add("PiSession to Ready, s", ready.Seconds())

	for i := range turnsInRound {
		c.timeTurn(fmt.Sprint("turn-", i), observer)
	}
	c.remove("session", session)
}

func (c *cluster) next(observer *client.Session, kind protocol.Kind, origin protocol.Origin) *protocol.Record {
	for {
		if record := measure.Must(observer.Next(c.ctx))(c.r); record.Kind == kind && record.Origin == origin {
			return record
		}
	}
}

// timeTurn stops when an observer has the prompt's record. The bridge gives it to Pi at the same point: once it is synced.
func (c *cluster) timeTurn(name string, observer *client.Session) {
	time.Sleep(pause)
	began := time.Now()
	c.create(name, &corev1.ConfigMap{Data: map[string]string{"prompt": "hello"}})
	c.r.Add(plainWrite, measure.Millis(time.Since(began)))

	time.Sleep(pause)
	turn := &v1alpha1.PiTurn{Spec: v1alpha1.PiTurnSpec{SessionRef: v1alpha1.SessionReference{Name: "session"}, Prompt: "hello"}}
	began = time.Now()
	c.create(name, turn)
	written := time.Since(began)
	c.next(observer, protocol.KindCommand, protocol.OriginPiTurn)
	c.r.Add(turnAtPi, measure.Millis(time.Since(began)))
	c.r.Add(turnWrite, measure.Millis(written))
	c.until("PiTurn "+name, func() bool { return c.get(name, turn) && turn.Status.Phase == v1alpha1.TurnSucceeded })
}
