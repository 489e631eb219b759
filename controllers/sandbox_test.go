package controllers_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/internal/podspec"
	"github.com/pi-operator/pi-operator/test/mockmodel"
)

// sandbox is one pod on the node.
type sandbox struct {
	node        *node
	pod         *corev1.Pod
	dir, volume string
	address     atomic.Pointer[string]
	keysAddress atomic.Pointer[string]
	credentials string

	refresh                chan struct{}
	terminating, evicting  chan struct{}
	terminate, evict       func()
	keys, bridge, launcher atomic.Pointer[process]
}

func newSandbox(n *node, pod *corev1.Pod) *sandbox {
	s := &sandbox{
		node: n, pod: pod, dir: filepath.Join(n.root, string(pod.UID)[:8]), credentials: pod.Annotations[children.AnnotationCredentials],
		refresh: make(chan struct{}, 1), terminating: make(chan struct{}), evicting: make(chan struct{}),
	}
	s.terminate, s.evict = sync.OnceFunc(func() { close(s.terminating) }), sync.OnceFunc(func() { close(s.evicting) })
	return s
}

// notice mounts Secrets anew only when the pod changes, as kubelet does but for its periodic sync.
func (s *sandbox) notice(pod *corev1.Pod) {
	if now := pod.Annotations[children.AnnotationCredentials]; now != s.credentials {
		s.credentials = now
		select {
		case s.refresh <- struct{}{}:
		default:
		}
	}
}

func (s *sandbox) run(ctx context.Context) error {
	defer s.stop(syscall.SIGKILL)
	if err := s.start(ctx); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.refresh:
			if err := s.mountCredentials(ctx); err != nil {
				return err
			}
		case <-s.evicting:
			s.stop(syscall.SIGKILL)
			return s.report(ctx, corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: "The node was low on memory."})
		case <-s.terminating:
			defer context.AfterFunc(ctx, func() { s.signal(syscall.SIGKILL) })()
			s.stop(syscall.SIGTERM)
			return kube.Delete(ctx, s.pod.DeepCopy(), client.GracePeriodSeconds(0), client.Preconditions{UID: &s.pod.UID})
		}
	}
}

func (s *sandbox) start(ctx context.Context) error {
	claim := &corev1.PersistentVolumeClaim{}
	if err := kube.Get(ctx, client.ObjectKeyFromObject(s.pod), claim); err != nil {
		return err
	}
	s.volume = s.node.volume(claim.UID)
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: s.pod.Name}, Target: corev1.ObjectReference{Name: "node"}}
	if name := s.node.name.Load(); name != nil {
		binding.Target.Name = *name
	}
	bridge, pi := s.container(v1alpha1.ContainerBridge), s.container(v1alpha1.ContainerPi)
	err := errors.Join(kube.SubResource("binding").Create(ctx, s.pod.DeepCopy(), binding), s.mountCredentials(ctx),
		os.MkdirAll(s.volume, 0o700), os.MkdirAll(s.dir+"/run/link", 0o700), os.MkdirAll(s.dir+"/run/bin", 0o700),
		os.MkdirAll(s.dir+"/run/control", 0o700))
	if err != nil {
		return err
	}
	if keys := children.Container(&s.pod.Spec, v1alpha1.ContainerKeys); keys != nil {
		if err := s.spawn(&s.keys, s.command(*keys, append(slices.Clone(keys.Args), "--listen", "127.0.0.1:0"))); err != nil {
			return err
		}
		err := wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) { return s.keysAddress.Load() != nil, nil })
		if err != nil {
			return err
		}
	}
	if err := s.spawn(&s.bridge, s.command(bridge, bridge.Args)); err != nil {
		return err
	}
	if output, err := s.command(bridge, bridge.Lifecycle.PostStart.Exec.Command[1:]).CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(output)))
	}

	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	status := corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "127.0.0.1"}
	for _, container := range s.pod.Spec.Containers {
		state := running
		if container.Image != bridge.Image && programs[container.Image] == "" {
			state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "no image " + container.Image}}
		}
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{Name: container.Name, State: state})
	}
	if programs[pi.Image] != "" {
		if err := os.WriteFile(s.volume+"/agent/models.json", []byte(mockmodel.ModelsJSON(s.node.modelURL)), 0o600); err != nil {
			return err
		}
		launch := s.command(pi, slices.Concat(pi.Command[1:], []string{programs[pi.Image]}, pi.Args[1:]))
		launch.Dir = s.volume + "/workspace"
		if err := s.spawn(&s.launcher, launch); err != nil {
			return err
		}
	}
	return s.report(ctx, status)
}

func (s *sandbox) container(name string) corev1.Container {
	return *children.Container(&s.pod.Spec, name)
}

