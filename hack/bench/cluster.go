//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/internal/bridgetest"
	"github.com/pi-operator/pi-operator/internal/testenv"
)

var clusterGroups = []group{
	{"cluster", sampleCluster, [][2]string{
		{"PiSession to Ready, s", "bare pod to Pi's first reply, s"}, {"PiTurn to prompt at Pi, ms", "one API write, ms"},
	}},
}

// cluster is a namespace of the local cluster.
type cluster struct {
	kube.Client
	r         *run
	ctx       context.Context
	logs      kubernetes.Interface
	namespace string
}

func sampleCluster(r *run) {
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))(r)
	config.QPS = -1
	bt.Must(r, v1alpha1.AddToScheme(scheme.Scheme))
	c := &cluster{
		Client: must(kube.New(config, kube.Options{}))(r), logs: must(kubernetes.NewForConfig(config))(r),
		r: r, ctx: bt.Context(r), namespace: "bench-" + strings.ToLower(rand.Text()[:8]),
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace}}
	bt.Must(r, c.Create(c.ctx, namespace))
	r.group.Cleanup(func() { _ = c.Delete(context.Background(), namespace) })
	c.until(func() bool { return c.get("default", new(corev1.ServiceAccount)) })

	session := c.timeSession()
	pod := new(corev1.Pod)
	c.until(func() bool { return c.get(session.Name, pod) })
	c.timeBarePod(pod.Spec.Containers[0].Image)
	c.timeTurns(session)
}

func (c *cluster) create(name string, object kube.Object) {
	object.SetNamespace(c.namespace)
	object.SetName(name)
	bt.Must(c.r, c.Create(c.ctx, object))
}

func (c *cluster) get(name string, into kube.Object) bool {
	return c.Get(c.ctx, kube.ObjectKey{Namespace: c.namespace, Name: name}, into) == nil
}

func (c *cluster) until(done func() bool) {
	for !done() {
		bt.Must(c.r, c.ctx.Err())
		time.Sleep(50 * time.Millisecond)
	}
}

// timeSession stops at Ready, which follows Pi's first reply.
func (c *cluster) timeSession() *v1alpha1.PiSession {
	session := new(v1alpha1.PiSession)
	bt.Must(c.r, yaml.Unmarshal(must(os.ReadFile(testenv.Root(c.r, "config", "samples", "mock-session.yaml")))(c.r), session))
	began := time.Now()
	c.create("session", session)
	c.until(func() bool {
		return c.get("session", session) && meta.IsStatusConditionTrue(session.Status.Conditions, "Ready")
	})
	c.r.add("PiSession to Ready, s", time.Since(began).Seconds())
	return session
}

func (c *cluster) timeBarePod(image string) {
	began := time.Now()
	c.create("bare", &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}})
	c.create("bare", &corev1.Pod{Spec: corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(0)),
		SecurityContext:               &corev1.PodSecurityContext{FSGroup: new(int64(65532))},
		Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "bare"},
		}}},
		Containers: []corev1.Container{{
			Name: "pi", Image: image, WorkingDir: "/data", VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
			Env:     []corev1.EnvVar{{Name: "PI_OFFLINE", Value: "1"}, {Name: "PI_CODING_AGENT_DIR", Value: "/data/agent"}},
			Command: []string{"sh", "-c", `(echo '{"type":"get_state"}'; sleep 600) | pi --mode rpc`},
		}},
	}})
	c.until(func() bool {
		log, _ := c.logs.CoreV1().Pods(c.namespace).GetLogs("bare", new(corev1.PodLogOptions)).DoRaw(c.ctx)
		return bytes.Contains(log, []byte(`"command":"get_state"`))
	})
	c.r.add("bare pod to Pi's first reply, s", time.Since(began).Seconds())
}

// timeTurns stops when the prompt's record shows, which is when the bridge sends it to Pi.
func (c *cluster) timeTurns(session *v1alpha1.PiSession) {
	secret := new(corev1.Secret)
	c.until(func() bool { return c.get(v1alpha1.ObserverSecretName(session.Name), secret) })
	observer := must(must(client.FromSecret(secret.Data))(c.r).Attach(c.ctx, client.AttachOptions{After: protocol.AfterLast, WaitForBridge: true}))(c.r)
	defer observer.Close()
	for _, name := range []string{"a", "b", "c"} {
		began := time.Now()
		c.create(name, &corev1.ConfigMap{Data: map[string]string{"prompt": "hello"}})
		c.r.add("one API write, ms", millis(time.Since(began)))

		turn := &v1alpha1.PiTurn{Spec: v1alpha1.PiTurnSpec{SessionRef: v1alpha1.SessionReference{Name: session.Name}, Prompt: "hello"}}
		began = time.Now()
		c.create(name, turn)
		for must(observer.Next(c.ctx))(c.r).Origin != protocol.OriginPiTurn {
		}
		c.r.add("PiTurn to prompt at Pi, ms", millis(time.Since(began)))
		c.until(func() bool { return c.get(name, turn) && turn.Status.Phase == v1alpha1.TurnSucceeded })
	}
}
