//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
)

// maxPods is what fits in 127.74.0.0/16, and in the API server's range for Services.
const maxPods = 60000

// node plays kubelet. Each pod gets a loopback address, where a stand-in serves the session's own certificate.
type node struct {
	bridges     map[string]*standInBridge
	servers     map[string]*http.Server
	serving     sync.WaitGroup
	connections atomic.Int64
}

func newNode(r *measure.Run, sessions []string) *node {
	n := &node{bridges: map[string]*standInBridge{}, servers: map[string]*http.Server{}}
	ip := netip.MustParseAddr("127.74.0.0")
	for _, name := range sessions {
		ip = ip.Next()
		n.bridges[name] = newStandInBridge()
		n.servers[name] = &http.Server{
			Addr: netip.AddrPortFrom(ip, v1alpha1.BridgePort).String(), Handler: n.bridges[name].routes(),
			ConnState: n.count, ErrorLog: log.New(io.Discard, "", 0),
		}
	}
	r.Cleanup(func() {
		for _, server := range n.servers {
			_ = server.Close()
		}
		n.serving.Wait()
	})
	return n
}

func (n *node) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		n.connections.Add(1)
	case http.StateClosed:
		n.connections.Add(-1)
	}
}

// runPods returns once every session's pod runs. It makes its requests through call.
func (n *node) runPods(ctx context.Context, api kube.WithWatch, call func(func() error) error) error {
	starts, ctx := errgroup.WithContext(ctx)
	starts.Go(func() error {
		pods, err := api.Watch(ctx, &corev1.PodList{})
		if err != nil {
			return err
		}
		defer pods.Stop()
		left := len(n.bridges)
		for event := range pods.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && event.Type == watch.Added {
				starts.Go(func() error { return call(func() error { return n.start(ctx, api, pod) }) })
				if left--; left == 0 {
					return nil
				}
			}
		}
		return errors.New("the watch on pods ended before every session had one")
	})
	return starts.Wait()
}

func (n *node) start(ctx context.Context, api kube.Client, pod *corev1.Pod) error {
	secret := new(corev1.Secret)
	if err := api.Get(ctx, kube.ObjectKey{Namespace: pod.Namespace, Name: v1alpha1.BridgeSecretName(pod.Name)}, secret); err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return err
	}
	server := n.servers[pod.Name]
	listener, err := tls.Listen("tcp", server.Addr, &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return err
	}
	n.serving.Go(func() { _ = server.Serve(listener) })

	ip, _, _ := net.SplitHostPort(server.Addr)
	pod.ResourceVersion, pod.Status = "", runningStatus(pod, ip)
	return api.Status().Update(ctx, pod)
}

// runningStatus is as large as kubelet's, since the manager's cache has to hold it or trim it.
func runningStatus(pod *corev1.Pod, ip string) corev1.PodStatus {
	now := metav1.Now()
	var running []corev1.ContainerStatus
	for _, container := range pod.Spec.Containers {
		status := corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, ImageID: container.Image + "@" + string(pod.UID), ContainerID: "containerd://" + string(pod.UID),
			Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
			Resources: &container.Resources, AllocatedResources: container.Resources.Requests,
		}
		for _, mount := range container.VolumeMounts {
			status.VolumeMounts = append(status.VolumeMounts, corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath})
		}
		running = append(running, status)
	}
	status := corev1.PodStatus{
		Phase: corev1.PodRunning, QOSClass: pod.Status.QOSClass, StartTime: &now, PodIP: ip, HostIP: "127.0.0.1",
		ContainerStatuses: running,
	}
	for _, kind := range []corev1.PodConditionType{
		corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady,
	} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	return status
}