func (s *sandbox) command(container corev1.Container, args []string) *exec.Cmd {
	paths := []string{
		"/data", s.volume, "/workspace", s.volume + "/workspace", "/run/pi-operator", s.dir + "/run", "/etc/pi-operator", s.dir, "/home/pi", s.dir,
		":7420", "127.0.0.1:0", ":7421", "127.0.0.1:0", podspec.TunnelAddress, "127.0.0.1:0", "$(POD_UID)", string(s.pod.UID),
	}
	local := func(text string) string {
		if address := s.keysAddress.Load(); address != nil {
			text = strings.ReplaceAll(text, podspec.KeysAddress, *address)
		}
		for i := 0; i < len(paths); i += 2 {
			if rest, ok := strings.CutPrefix(text, paths[i]); ok && (rest == "" || rest[0] == '/') {
				return paths[i+1] + rest
			}
			text = strings.ReplaceAll(text, `"`+paths[i]+"/", `"`+paths[i+1]+"/")
		}
		return text
	}
	cmd := exec.Command(programs[bridgeImage])
	for _, arg := range args {
		cmd.Args = append(cmd.Args, local(arg))
	}
	cmd.Env = append(slices.Clone(s.node.env), "GORACE=atexit_sleep_ms=0")
	for _, env := range container.Env {
		cmd.Env = append(cmd.Env, env.Name+"="+local(env.Value))
	}
	return cmd
}

// mountCredentials mounts the bridge's Secrets, which include that of the keys container.
func (s *sandbox) mountCredentials(ctx context.Context) error {
	var err error
	for _, mount := range s.container(v1alpha1.ContainerBridge).VolumeMounts {
		dir := filepath.Join(s.dir, filepath.Base(mount.MountPath))
		volume := s.pod.Spec.Volumes[slices.IndexFunc(s.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.Secret != nil {
			err = errors.Join(err, s.mountSecret(ctx, dir, volume.Secret.SecretName, volume.Secret.Items))
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			err = errors.Join(err, s.mountSecret(ctx, dir, source.Secret.Name, source.Secret.Items))
		}
	}
	return err
}

func (s *sandbox) mountSecret(ctx context.Context, dir, name string, items []corev1.KeyToPath) error {
	secret := &corev1.Secret{}
	err := errors.Join(os.MkdirAll(dir, 0o700), kube.Get(ctx, types.NamespacedName{Namespace: s.pod.Namespace, Name: name}, secret))
	for _, item := range items {
		err = errors.Join(err, os.WriteFile(s.dir+"/next", secret.Data[item.Key], 0o600), os.Rename(s.dir+"/next", filepath.Join(dir, item.Path)))
	}
	return err
}

func (s *sandbox) report(ctx context.Context, status corev1.PodStatus) error {
	pod := s.pod.DeepCopy()
	status.QOSClass = pod.Status.QOSClass
	pod.Status = status
	return kube.Status().Patch(ctx, pod, client.MergeFrom(s.pod))
}

func (s *sandbox) dial(ctx context.Context) (net.Conn, error) {
	if s != nil {
		if address := s.address.Load(); address != nil {
			return new(net.Dialer).DialContext(ctx, "tcp", *address)
		}
	}
	return nil, errUnreachable
}

type process struct {
	*exec.Cmd
	exited chan struct{}
}

func (s *sandbox) spawn(slot *atomic.Pointer[process], cmd *exec.Cmd) error {
	output, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	cmd.Stdout, cmd.Stderr = input, input
	if err := cmd.Start(); err != nil {
		return errors.Join(err, output.Close())
	}
	p := &process{cmd, make(chan struct{})}
	go func() {
		defer close(p.exited)
		defer output.Close()
		for lines := bufio.NewScanner(output); lines.Scan(); {
			GinkgoWriter.Println(s.pod.Name, cmd.Args[1], lines.Text())
			var entry struct{ Msg, Address string }
			_ = json.Unmarshal(lines.Bytes(), &entry)
			switch {
			case entry.Msg != "listening":
			case slot == &s.keys:
				s.keysAddress.Store(&entry.Address)
			default:
				s.address.Store(&entry.Address)
			}
		}
		_ = cmd.Wait()
	}()
	slot.Store(p)
	return nil
}

func (s *sandbox) signal(signal syscall.Signal) {
	for _, p := range []*process{s.launcher.Load(), s.bridge.Load(), s.keys.Load()} {
		if p != nil {
			_ = p.Process.Signal(signal)
		}
	}
}

// stop signals all containers at once, as kubelet does.
func (s *sandbox) stop(signal syscall.Signal) {
	s.signal(signal)
	for _, p := range []*process{s.launcher.Load(), s.bridge.Load(), s.keys.Load()} {
		if p != nil {
			<-p.exited
		}
	}
	s.address.Store(nil)
}
