//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// node plays kubelet and the volume's binder. Each pod gets a loopback address, where a stand-in serves the session's own
// certificate.
type node struct {
	api         kube.WithWatch
	connections atomic.Int64
	working     sync.WaitGroup

	mu        sync.Mutex
	bridges   map[types.NamespacedName]*standInBridge
	pastTurns map[types.NamespacedName]int
}

// startNode returns a context that ends with the node's first error.
func startNode(ctx context.Context, r *measure.Run, api kube.WithWatch) (*node, context.Context) {
	n := &node{api: api, bridges: map[types.NamespacedName]*standInBridge{}, pastTurns: map[types.NamespacedName]int{}}
	ctx, fail := context.WithCancelCause(ctx)
	r.Cleanup(func() {
		fail(nil)
		n.working.Wait()
	})
	var none corev1.PodList
	bt.Must(r, api.List(ctx, &none))
	// The API server ends a watch that falls behind.
	pods := measure.Must(watchtools.NewRetryWatcherWithContext(ctx, none.ResourceVersion, &toolscache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return api.Watch(ctx, &corev1.PodList{}, &kube.ListOptions{Raw: &options})
		},
	}))(r)
	n.working.Go(func() { n.runPods(ctx, pods, fail) })
	return n, ctx
}

// setPastTurns says what a copied session's volume holds.
func (n *node) setPastTurns(session types.NamespacedName, turns int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pastTurns[session] = turns
}

func (n *node) bridge(session types.NamespacedName) *standInBridge {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.bridges[session] == nil {
		b := newStandInBridge(session.Name)
		for i := range n.pastTurns[session] {
			b.run(protocol.SubmitRequest{Name: turnName(session.Name, i+1)})
		}
		n.bridges[session] = b
	}
	return n.bridges[session]
}

func (n *node) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		n.connections.Add(1)
	case http.StateClosed:
		n.connections.Add(-1)
	}
}

func (n *node) runPods(ctx context.Context, pods watch.Interface, fail func(error)) {
	ip, servers, slots := netip.MustParseAddr("127.74.0.0"), map[types.UID]*http.Server{}, make(chan struct{}, callers)
	for event := range pods.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		switch {
		case !ok:
			fail(fmt.Errorf("the watch on pods: %v", event.Object))
		case event.Type == watch.Deleted:
			_ = servers[pod.UID].Close()
		case event.Type == watch.Added:
			ip = ip.Next()
			server := &http.Server{Addr: netip.AddrPortFrom(ip, v1alpha1.BridgePort).String(), ConnState: n.count, ErrorLog: log.New(io.Discard, "", 0)}
			servers[pod.UID] = server
			n.working.Go(func() {
				slots <- struct{}{}
				defer func() { <-slots }()
				if err := n.start(ctx, pod, server); err != nil {
					fail(fmt.Errorf("starting pod %s: %w", pod.Name, err))
				}
			})
		}
	}
	for _, server := range servers {
		_ = server.Close()
	}
}

func (n *node) start(ctx context.Context, pod *corev1.Pod, server *http.Server) error {
	if err := n.bind(ctx, kube.ObjectKeyFromObject(pod)); err != nil {
		return err
	}
	secret := new(corev1.Secret)
	if err := n.api.Get(ctx, kube.ObjectKey{Namespace: pod.Namespace, Name: v1alpha1.BridgeSecretName(pod.Name)}, secret); err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", server.Addr, &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return err
	}
	bridge := n.bridge(kube.ObjectKeyFromObject(pod))
	bridge.start()
	server.Handler = bridge.routes()
	n.working.Go(func() { _ = server.Serve(listener) })

	ip, _, _ := net.SplitHostPort(server.Addr)
	pod.ResourceVersion, pod.Status = "", runningStatus(pod, ip)
	return n.api.Status().Update(ctx, pod)
}

func (n *node) bind(ctx context.Context, session types.NamespacedName) error {
	claim := new(corev1.PersistentVolumeClaim)
	if err := n.api.Get(ctx, session, claim); err != nil || claim.Status.Phase == corev1.ClaimBound {
		return err
	}
	unbound := kube.MergeFrom(claim.DeepCopy())
	claim.Spec.VolumeName = "pvc-" + string(claim.UID)
	for key, value := range map[string]string{
		"pv.kubernetes.io/bind-completed": "yes", "pv.kubernetes.io/bound-by-controller": "yes", "volume.kubernetes.io/selected-node": "node.example.com",
		"volume.kubernetes.io/storage-provisioner": "csi.example.com", "volume.beta.kubernetes.io/storage-provisioner": "csi.example.com",
	} {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, key, value)
	}
	if err := n.api.Patch(ctx, claim, unbound); err != nil {
		return err
	}
	pending := kube.MergeFrom(claim.DeepCopy())
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests}
	return n.api.Status().Patch(ctx, claim, pending)
}

// runningStatus is as large as kubelet's, since the manager's cache has to hold it or trim it.
func runningStatus(pod *corev1.Pod, ip string) corev1.PodStatus {
	now := metav1.Now()
	running := func(containers []corev1.Container) (statuses []corev1.ContainerStatus) {
		for _, container := range containers {
			status := corev1.ContainerStatus{
				Name: container.Name, Image: container.Image, ImageID: container.Image + "@" + string(pod.UID), ContainerID: "containerd://" + string(pod.UID),
				Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
				Resources: &container.Resources, AllocatedResources: container.Resources.Requests,
			}
			for _, mount := range container.VolumeMounts {
				status.VolumeMounts = append(status.VolumeMounts, corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath})
			}
			statuses = append(statuses, status)
		}
		return statuses
	}
	status := corev1.PodStatus{
		Phase: corev1.PodRunning, QOSClass: pod.Status.QOSClass, StartTime: &now, PodIP: ip, HostIP: "127.0.0.1",
		InitContainerStatuses: running(pod.Spec.InitContainers), ContainerStatuses: running(pod.Spec.Containers),
	}
	for _, kind := range []corev1.PodConditionType{
		corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady,
	} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	return status
}
