//go:build e2e

package harness

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
)

// DialPod connects to a pod's port through a port-forward that lasts as long as the connection. That works
// under kind too, and NetworkPolicy does not apply to it: test a policy from a pod.
func DialPod(ctx context.Context, pod *corev1.Pod, port int) (net.Conn, error) {
	transport, upgrader, err := spdy.RoundTripperFor(Config)
	if err != nil {
		return nil, err
	}
	url := Clientset.CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	dialer := spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	quit, ready, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	forward, err := portforward.NewOnAddresses(dialer, []string{"127.0.0.1"}, []string{fmt.Sprint(":", port)}, quit, ready, io.Discard, io.Discard)
	if err != nil {
		return nil, err
	}
	go func() { ended <- forward.ForwardPorts() }()
	select {
	case err := <-ended:
		return nil, fmt.Errorf("port-forward to %s: %w", pod.Name, err)
	case <-ready:
	}
	stop := sync.OnceFunc(func() {
		close(quit)
		<-ended
	})
	conn, err := dialForward(ctx, forward)
	if err != nil {
		stop()
		return nil, err
	}
	return forwarded{Conn: conn, stop: stop}, nil
}

func dialForward(ctx context.Context, forward *portforward.PortForwarder) (net.Conn, error) {
	ports, err := forward.GetPorts()
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", ports[0].Local))
}

type forwarded struct {
	net.Conn
	stop func()
}

func (f forwarded) Close() error {
	defer f.stop()
	return f.Conn.Close()
}
