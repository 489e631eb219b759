//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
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

// pause comes before each timed write. Two of them outlast the manager's idle connection, so that a
// PiTurn pays for a TLS handshake, as it would in use.
const pause = 600 * time.Millisecond

const (
	model = "anthropic/claude-opus-5-5"
	// models sends the provider's calls to the cluster's mock.
	models = `{"providers": {"anthropic": {"baseUrl": "http://mock-model.mock-model.svc:8080"}}}`
)

// providerKey is the Secret that each namespace has.
var providerKey = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "provider"}}}}

// cluster is a namespace of the local cluster, whose one node has this machine's clock.
type cluster struct {
	kube.Client
	r         *measure.Run
	ctx       context.Context
	logs      kubernetes.Interface
	namespace string
}

// newCluster makes a namespace for one round.
func newCluster(r *measure.Run) *cluster {
	config := measure.Must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))(r)
	c := &cluster{
		Client: apiclient.New(r, config), logs: measure.Must(kubernetes.NewForConfig(config))(r),
		r: r, ctx: bt.Context(r), namespace: fmt.Sprint("bench-", rand.Uint32()),
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace}}
	bt.Must(r, c.Create(c.ctx, namespace))
	r.Group.Cleanup(func() { _ = c.Delete(context.Background(), namespace) })
	c.until("the service account", func() bool { return c.get("default", new(corev1.ServiceAccount)) })
	c.create("provider", &corev1.Secret{StringData: map[string]string{"ANTHROPIC_API_KEY": "not-a-real-provider-key"}})
	c.create("models", &corev1.ConfigMap{Data: map[string]string{"models.json": models}})
	// The client looks a kind up on first use.
	c.get("none", new(v1alpha1.PiSession))
	return c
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

// newSession returns a session, not yet created, with a provider's key and all the defaults.
func (c *cluster) newSession() *v1alpha1.PiSession {
	return &v1alpha1.PiSession{Spec: v1alpha1.PiSessionSpec{
		Pi: v1alpha1.PiSpec{
			Model: model, Env: []corev1.EnvVar{{Name: "PI_OFFLINE", Value: "1"}}, EnvFrom: providerKey,
			Config: []v1alpha1.ConfigSource{{ConfigMapName: "models"}},
		},
		Storage: v1alpha1.StorageSpec{Size: new(resource.MustParse("1Gi")), Retention: v1alpha1.RetentionDelete},
	}}
}

func (c *cluster) awaitReady(session *v1alpha1.PiSession) {
	c.until("session "+session.Name, func() bool {
		return c.get(session.Name, session) && meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionReady)
	})
}

// observe follows a session's journal from its first record. The caller closes the result.
func (c *cluster) observe(session *v1alpha1.PiSession) *client.Session {
	secret := new(corev1.Secret)
	c.get(v1alpha1.ObserverSecretName(session.Name), secret)
	bridge := measure.Must(client.FromSecret(secret.Data))(c.r)
	return measure.Must(bridge.Attach(c.ctx, client.AttachOptions{After: protocol.AfterFirst, WaitForBridge: true}))(c.r)
}

func (c *cluster) next(observer *client.Session, kind protocol.Kind, origin protocol.Origin) *protocol.Record {
	for {
		if record := measure.Must(observer.Next(c.ctx))(c.r); record.Kind == kind && record.Origin == origin {
			return record
		}
	}
}
